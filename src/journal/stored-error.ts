import * as errors from "../core/errors.ts";
import { type JsonObject, whyNotJson } from "../util/json.ts";

export interface StoredError {
  readonly name: string;
  readonly message: string;
  readonly code?: string;
  /** The other fields of one of our own errors, such as `statusCode`. */
  readonly fields?: JsonObject;
}

const CLASSES: Readonly<Record<string, { prototype: Error } | undefined>> = {
  AgentLiteError: errors.AgentLiteError,
  APIConnectionError: errors.APIConnectionError,
  APIEmptyResponseError: errors.APIEmptyResponseError,
  APIStatusError: errors.APIStatusError,
  APITimeoutError: errors.APITimeoutError,
  ChatProviderError: errors.ChatProviderError,
  ConfigError: errors.ConfigError,
  ContextOverflowError: errors.ContextOverflowError,
  ReplayError: errors.ReplayError,
  RunPausedError: errors.RunPausedError,
  RunStoppedError: errors.RunStoppedError,
  StoreError: errors.StoreError,
  RangeError,
  SyntaxError,
  TypeError,
};

/** Of other people's errors only the name, message and code are kept: their fields often hold a request's headers. */
export function storeError(error: unknown): StoredError {
  const stored = {
    name: error instanceof Error ? error.name : "Error",
    message: errors.errorMessage(error),
    code: errors.errorCode(error),
  };
  if (!(error instanceof errors.AgentLiteError)) return stored;
  const fields = Object.entries(error).filter(([key, value]) => !(key in stored) && !whyNotJson(value));
  return fields.length ? { ...stored, fields: Object.fromEntries(fields) } : stored;
}

export function reviveError({ name, message, code, fields }: StoredError): Error {
  const error = Object.assign(new Error(message), fields, { name }, code === undefined ? {} : { code });
  Object.setPrototypeOf(error, CLASSES[name]?.prototype ?? Error.prototype);
  return error;
}

export function toError(thrown: unknown): Error {
  return thrown instanceof Error ? thrown : new Error(errors.errorMessage(thrown), { cause: thrown });
}

/** The step has run to its end, and only its result is wrong. */
export function unstorableResult(key: string, why: string): errors.ConfigError {
  const message = `Step "${key}" must return JSON, which is the same after a restart, but its result${why}.`;
  return new errors.ConfigError(
    "not_json",
    `${message} Convert it first. The step did run, so its effect has happened.`,
  );
}

export function isUnstorableResult(key: string, { code, message }: StoredError): boolean {
  return code === "not_json" && message.startsWith(`Step "${key}" must return JSON`);
}
