import type { StopReason, Wait } from "../core/outcome.ts";
import type { Meter } from "./budget.ts";

/** Why a body cannot go on, whatever it catches. */
export type Halt =
  | { readonly status: "paused"; readonly waits: readonly Wait[]; readonly reply?: string; readonly error?: Error }
  /** It ends the run that `meter` belongs to, which may be a nested one. */
  | {
      readonly status: "stopped";
      readonly reason: StopReason;
      readonly meter: Meter;
      readonly cause?: unknown;
      readonly detail?: string;
    }
  /** The journal cannot be followed, which no code in the run can mend. */
  | { readonly status: "failed"; readonly error: Error };

const RANK = { waitsForNothing: 0, overSpent: 1, paused: 2, stopped: 3, failed: 4 };
/** These limits refuse model calls only, so they end no wait. Once the waits have ended, the call is refused again. */
const SPENDING_LIMITS: readonly StopReason[] = ["quota", "max_tokens", "max_cost", "max_model_calls"];

function rankOf(halt: Halt): number {
  // A team's lead pauses in this way for its members, whose own halts say why.
  if (halt.status === "paused" && halt.waits.length === 0) return RANK.waitsForNothing;
  return halt.status === "stopped" && SPENDING_LIMITS.includes(halt.reason) ? RANK.overSpent : RANK[halt.status];
}

/** The state of one running body: a step's, a parallel branch's or a run's. */
export class Frame {
  halt: Halt | undefined;
  /** A step inside was cancelled, so what the body returns is not its real result. */
  interrupted = false;
  closed = false;
  #pending = 0;
  #onIdle: (() => void) | undefined;

  /** Waits add up; of two other halts, the one of higher rank stands. */
  raise(halt: Halt): void {
    const held = this.halt;
    if (held?.status === "paused" && halt.status === "paused") {
      this.halt = { ...held, waits: held.waits.concat(halt.waits) };
    } else if (!held || rankOf(halt) > rankOf(held)) this.halt = halt;
  }

  enter(): void {
    this.#pending++;
  }

  leave(): void {
    if (--this.#pending === 0) this.#onIdle?.();
  }

  /** Refuses new steps, and resolves when those that were started have settled. */
  close(): Promise<void> | undefined {
    this.closed = true;
    return this.#pending === 0 ? undefined : new Promise((resolve) => (this.#onIdle = resolve));
  }
}
