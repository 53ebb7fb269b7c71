import { APIConnectionError, APIStatusError, APITimeoutError, errorCode } from "../core/errors.ts";

/** Whether an error comes from an outage, so that the same work may succeed later. */
export function canPass(error: unknown): boolean {
  if (!(error instanceof Error)) return false;
  if (error instanceof APIStatusError) {
    const { statusCode, shouldRetry } = error;
    return shouldRetry ?? (statusCode === 408 || statusCode === 429 || statusCode >= 500);
  }
  const isCutOff = error instanceof APIConnectionError || error instanceof APITimeoutError;
  const isUnavailable = ["folder_busy", "store_failed", "store_locked"].includes(errorCode(error) ?? "");
  return isCutOff || isUnavailable || canPass(error.cause);
}
