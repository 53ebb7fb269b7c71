/** A run's text, for a stream that can only append. */
import type { Json } from "../../index.ts";
import type { Update } from "../../views/internal.ts";
import { HttpError } from "../http-error.ts";

const BETWEEN_TURNS = "\n\n";

export class ReplyText {
  readonly #runId: string;
  /** The text of the earlier turns that stands. */
  #earlier = "";
  #turn = "";
  #sentLength = 0;
  /** What the client has beyond the text that stands. The stream can go on only if the model says the same again. */
  #retracted = "";

  constructor(runId: string) {
    this.#runId = runId;
  }

  get lastTurn(): string {
    return this.#turn;
  }

  add(update: Update): void {
    if (update.type === "text") this.#turn += update.text;
    if (update.type === "turn") {
      this.#earlier = this.#whole();
      this.#turn = "";
    }
    if (update.type === "retract") {
      this.#retracted = this.#whole().slice(this.#earlier.length, this.#sentLength) + this.#retracted;
      this.#sentLength = Math.min(this.#sentLength, this.#earlier.length);
      this.#turn = "";
    }
    // An answer that a tool has given was never the model's text.
    if (update.type === "end" && update.status === "done") this.#turn ||= answerText(update.answer);
  }

  /** What to send next. It throws if the client has text that no longer counts. */
  take({ isLast }: { isLast: boolean }): string {
    const unsent = this.#whole().slice(this.#sentLength);
    const repeated = unsent.slice(0, this.#retracted.length);
    const isRepaired = isLast ? repeated === this.#retracted : this.#retracted.startsWith(repeated);
    if (!isRepaired) {
      const next = `Discard it. GET /runs/${this.#runId} has the answer once the run has ended.`;
      throw new HttpError(400, "text_retracted", `The agent has taken back text that was already sent. ${next}`);
    }
    this.#sentLength += unsent.length;
    this.#retracted = this.#retracted.slice(repeated.length);
    return unsent.slice(repeated.length);
  }

  #whole(): string {
    return this.#earlier && this.#turn ? this.#earlier + BETWEEN_TURNS + this.#turn : this.#earlier + this.#turn;
  }
}

export function answerText(answer: Json | undefined = ""): string {
  return typeof answer === "string" ? answer : JSON.stringify(answer);
}
