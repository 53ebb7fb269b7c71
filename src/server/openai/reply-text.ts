/** A run's text, for a stream that can only append. */
import type { Json } from "../../index.ts";
import type { Update } from "../../views/internal.ts";

const BETWEEN_TURNS = "\n\n";

export class ReplyText {
  /** The text of the earlier turns that stands. */
  #earlier = "";
  #turn = "";
  #sentLength = 0;
  /** What the client has beyond the text that stands. */
  #retracted = "";
  /** Where the text begins that has taken its place. */
  #replacedFrom = 0;
  readonly #links: { readonly url: string; readonly title: string }[] = [];

  /** The sources that have an address, each as a citation of the whole text. */
  annotations(length: number): object[] | undefined {
    if (this.#links.length === 0) return undefined;
    return this.#links.map((link) => ({
      type: "url_citation",
      url_citation: { ...link, start_index: 0, end_index: length },
    }));
  }

  get lastTurn(): string {
    return this.#turn;
  }

  add(update: Update): void {
    if (update.type === "text") this.#turn += update.text;
    if (update.type === "source" && update.url) this.#links.push({ url: update.url, title: update.title ?? "" });
    if (update.type === "turn") {
      this.#earlier = this.#whole();
      this.#turn = "";
    }
    if (update.type === "retract") {
      this.#retracted = this.#whole().slice(this.#earlier.length, this.#sentLength) + this.#retracted;
      this.#replacedFrom = this.#earlier.length;
      this.#sentLength = Math.min(this.#sentLength, this.#earlier.length);
      this.#turn = "";
    }
    // An answer that a tool has given was never the model's text.
    if (update.type === "end" && update.status === "done") this.#turn ||= answerText(update.answer);
  }

  /** What to send next. A try that says the same goes on where the last one ended, and any other begins anew. */
  take({ isLast }: { isLast: boolean }): string {
    const unsent = this.#whole().slice(this.#sentLength);
    const repeated = unsent.slice(0, this.#retracted.length);
    const isRepaired = isLast ? repeated === this.#retracted : this.#retracted.startsWith(repeated);
    this.#sentLength += unsent.length;
    this.#retracted = isRepaired ? this.#retracted.slice(repeated.length) : "";
    if (isRepaired) return unsent.slice(repeated.length);
    const anew = this.#whole().slice(this.#replacedFrom).trimStart();
    return anew && BETWEEN_TURNS + anew;
  }

  #whole(): string {
    return this.#earlier && this.#turn ? this.#earlier + BETWEEN_TURNS + this.#turn : this.#earlier + this.#turn;
  }
}

export function answerText(answer: Json | undefined = ""): string {
  return typeof answer === "string" ? answer : JSON.stringify(answer);
}
