import {
  type ChatProvider,
  type ChatRequest,
  ConfigError,
  extractText,
  type JsonObject,
  type Message,
  type ModelFacts,
  type ModelSettings,
  type Prices,
  type Reply,
  type ToolSpec,
} from "../index.ts";
import { parseContent, toUsage } from "../core/internal.ts";
import { excerpt } from "../util/index.ts";

export interface MockToolCall {
  readonly name: string;
  /** A string is passed on as it is, so it can be broken JSON. */
  readonly arguments?: JsonObject | string;
  readonly id?: string;
}

export interface MockMessage extends Omit<Reply, "toolCalls"> {
  readonly toolCalls?: readonly MockToolCall[];
  /** Text that is streamed piece by piece. An error among the pieces cuts the reply there. */
  readonly chunks?: readonly (string | Error)[];
}

/** Text (`""` is an empty reply), a message, an error to throw, or a function that gives one of these. */
export type MockReply = string | MockMessage | Error | ((call: MockCall) => MockReply | Promise<MockReply>);

/** What the model was sent. */
export interface MockCall {
  readonly systemPrompt: string | undefined;
  readonly tools: readonly ToolSpec[];
  readonly history: readonly Message[];
  readonly outputSchema: JsonObject | undefined;
  readonly settings: ModelSettings | undefined;
  readonly signal: AbortSignal;
}

export interface MockProviderOptions extends ModelFacts {
  readonly model?: string;
  /** The reply once the queue is empty. Without it, one call too many fails the run. */
  readonly fallback?: MockReply;
}

/**
 * A model that gives the replies that a test queued, and remembers what it was asked.
 *
 * @example
 * const provider = new MockProvider([callTool("add", { a: 2, b: 3 }), "It is 5."]);
 */
export class MockProvider implements ChatProvider {
  readonly model: string;
  readonly contextTokens: number | undefined;
  readonly prices: Prices | undefined;
  readonly calls: MockCall[] = [];
  readonly #queue: MockReply[];
  readonly #fallback: MockReply | undefined;

  /** A function in place of the list answers every call. */
  constructor(
    replies: readonly MockReply[] | ((call: MockCall) => MockReply | Promise<MockReply>) = [],
    options: MockProviderOptions = {},
  ) {
    this.#queue = typeof replies === "function" ? [] : [...replies];
    this.#fallback = typeof replies === "function" ? replies : options.fallback;
    this.model = options.model ?? "mock";
    this.contextTokens = options.contextTokens;
    this.prices = options.prices;
  }

  queue(...replies: MockReply[]): this {
    this.#queue.push(...replies);
    return this;
  }

  /** @internal A simulation plays a script many times. */
  copy(): MockProvider {
    return new MockProvider(this.#queue, { fallback: this.#fallback, model: this.model });
  }

  /** How many queued replies are still unused. */
  get remaining(): number {
    return this.#queue.length;
  }

  async chat({ systemPrompt, messages, tools, outputSchema, settings, signal, onDelta }: ChatRequest): Promise<Reply> {
    const specs = tools.map(({ name, description, parameters }) => ({ name, description, parameters }));
    const call = { systemPrompt, tools: specs, history: messages, outputSchema, settings, signal };
    const number = this.calls.push(call);
    let reply = this.#queue.shift() ?? this.#fallback ?? exhausted(number, messages);
    while (typeof reply === "function") reply = await reply(call);
    if (reply instanceof Error) throw reply;

    const { chunks = [], toolCalls = [], content, ...rest } = typeof reply === "string" ? { content: reply } : reply;
    const parts = parseContent(content ?? []);
    if (rest.usage) onDelta({ type: "usage", usage: toUsage(rest.usage) });
    for (const part of parts) if ("text" in part) onDelta({ type: part.type, text: part.text });
    for (const chunk of chunks) {
      if (chunk instanceof Error) throw chunk;
      onDelta({ type: "text", text: chunk });
      // Gives the reader a turn, so that a test can cancel in the middle of a reply.
      await new Promise((resolve) => (globalThis.setImmediate ?? setTimeout)(resolve));
      signal.throwIfAborted();
    }
    // Numbered by the conversation, not by the calls so far, so that ids are the same after a restart.
    const turn = messages.filter((message) => message.role === "assistant").length + 1;
    const calls = toolCalls.map(({ name, arguments: input = {}, id }, index) => {
      const json = typeof input === "string" ? input : JSON.stringify(input);
      onDelta({ type: "arguments", index, name, text: json });
      return { id: id ?? `call_${turn}_${index + 1}`, name, arguments: json };
    });
    return { ...rest, content: chunks.length ? [...parts, chunks.join("")] : parts, toolCalls: calls };
  }
}

/** A reply that calls one tool. */
export function callTool(name: string, input: JsonObject | string = {}): MockMessage {
  return { toolCalls: [{ name, arguments: input }] };
}

function exhausted(number: number, messages: readonly Message[]): ConfigError {
  const last = excerpt(extractText(messages.at(-1) ?? {}));
  const message = `MockProvider has no reply for call ${number}, whose last message is "${last}".`;
  return new ConfigError("mock_exhausted", `${message} Queue another reply, or set a fallback.`);
}
