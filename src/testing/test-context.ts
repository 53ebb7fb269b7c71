import type { Context, Decision, Wait } from "../index.ts";
import { createContext, Failures, Meter, Scope } from "../runs/internal.ts";
import { skippingClock } from "./clock.ts";

export interface TestContextOptions<Deps> {
  readonly deps?: Deps;
  readonly signal?: AbortSignal;
  /** Plays the person for `context.ask`. */
  readonly onWait?: (wait: Wait) => Decision | undefined;
}

/**
 * A real context without a store, for calling a tool or a node alone.
 *
 * @example
 * expect(await refund.run({ orderId: 17 }, testContext({ deps: { db } }))).toBe("Refunded.");
 */
export function testContext<Deps = unknown>({ deps, signal, onWait }: TestContextOptions<Deps> = {}): Context<Deps> {
  const env = {
    run: {
      id: "test",
      session: undefined,
      clock: skippingClock(),
      journal: undefined,
      failures: new Failures(),
      provider: undefined,
      onWait,
      intercept: undefined,
    },
    signal: signal ?? new AbortController().signal,
    meter: new Meter(undefined, undefined),
    redactors: [],
    sink: undefined,
    source: "test",
    depth: 0,
  };
  // A test whose tool has deps passes them.
  return createContext(new Scope(env, { path: "tool" }), deps as Deps);
}
