import { isRecord } from "../util/index.ts";

const OUTAGE_CODES = ["connection_failed", "timeout", "quota_spent", "model_not_found"];
const REFUSED = [401, 402, 403, 404, 408, 429];

/** Whether an error, thrown or recorded, says that the provider was down or refused us, and nothing about the agent. */
export function isOutage(error: unknown): boolean {
  if (!isRecord(error)) return false;
  const { statusCode } = isRecord(error.fields) ? error.fields : error;
  if (typeof statusCode === "number" && (statusCode >= 500 || REFUSED.includes(statusCode))) return true;
  return typeof error.code === "string" && OUTAGE_CODES.includes(error.code);
}
