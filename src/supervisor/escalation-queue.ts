import { refusal } from "./refusal.ts";

export interface Escalation {
  readonly id: string;
  readonly asker: string;
  readonly question: string;
  readonly options?: readonly string[];
  /** Milliseconds since 1970. One that was passed to a person has none. */
  readonly deadline?: number;
}

/** The open questions of a whole tree. It keeps no clock: whoever waits calls `expire`. */
export class EscalationQueue {
  readonly #open = new Map<string, Escalation>();
  readonly #replies = new Map<string, string>();
  readonly #counts = new Map<string, number>();

  /** Its id goes by the asker, so it does not depend on who happened to ask first. */
  ask(question: Omit<Escalation, "id">): Escalation {
    const count = (this.#counts.get(question.asker) ?? 0) + 1;
    this.#counts.set(question.asker, count);
    const escalation = {
      ...question,
      options: question.options?.length ? question.options : undefined,
      id: `esc_${question.asker}_${count}`,
    };
    this.#open.set(escalation.id, escalation);
    return escalation;
  }

  get(id: string): Escalation | undefined {
    return this.#open.get(id);
  }

  list(): Escalation[] {
    return [...this.#open.values()];
  }

  /** Closes the question and gives it; nothing if it is not open. A reply that is not one of its options is refused. */
  reply(id: string, reply: string): Escalation | undefined {
    const escalation = this.get(id);
    if (!escalation) return undefined;
    const chosen = escalation.options
      ? escalation.options.find((option) => option.toLowerCase() === reply.trim().toLowerCase())
      : reply;
    if (chosen === undefined) throw refusal(`The reply must be one of: ${escalation.options?.join(", ")}.`);
    this.#replies.set(id, chosen);
    this.#open.delete(id);
    return escalation;
  }

  replyTo(id: string): string | undefined {
    return this.#replies.get(id);
  }

  /** Lifts the deadline, as people take their time. */
  passToPerson(id: string): Escalation | undefined {
    const escalation = this.get(id);
    if (escalation) this.#open.set(id, { ...escalation, deadline: undefined });
    return this.get(id);
  }

  /** Takes the question out of the queue, unanswered. */
  expire(id: string): void {
    this.#open.delete(id);
  }
}
