import type { ErrorClass } from "../core/context.ts";
import * as errors from "../core/errors.ts";
import { type JsonObject, whyNotJson } from "../util/json.ts";

export interface StoredError {
  readonly name: string;
  readonly message: string;
  readonly code?: string;
  /** Its other fields, such as `statusCode`. */
  readonly fields?: JsonObject;
  /** The one of its step's `errors` that it is an instance of. */
  readonly className?: string;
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

/** The objects in other people's errors often hold a request's headers, and so may a field with such a name. */
const MAY_BE_SECRET = /auth|key|token|secret|pass|cookie/i;
/** For each error that a step has thrown in the place of another, that other. */
const THROWN = new WeakMap<Error, { readonly original: unknown }>();

/** A recording revives an error before its step can say which classes it has. */
const CLASS_NAMES = new WeakMap<Error, string>();

/** Our own errors and those of `classes` keep their JSON fields, and any other its plain ones. */
export function storeError(error: unknown, classes: readonly ErrorClass[] = []): StoredError {
  const listed = classes.find(
    (each) => error instanceof each || (error instanceof Error && CLASS_NAMES.get(error) === each.name),
  );
  const stored = {
    name: error instanceof Error ? error.name : "Error",
    message: errors.errorMessage(error),
    code: errors.errorCode(error),
    ...(listed && { className: listed.name }),
  };
  const keepsAll = listed !== undefined || error instanceof errors.AgentLiteError;
  const isKept = ([key, value]: [string, unknown]): boolean => {
    if (Reflect.get(stored, key) !== undefined || whyNotJson(value)) return false;
    return keepsAll || ((typeof value !== "object" || value === null) && !MAY_BE_SECRET.test(key));
  };
  const fields = typeof error === "object" && error !== null ? Object.entries(error).filter(isKept) : [];
  return fields.length ? { ...stored, fields: Object.fromEntries(fields) } : stored;
}

export function reviveError(stored: StoredError, classes: readonly ErrorClass[] = []): Error {
  const { name, message, code, fields, className } = stored;
  const error = Object.assign(new Error(message), fields, { name }, code === undefined ? {} : { code });
  const ofClass = classes.find((each) => each.name === className) ?? CLASSES[name];
  Object.setPrototypeOf(error, ofClass?.prototype ?? Error.prototype);
  if (className !== undefined) CLASS_NAMES.set(error, className);
  return error;
}

/** What a replay will throw, so that a `catch` takes the same branch now. It has the original's stack. */
export function asReplayed(original: unknown, stored: StoredError, classes?: readonly ErrorClass[]): Error {
  const error = reviveError(stored, classes);
  if (original instanceof Error && original.message === stored.message) error.stack = original.stack;
  THROWN.set(error, { original });
  return error;
}

/** The error as it was first thrown. Outside the run nothing is replayed, so that is what its caller gets. */
export function asThrown(error: unknown): unknown {
  const thrown = error instanceof Error ? THROWN.get(error) : undefined;
  return thrown ? asThrown(thrown.original) : error;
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
