/** The tries of one step. Each failure and each wait is stored, so the count and the back-off outlast a restart. */

import type { Retry } from "../core/context.ts";
import { ConfigError, errorCode } from "../core/errors.ts";
import { checkKeys, checkLimit } from "../core/options.ts";
import { isRecord } from "../util/json.ts";
import type { PastStep } from "./past.ts";
import type { Scope } from "./scope.ts";
import { sleepFor } from "./timers.ts";

const FIRST_DELAY_MS = 1000;
const LONGEST_DELAY_MS = 3_600_000;

export function checkRetry(retry: Retry): void {
  if (!isRecord(retry))
    throw new ConfigError("invalid_option", "retry must be an object, such as { attempts: 3, delayMs: 1000 }.");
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

  /** Counts a failure, and says whether another try follows. If `when` throws, the step fails with its own error. */
  async failed(error: unknown): Promise<boolean> {
    const { attempts, when = (): boolean => true } = this.#retry;
    const isWorthIt = async (): Promise<boolean> => when(error);
    this.#mustBackOff = ++this.#failures < attempts && !isMisuse(error) && (await isWorthIt().catch(() => false));
    return this.#mustBackOff;
  }
}

/** We have refused the code itself, so to run it again would only bring the same refusal. */
export function isMisuse(error: unknown): error is Error {
  return errorCode(error) === "not_json" || errorCode(error) === "invalid_step";
}
