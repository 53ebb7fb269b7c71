import type { RunInput } from "./run-input.ts";

const MAX_REMEMBERED = 10_000;

interface Asked {
  readonly runId: string;
  readonly messageId: string | undefined;
}

/**
 * Remembers the threads whose last request has had its whole reply from this server. In any doubt, as after a restart,
 * a message that comes again gets the reply that it has, and only the request after that gets another.
 */
export class DeliveredThreads {
  /** By session, the client's ids for that request and for its message. */
  readonly #requests = new Map<string, Asked>();

  note(session: string, { runId, message }: RunInput): void {
    this.#requests.set(session, { runId, messageId: message?.id });
    if (this.#requests.size > MAX_REMEMBERED) this.#requests.delete(this.#requests.keys().next().value!);
  }

  /** Whether another request than this one has had the last reply, to the same message. That no longer holds once this one has begun. */
  take(session: string, { runId, message }: RunInput): boolean {
    const last = this.#requests.get(session);
    this.#requests.delete(session);
    return last !== undefined && last.runId !== runId && last.messageId === message?.id;
  }
}
