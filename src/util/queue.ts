/**
 * Hands pushed items to one `for await`. It is written by hand because an async generator costs several promises
 * for each item, and a stream has hundreds of thousands.
 */
export class Queue<T> implements AsyncIterableIterator<T> {
  #items: T[] = [];
  #head = 0;
  #end: Promise<IteratorResult<T>> | undefined;
  #waiting: ((result: IteratorResult<T> | Promise<IteratorResult<T>>) => void)[] = [];
  readonly #onReturn: (() => Promise<unknown>) | undefined;

  /** `onReturn` is awaited when the reader leaves its loop early. */
  constructor(onReturn?: () => Promise<unknown>) {
    this.#onReturn = onReturn;
  }

  push(value: T): void {
    if (this.#end) return;
    if (this.#waiting.length > 0) this.#waiting.shift()!({ value, done: false });
    else this.#items.push(value);
  }

  /** The reader gets what is queued, and then `error`, if there is one. */
  close(error?: unknown): void {
    if (this.#end) return;
    this.#end = error === undefined ? Promise.resolve({ value: undefined, done: true }) : Promise.reject(error);
    // The reader may never come back for it.
    this.#end.catch(() => {});
    for (const resolve of this.#waiting.splice(0)) resolve(this.#end);
  }

  next(): Promise<IteratorResult<T>> {
    if (this.#head === this.#items.length) return this.#end ?? new Promise((resolve) => this.#waiting.push(resolve));
    const value = this.#items[this.#head++]!;
    if (this.#head === this.#items.length) [this.#items, this.#head] = [[], 0];
    return Promise.resolve({ value, done: false });
  }

  async return(): Promise<IteratorResult<T>> {
    this.close();
    [this.#items, this.#head] = [[], 0];
    await this.#onReturn?.();
    return { value: undefined, done: true };
  }

  [Symbol.asyncIterator](): this {
    return this;
  }
}

/** Keeps what is pushed, and hands all of it to each reader, whenever that begins. */
export class Broadcast<T> {
  readonly #items: T[] = [];
  readonly #readers = new Set<Queue<T>>();
  #isClosed = false;

  push(value: T): void {
    if (this.#isClosed) return;
    this.#items.push(value);
    for (const reader of this.#readers) reader.push(value);
  }

  close(): void {
    this.#isClosed = true;
    for (const reader of this.#readers) reader.close();
    this.#readers.clear();
  }

  read(): Queue<T> {
    const reader: Queue<T> = new Queue(async () => this.#readers.delete(reader));
    for (const item of this.#items) reader.push(item);
    if (this.#isClosed) reader.close();
    else this.#readers.add(reader);
    return reader;
  }
}
