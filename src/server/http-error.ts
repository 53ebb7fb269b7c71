import { AgentLiteError } from "../index.ts";
import { errorCode, errorMessage } from "../core/internal.ts";

/** A refusal whose message is written for the client. */
export class HttpError extends AgentLiteError {
  readonly status: number;

  constructor(status: number, code: string, message: string) {
    super(code, message);
    this.status = status;
  }
}

/** The library's errors that a request can cause. Their messages hold only what the request said. */
const STATUS_OF: Readonly<Record<string, number>> = {
  invalid_decision: 400,
  invalid_message: 400,
  invalid_prompt: 400,
  not_json: 400,
  step_not_found: 400,
  cannot_rewind: 409,
  not_served: 409,
  run_busy: 409,
  run_ended: 409,
  run_mismatch: 409,
  session_busy: 409,
  session_moved_on: 409,
  too_much_feedback: 429,
};

/** Gives nothing for an error that is the server's own, and whose text must stay there. */
export function asRefusal(error: unknown): HttpError | undefined {
  if (error instanceof HttpError) return error;
  const code = errorCode(error) ?? "";
  return Object.hasOwn(STATUS_OF, code) ? new HttpError(STATUS_OF[code]!, code, errorMessage(error)) : undefined;
}

/** The body has the shape that OpenAI's clients read, so one shape serves every route. */
export function toResponse({ status, code, message }: HttpError): Response {
  const headers = new Headers();
  if (status === 401) headers.set("www-authenticate", "Bearer");
  if (status === 429 || status === 503) headers.set("retry-after", "1");
  return Response.json({ error: { code, message } }, { status, headers });
}

export function badRequest(message: string): HttpError {
  return new HttpError(400, "bad_request", message);
}

/** Another owner's run gets the same answer as one that does not exist. */
export function noSuchRun(): HttpError {
  return new HttpError(404, "run_not_found", "There is no such run. GET /runs lists yours.");
}

export function shuttingDown(): HttpError {
  return new HttpError(
    503,
    "shutting_down",
    "The server is shutting down. Nothing is lost: connect again in a moment.",
  );
}

export function storeIsDown(): HttpError {
  return new HttpError(503, "store_unavailable", "The server cannot use its store just now. Try again in a moment.");
}

export function tooManyRuns(limit: number): HttpError {
  return new HttpError(
    429,
    "too_many_runs",
    `You have ${limit} runs under way, which is the limit. Wait for one to end.`,
  );
}

export function ignoreRefusal(error: unknown): void {
  if (!asRefusal(error)) throw error;
}

/** Refuses a message from a page that is not what the chat has now. */
export function chatChanged(why: string): HttpError {
  return new HttpError(409, "chat_changed", `${why} Your message was not sent. Load the chat again.`);
}
