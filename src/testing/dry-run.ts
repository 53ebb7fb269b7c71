/** Lets code follow a run's journal as far as that goes, and halts each branch before it would do anything new. */
import type { Wait } from "../index.ts";
import {
  enclosing,
  type Intercepted,
  type Interceptor,
  type Past,
  type ReplayWatcher,
  type Scope,
} from "../runs/internal.ts";

/** What need not be reached: an extension may have been removed, and a team does not start a child that has ended. */
const OPTIONAL = /(^|\/)use:|(^|\/)child-[^/]+\/agent-1$/;

export class DryRun implements ReplayWatcher {
  /** Where the code first left the journal. */
  divergedAt: string | undefined;
  /** The last step or wait that the code came to. */
  lastKey: string | undefined;
  /** The tools, nodes and steps that were under way, and that were left alone because they can act. */
  readonly notEntered: string[] = [];
  readonly #entersCode: boolean;
  readonly #past: Past;
  /** The waits that the run has not gone on from. */
  readonly #open: Map<string, Wait>;
  /** For each step with something recorded inside it, the last such thing. Beyond that, its body would act. */
  readonly #lastInside = new Map<string, { key: string; seq: number }>();
  readonly #reached = new Set<string>();
  readonly #entered = new Set<string>();
  readonly #refusals = new Map<string, string>();
  /** The halts that the journal may go on after, by the step or nested run that they were in. */
  readonly #earlyHalts = new Map<string, string>();

  constructor(past: Past, { entersCode }: { entersCode: boolean }) {
    this.#entersCode = entersCode;
    this.#past = past;
    this.#open = openWaits(past);
    const steps = [...past.steps].map(([key, { startedAt }]) => ({ key, seq: startedAt }));
    for (const each of [...steps, ...past.waits.values(), ...past.nested.values()]) {
      for (const around of this.#stepsAround(each.key)) {
        if (each.seq > (this.#lastInside.get(around)?.seq ?? 0)) this.#lastInside.set(around, each);
      }
    }
  }

  readonly intercept: Interceptor = Object.assign(this.#enterOrHalt.bind(this), { watcher: this });

  /** An open approval is given, in the copy, to see whether its call could then run. */
  readonly onWait = ({ id, kind }: Wait): true | undefined =>
    kind === "approval" && this.#past.waits.has(id) ? true : undefined;

  reached(key: string): void {
    this.#reached.add(key);
    this.lastKey = key;
  }

  replaying(key: string, scope: Scope): void {
    if (this.#endsBody(key)) throw this.#haltEarly(key, scope);
  }

  waiting(id: string, scope: Scope): void {
    this.reached(id);
    const kind = this.#past.waits.get(id)?.wait.kind;
    // A step comes next, and is halted there.
    if (kind === "rerun" || (kind === "approval" && !isDenied(this.#past, id))) return;
    if (this.#open.has(id) || !this.#past.answers.has(id)) throw halt(scope);
    this.replaying(id, scope);
  }

  refused(waitId: string, why: string): void {
    this.#refusals.set(waitId, why);
  }

  diverged(key: string): void {
    this.divergedAt ??= key;
  }

  /** Once the run has ended: the waits whose answers would lead nowhere, each with the reason. */
  stranded(): { wait: Wait; reason: string }[] {
    return [...this.#past.waits.values()].flatMap(({ wait }) => {
      const reason = this.#whyStranded(wait);
      return reason === undefined ? [] : [{ wait, reason }];
    });
  }

  /** Once the run has ended: something recorded that a halt kept the code from coming to. */
  unseen(): { key: string; haltedAt: string } | undefined {
    for (const key of [...this.#past.steps.keys(), ...this.#past.nested.keys()]) {
      if (this.#reached.has(key)) continue;
      const body = this.#bodyOf(key);
      const haltedAt = this.#earlyHalts.get(body);
      if (haltedAt !== undefined && !OPTIONAL.test(key.slice(body.length))) return { key, haltedAt };
    }
    return undefined;
  }

  #enterOrHalt(step: Intercepted, scope: Scope, body: () => unknown): unknown {
    const key = scope.path;
    this.lastKey = key;
    if (!this.#past.steps.has(key)) throw this.#haltEarly(key, scope);
    const callsModel = step.kind === "model" && !step.hooked;
    if (callsModel || !this.#lastInside.has(key)) throw halt(scope);
    if (scope.act && !this.#entersCode) {
      this.notEntered.push(key);
      throw halt(scope);
    }
    this.#entered.add(key);
    return body();
  }

  #haltEarly(key: string, scope: Scope): Error {
    this.#earlyHalts.set(this.#bodyOf(key), key);
    return halt(scope);
  }

  /** Whether some body has nothing recorded after this step or wait, or after what is inside it. */
  #endsBody(key: string): boolean {
    return this.#stepsAround(key).some((around) => {
      const last = this.#lastInside.get(around)?.key;
      return last === key || last?.startsWith(`${key}/`) || last?.startsWith(`${key}:rerun-`);
    });
  }

  #whyStranded({ id }: Wait): string | undefined {
    const refusal = this.#refusals.get(id)?.replace(/\nCorrect the arguments.*$/, "");
    if (refusal !== undefined) return `The call would not run once approved. The model would be told: ${refusal}`;
    if (!this.#open.has(id) || this.#reached.has(id) || isDenied(this.#past, id)) return undefined;
    if (this.#stepsAround(id).some((key) => this.#isPassedOver(key))) return undefined;
    const haltedAt = this.#earlyHalts.get(this.#bodyOf(id));
    if (haltedAt === undefined) return "The new code never comes to this wait.";
    return `The new code comes to ${haltedAt} in place of this wait, or before it.`;
  }

  /** A step that has ended, or that a crash left uncertain, is not entered by any code. */
  #isPassedOver(key: string): boolean {
    const type = this.#past.steps.get(key)?.end?.type;
    if (type === "finished" || type === "failed" || this.notEntered.includes(key)) return true;
    return type !== "suspended" && this.#reached.has(key) && !this.#entered.has(key);
  }

  #stepsAround(key: string): string[] {
    return enclosing(key).filter((path) => this.#past.steps.has(path));
  }

  /** The step or the nested run that a key is directly in, or "" for the run itself. */
  #bodyOf(key: string): string {
    return enclosing(key).findLast((path) => this.#past.steps.has(path) || this.#past.nested.has(path)) ?? "";
  }
}

function halt(scope: Scope): Error {
  return scope.raise({ status: "paused", waits: [] });
}

function isDenied({ answers }: Past, id: string): boolean {
  const decision = answers.get(id)?.decision;
  return typeof decision === "object" && !decision.approved;
}

/** Those that have no answer, and those whose answers have come since the run last did anything. */
function openWaits({ waits, answers, settled, steps }: Past): Map<string, Wait> {
  const pause = settled?.status === "paused" ? settled : undefined;
  const listed = new Set(pause?.waits.map(({ id }) => id));
  const isAfterPause = (seq: number): boolean => seq > (pause?.seq ?? 0);
  const hasGoneOn =
    [...steps.values()].some(({ startedAt }) => isAfterPause(startedAt)) ||
    [...waits.values()].some(({ seq }) => isAfterPause(seq));
  const isOpen = ({ key, seq }: { key: string; seq: number }): boolean =>
    answers.has(key) ? listed.has(key) && !hasGoneOn : listed.has(key) || isAfterPause(seq);
  return new Map([...waits.values()].filter(isOpen).map(({ key, wait }) => [key, wait]));
}
