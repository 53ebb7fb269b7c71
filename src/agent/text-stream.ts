/** A run's text for a reader who cannot be told to drop any of it. */
export class TextStream {
  hasWritten = false;
  readonly #write: (text: string) => void;
  /** What the reader has of a reply that was taken back. */
  #retracted = "";
  /** How much of that the next try has said again so far. */
  #repeated = 0;

  constructor(write: (text: string) => void) {
    this.#write = write;
  }

  /** A try that says the same goes on where the last one ended. Any other begins anew, after an empty line. */
  add(text: string): void {
    this.hasWritten = true;
    const rest = this.#retracted.slice(this.#repeated);
    if (rest.length > text.length && rest.startsWith(text)) {
      this.#repeated += text.length;
      return;
    }
    const next = text.startsWith(rest)
      ? text.slice(rest.length)
      : `\n\n${this.#retracted.slice(0, this.#repeated)}${text}`;
    this.#retracted = "";
    this.#repeated = 0;
    if (next) this.#write(next);
  }

  /** A reply that has said only the beginning of the one before it must not pass for that one. */
  endReply(): void {
    if (this.#repeated === 0) return;
    this.#write(`\n\n${this.#retracted.slice(0, this.#repeated)}`);
    this.#retracted = "";
    this.#repeated = 0;
  }

  /** `text` is all that the failed try had given. */
  retract(text: string): void {
    this.#retracted ||= text;
    this.#repeated = 0;
  }
}
