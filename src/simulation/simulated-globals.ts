/** Gives the code that runs in an actor simulated time and chance. For all other code the globals work as ever. */
import { SIMULATED_PROCESS } from "../runs/internal.ts";
import { type Actor, actors, Timer } from "./timeline.ts";

type Callback = (...values: unknown[]) => void;

let users = 0;
let restore: (() => void)[] = [];

export async function withSimulatedGlobals<T>(work: () => Promise<T>): Promise<T> {
  if (users++ === 0) restore = install();
  try {
    return await work();
  } finally {
    if (--users === 0) {
      for (const each of restore) each();
      // While it is on, every promise of the process is slower.
      actors.disable();
    }
  }
}

function install(): (() => void)[] {
  const now = ({ timeline }: Actor): number => timeline.now;
  const startTimer =
    (repeats: boolean) =>
    (actor: Actor, [callback, delayMs, ...values]: unknown[]) =>
      actor.after(Math.max(0, Number(delayMs) || 0), () => (callback as Callback)(...values), { repeats });
  const clear = (real: Callback) => (timer: unknown) =>
    timer instanceof Timer ? void (timer.isCleared = true) : real(timer);
  return [
    inActors(Date, "now", now),
    inActors(performance, "now", now),
    inActors(Math, "random", ({ timeline }) => timeline.random()),
    inActors(globalThis, "setTimeout", startTimer(false)),
    inActors(globalThis, "setInterval", startTimer(true)),
    inActors(globalThis, "setImmediate", (actor, [callback, ...values]) =>
      startTimer(false)(actor, [callback, 0, ...values]),
    ),
    ...["clearTimeout", "clearInterval", "clearImmediate"].map((name) =>
      replace(globalThis, name, clear(Reflect.get(globalThis, name))),
    ),
    replace(globalThis, "Date", new Proxy(Date, { construct: constructDate })),
    replace(globalThis, SIMULATED_PROCESS, () => actors.getStore()),
  ];
}

function constructDate(target: DateConstructor, values: unknown[], newTarget: Function): Date {
  return Reflect.construct(target, values.length === 0 ? [Date.now()] : values, newTarget);
}

function inActors(owner: object, name: string, simulated: (actor: Actor, values: unknown[]) => unknown): () => void {
  const real: Callback = Reflect.get(owner, name);
  const apply = (_target: Callback, _self: unknown, values: unknown[]): unknown => {
    const actor = actors.getStore();
    return actor ? simulated(actor, values) : Reflect.apply(real, owner, values);
  };
  return replace(owner, name, new Proxy(real, { apply }));
}

/** Returns the function that undoes it. */
function replace(owner: object, name: string | symbol, value: unknown): () => void {
  const before = Object.getOwnPropertyDescriptor(owner, name);
  Object.defineProperty(owner, name, { value, configurable: true, writable: true, enumerable: before?.enumerable });
  return () => {
    if (before) Object.defineProperty(owner, name, before);
    else Reflect.deleteProperty(owner, name);
  };
}
