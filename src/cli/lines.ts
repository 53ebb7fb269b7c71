import { createInterface, type Interface } from "node:readline";
import { onAbort } from "../util/index.ts";
import type { Io } from "./io.ts";

/** Lines from standard input, for messages and for answers. Nothing is read before the first is asked for. */
export class Lines {
  /** Called on Ctrl-C, which a terminal that is being read sends to us and not to the process. */
  onInterrupt: () => void;
  readonly #io: Io;
  #reader: Interface | undefined;
  readonly #queued: string[] = [];
  #waiting: ((line: string | undefined) => void) | undefined;
  #isClosed = false;

  constructor(io: Io) {
    this.#io = io;
    this.onInterrupt = io.interrupt;
  }

  /** Gives `undefined` at the end of input. With `isFresh`, what was typed before the prompt does not answer it. */
  async read(prompt: string, signal: AbortSignal, { isFresh = false } = {}): Promise<string | undefined> {
    const reader = (this.#reader ??= this.#open());
    if (!isFresh && this.#queued.length > 0) return this.#queued.shift();
    if (this.#isClosed) return undefined;
    if (this.#io.stdin.isTTY) {
      reader.setPrompt(prompt);
      reader.prompt();
    }
    signal.throwIfAborted();
    return new Promise((resolve, reject) => {
      this.#waiting = (line) => (unsubscribe(), resolve(line));
      const unsubscribe = onAbort(signal, () => {
        this.#waiting = undefined;
        if (this.#io.stdin.isTTY) this.#io.stderr.write("\n");
        reject(signal.reason);
      });
    });
  }

  close(): void {
    this.#reader?.close();
  }

  #open(): Interface {
    const { stdin, stderr } = this.#io;
    const terminal = Boolean(stdin.isTTY);
    const deliver = (line: string | undefined): void => {
      if (this.#waiting) this.#waiting(line);
      else if (line !== undefined) this.#queued.push(line);
      this.#waiting = undefined;
    };
    return createInterface({ input: stdin, output: terminal ? stderr : undefined, terminal, crlfDelay: Infinity })
      .on("line", deliver)
      .on("SIGINT", () => this.onInterrupt())
      .on("close", () => ((this.#isClosed = true), deliver(undefined)));
  }
}
