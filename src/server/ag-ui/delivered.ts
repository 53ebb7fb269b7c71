const MAX_REMEMBERED = 10_000;

/**
 * Remembers the threads whose last request has had its whole reply from this server. In any doubt, as after a restart,
 * a message that comes again gets the reply that it has, and only the request after that gets another.
 */
export class DeliveredThreads {
  /** By session, the client's id for that request. */
  readonly #requests = new Map<string, string>();

  note(session: string, requestId: string): void {
    this.#requests.set(session, requestId);
    if (this.#requests.size > MAX_REMEMBERED) this.#requests.delete(this.#requests.keys().next().value!);
  }

  /** Whether another request than this one has had the last reply. That no longer holds once this one has begun. */
  take(session: string, requestId: string): boolean {
    const last = this.#requests.get(session);
    this.#requests.delete(session);
    return last !== undefined && last !== requestId;
  }
}
