/** The tries of one step. Each failure and each wait is stored, so the count and the back-off outlast a restart. */

import type { Retry } from "../core/context.ts";
import { ConfigError, errorCode } from "../core/errors.ts";
import { checkKeys, checkLimit } from "../core/options.ts";
import type { PastStep } from "./past.ts";
import type { Scope } from "./scope.ts";
import { sleepFor } from "./timers.ts";

const FIRST_DELAY_MS = 1000;
const LONGEST_DELAY_MS = 3_600_000;

export function checkRetry(retry: Retry): void {
  checkKeys("retry", retry, ["attempts", "delayMs", "when"]);
  checkLimit("retry.attempts", retry.attempts ?? NaN);
  checkLimit("retry.delayMs", retry.delayMs, 0);
  if (retry.when !== undefined && typeof retry.when !== "function")
    throw new ConfigError("invalid_option", "retry.when must be a function of the error.");
}

export class Tries {
  readonly #retry: Retry;
  #starts: number;
  #failures: number;
  #mustBackOff: boolean;

  constructor(retry: Retry, past: PastStep | undefined) {
    this.#retry = retry;
    this.#starts = past?.attempts ?? 0;
    this.#failures = past?.failedTries ?? 0;
    this.#mustBackOff = past?.end?.type === "suspended" && past.end.willRetry === true;
  }

  async beforeTry(scope: Scope, name: string): Promise<void> {
    const { delayMs = FIRST_DELAY_MS } = this.#retry;
    const doubledMs = delayMs * 2 ** Math.min(this.#failures - 1, 40);
    const waitMs = Math.min(doubledMs, Math.max(delayMs, LONGEST_DELAY_MS));
    if (this.#mustBackOff) await sleepFor(scope, `${name}:retry-${this.#starts}`, waitMs);
    this.#starts++;
  }

  /** Counts a failure, and says whether another try follows. Our own refusals would only come again. */
  failed(error: unknown): boolean {
    const { attempts, when = (): boolean => true } = this.#retry;
    const isRefusal = errorCode(error) === "not_json" || errorCode(error) === "invalid_step";
    this.#mustBackOff = ++this.#failures < attempts && !isRefusal && when(error);
    return this.#mustBackOff;
  }
}
