import { sleep } from "../../util/abort.ts";
import { APIConnectionError, APIStatusError, APITimeoutError } from "../../core/errors.ts";
import type { ChatRequest } from "../../core/provider.ts";

export interface RetryOptions {
  /** After the first try. @default 3 */
  readonly maxRetries?: number;
  /** The first wait. It doubles each time, with jitter, and a server's `Retry-After` replaces it. @default 500 */
  readonly retryDelayMs?: number;
  /** A server that is overloaded or limits the rate is tried for this long, even past `maxRetries`. @default 0 */
  readonly retryBusyForMs?: number;
}

/** A server that asks for a longer wait than this gets its error through, so that the caller can decide. */
const MAX_WAIT_MS = 120_000;

/** Each try uses up at least this much patience, so that a server which asks for no wait is not tried without end. */
const LEAST_COUNTED_MS = 1000;

export async function withRetries<T>(
  { signal, onRetry }: Pick<ChatRequest, "signal" | "onRetry">,
  options: RetryOptions & { readonly onRateLimit?: (waitMs: number) => void },
  attempt: () => Promise<T>,
): Promise<T> {
  const { maxRetries = 3, retryDelayMs = 500, retryBusyForMs = 0 } = options;
  let waitedMs = 0;
  for (let retries = 0; ; retries++) {
    try {
      return await attempt();
    } catch (error) {
      if (signal.aborted || !isPassing(error)) throw error;
      const asked = error instanceof APIStatusError ? error.retryAfterMs : undefined;
      const patienceMs = isBusy(error) ? retryBusyForMs - waitedMs : 0;
      if (asked !== undefined && asked > Math.max(MAX_WAIT_MS, patienceMs)) throw error;
      const backoff = Math.min(retryDelayMs * 2 ** retries, 30_000) * (0.5 + Math.random() / 2);
      const waitMs = Math.ceil(asked === undefined ? backoff : asked * (1 + Math.random() / 10));
      if (error instanceof APIStatusError && error.statusCode === 429) options.onRateLimit?.(asked ?? waitMs);
      if (retries >= maxRetries && patienceMs <= 0) throw error;
      onRetry(error, waitMs);
      waitedMs += Math.max(waitMs, backoff, LEAST_COUNTED_MS);
      await sleep(waitMs, signal);
    }
  }
}

function isPassing(error: unknown): error is Error {
  if (error instanceof APIConnectionError || error instanceof APITimeoutError) return true;
  if (!(error instanceof APIStatusError)) return false;
  if (error.code !== "bad_status") return error.code === "malformed_reply";
  if (error.shouldRetry !== undefined) return error.shouldRetry;
  const status = error.statusCode;
  return status === 408 || status === 409 || status === 429 || (status >= 500 && status !== 501);
}

function isBusy(error: Error): boolean {
  return error instanceof APIStatusError && [429, 503, 529].includes(error.statusCode);
}
