import type { ErrorCode } from "./error-code.ts";
import { needsPerson, type Outcome } from "./outcome.ts";

/** The base of every error that AgentLite throws. Branch on `code`, which is stable; the message is for people. */
export class AgentLiteError extends Error {
  override name = "AgentLiteError";
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

/** An option, a definition or a config file is wrong. Trying again cannot help. */
export class ConfigError extends AgentLiteError {
  override name = "ConfigError";
}

/** The run store failed, or refused what was asked of it. */
export class StoreError extends AgentLiteError {
  override name = "StoreError";
}

/** The program no longer does what its journal or recording says that it did. */
export class ReplayError extends AgentLiteError {
  override name = "ReplayError";
}

/** A model call failed. */
export class ChatProviderError extends AgentLiteError {
  override name = "ChatProviderError";

  constructor(message: string, options?: ErrorOptions & { code?: ErrorCode }) {
    super(options?.code ?? "provider_failed", message, options);
  }
}

/** The server could not be reached, or its reply was cut short. */
export class APIConnectionError extends ChatProviderError {
  override name = "APIConnectionError";
  override readonly code: ErrorCode = "connection_failed";
}

/** The server was silent, or took longer for its reply, than a timeout allows. */
export class APITimeoutError extends ChatProviderError {
  override name = "APITimeoutError";
  override readonly code: ErrorCode = "timeout";
}

/** The model answered with neither text nor a tool call, also when it was asked again. */
export class APIEmptyResponseError extends ChatProviderError {
  override name = "APIEmptyResponseError";
  override readonly code: ErrorCode = "empty_response";
}

export interface StatusErrorOptions extends ErrorOptions {
  readonly code?: ErrorCode;
  /** How long the server asked us to wait. */
  readonly retryAfterMs?: number;
  /** Whether the server has said that it is worth trying again. */
  readonly shouldRetry?: boolean;
  /** The field of the request that the server blames. */
  readonly param?: string;
}

/** The server declared an error, by its HTTP status or inside a 200. */
export class APIStatusError extends ChatProviderError {
  override name = "APIStatusError";
  readonly statusCode: number;
  readonly retryAfterMs?: number;
  readonly param?: string;
  readonly shouldRetry?: boolean;

  constructor(statusCode: number, message: string, options?: StatusErrorOptions) {
    super(message, { ...options, code: options?.code ?? "bad_status" });
    this.statusCode = statusCode;
    this.retryAfterMs = options?.retryAfterMs;
    this.param = options?.param;
    this.shouldRetry = options?.shouldRetry;
  }
}

/** The request does not fit in the model's context window. */
export class ContextOverflowError extends APIStatusError {
  override name = "ContextOverflowError";
  override readonly code: ErrorCode = "context_overflow";
}

type Stopped = Extract<Outcome<never>, { status: "stopped" }>;
type Paused = Extract<Outcome<never>, { status: "paused" }>;

const STOP_MESSAGES: Record<Stopped["reason"], string> = {
  cancelled: "The run was cancelled.",
  max_iterations: "The model was still working at the limit of turns. Raise maxIterations to let it go on.",
  max_steps: "The graph reached its limit of steps. Check its cycles, or raise maxSteps.",
  max_model_calls: "The budget of model calls is spent. Raise maxModelCalls to go on.",
  max_tokens: "The budget of tokens is spent. Raise the budget's maxTokens to go on.",
  quota: "The quota for this day or month is spent. Try again in the next one, or have it raised.",
  max_cost: "The budget of cost is spent. Raise maxCostUsd to go on.",
  max_time: "The budget of time is spent. Raise maxTimeMs to go on.",
  goal_not_met: "No answer passed its check. Raise maxGoalChecks to allow more tries.",
  length: "The reply was cut off by the model's token limit. Raise the model's maxTokens, or ask for less.",
  content_filter: "The provider's content filter stopped the reply. Rephrase the request.",
  input_refused: "A check refused the message, so the model did not get it.",
};

/** A limit was hit or the run was cancelled, so there is no answer. */
export class RunStoppedError extends AgentLiteError {
  override name = "RunStoppedError";
  readonly outcome: Stopped;

  constructor(outcome: Stopped) {
    super("run_stopped", [describeStop(outcome.reason), outcome.detail].filter(Boolean).join(" "));
    this.outcome = outcome;
  }
}

/** The run waits for a person; `outcome.waits` says for what. */
export class RunPausedError extends AgentLiteError {
  override name = "RunPausedError";
  readonly outcome: Paused;

  constructor(outcome: Paused) {
    const ids = outcome.waits.map((wait) => wait.id).join(", ");
    const [what, how] = outcome.waits.some(needsPerson)
      ? ["a person", "with decisions, or pass onWait if the run has no store"]
      : ["a timer or a signal", "then"];
    super("run_paused", `Run ${outcome.runId} waits for ${what} (${ids}). Resume it from its store ${how}.`);
    this.outcome = outcome;
  }
}

export function describeStop(reason: Stopped["reason"]): string {
  return STOP_MESSAGES[reason];
}

export function errorMessage(error: unknown): string {
  if (error instanceof Error) return error.message || error.name;
  try {
    return typeof error === "string" ? error : (JSON.stringify(error) ?? String(error));
  } catch {
    return String(error);
  }
}

/** The `code` of ours, of Node's or of anyone's error. */
export function errorCode(error: unknown): string | undefined {
  return typeof error === "object" && error !== null && "code" in error && typeof error.code === "string"
    ? error.code
    : undefined;
}

/** The places in an error's stack, without its message. */
export function stackFrames(error: unknown): string[] | undefined {
  if (!(error instanceof Error) || typeof error.stack !== "string") return undefined;
  const { stack, message } = error;
  const messageAt = stack.indexOf(message);
  const rest = messageAt < 0 ? stack : stack.slice(messageAt + message.length);
  return Array.from(rest.matchAll(/\n {4}at (.+)/g), ([, place = ""]) => place);
}
