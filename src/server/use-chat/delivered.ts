const MAX_REMEMBERED = 1000;

/**
 * Remembers which replies have reached their client whole, so that a reconnect can be told that nothing is streaming.
 * In any doubt, as after a restart, the reply is sent again. The client then replaces its copy.
 */
export class Delivered {
  /** By reply, the `seq` of the ending that was delivered, or "cut" if a reader has left before the end. */
  readonly #byReply = new Map<string, number | "cut">();

  has(id: string, seq: number): boolean {
    return this.#byReply.get(id) === seq;
  }

  /** One reader's success does not make up for another's loss. Only a reconnect, which calls `forget`, does. */
  note(id: string, seq: number | "cut"): void {
    if (this.#byReply.get(id) !== "cut") this.#byReply.set(id, seq);
    if (this.#byReply.size > MAX_REMEMBERED) this.#byReply.delete(this.#byReply.keys().next().value!);
  }

  forget(id: string): void {
    this.#byReply.delete(id);
  }
}
