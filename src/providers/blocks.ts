import type { Json, JsonObject } from "../util/json.ts";
import type {
  AssistantMessage,
  ContentPart,
  Finish,
  ProviderCallPart,
  ProviderResultPart,
  Reply,
  SourcePart,
  ToolCall,
} from "../core/message.ts";
import type { Delta } from "../core/provider.ts";
import type { Usage } from "../core/usage.ts";
import { digest } from "../util/text.ts";
import { joinArguments } from "./call-arguments.ts";
import { ownData } from "./request-rules.ts";
import { record } from "../util/wire-values.ts";

/** A piece of a reply, in an API that streams each under its own index or id. */
export interface Block {
  readonly type: "text" | "reasoning" | "call" | "foreign";
  /** The text, or the arguments, as they came. */
  fragments: string[];
  id: string;
  name: string;
  /** What the server needs back with it. */
  data?: JsonObject;
  /** For a call or a result of a tool that the server runs: makes its part, once all of it has come. */
  toPart?: (block: Block) => ContentPart;
}

/** Collects the blocks of one reply, and reports their fragments. */
export class Blocks {
  readonly #all: Block[] = [];
  readonly #byKey = new Map<unknown, Block>();
  readonly #cited = new Map<string, SourcePart>();
  readonly #source: string;
  readonly #onDelta: (delta: Delta) => void;

  constructor(source: string, onDelta: (delta: Delta) => void) {
    this.#source = source;
    this.#onDelta = onDelta;
  }

  /** A key that is used again, as by a gateway that numbers every block 0, begins another block. */
  open(key: unknown, type: Block["type"]): Block {
    const block = { type, fragments: [], id: "", name: "" };
    this.#all.push(block);
    this.#byKey.set(key, block);
    return block;
  }

  at(key: unknown): Block | undefined {
    return this.#byKey.get(key);
  }

  /** The block that a fragment belongs to, even if its key is missing or its start never came. */
  find(key: unknown, type: Block["type"]): Block {
    const known = this.#byKey.get(key);
    if (known?.type === type) return known;
    const last = this.#all.at(-1);
    return last?.type === type && (key === undefined || key === null) ? last : this.open(key, type);
  }

  append(block: Block, text: string): void {
    if (!text) return;
    block.fragments.push(text);
    if (block.type === "foreign") return;
    if (block.type !== "call") return this.#onDelta({ type: block.type, text });
    const index = this.#all.filter(({ type }) => type === "call").indexOf(block);
    this.#onDelta({ type: "arguments", index, name: block.name, text });
  }

  /** Adds a call or a result of a tool that the server runs. `wire` is what the server needs back. */
  addForeign(part: ProviderCallPart | ProviderResultPart, wire: Json): void {
    this.open(undefined, "foreign").toPart = (): ContentPart => ({
      ...part,
      providerData: { source: this.#source, value: wire },
    });
  }

  cite(citation: { readonly url?: unknown; readonly title?: unknown }): void {
    const source = sourceOf(citation);
    if (source) this.#cited.set(source.id, source);
  }

  /** For an event that gives a block's whole text: it counts only if no fragments came. */
  fill(block: Block, text: string): void {
    if (block.fragments.length === 0) this.append(block, text);
    else if (block.type === "call" && text) block.fragments = [text];
  }

  reply(finish: Finish, usage: Usage | undefined): Reply {
    const source = this.#source;
    const wasCut = finish === "length" || finish === "content_filter";
    const content: ContentPart[] = [];
    const toolCalls: ToolCall[] = [];
    this.#all.forEach((block, position) => {
      const { type, fragments, id, name, data, toPart } = block;
      if (toPart) content.push(toPart(block));
      if (type === "foreign") return;
      if (type !== "call") {
        const text = fragments.join("");
        if (text || data) content.push({ type, text, ...(data && { providerData: { source, value: data } }) });
        return;
      }
      const isFollowed = this.#all.slice(position).some((later) => later.type !== "call");
      const value = isFollowed ? { ...data, partsBefore: content.length } : data;
      const json = joinArguments(fragments, wasCut && position === this.#all.length - 1);
      toolCalls.push({ id, name, arguments: json, ...(value && { providerData: { source, value } }) });
    });
    content.push(...this.#cited.values());
    return { content, toolCalls, finish: wasCut ? finish : toolCalls.length ? "tool_calls" : "stop", usage };
  }
}

/** A reply's parts and calls in the order that the server gave them, which its signatures depend on. */
export function inOrder({ content, toolCalls = [] }: AssistantMessage, source: string): (ContentPart | ToolCall)[] {
  const place = (call: ToolCall): number =>
    Math.min(Number(record(ownData(call, source)).partsBefore ?? Infinity), content.length);
  const callsAt = (index: number): ToolCall[] => toolCalls.filter((call) => place(call) === index);
  return [...content.flatMap((part, index) => [...callsAt(index), part]), ...callsAt(content.length)];
}

/** A client makes a link of the address, so only one on the web is kept. */
export function sourceOf(citation: { readonly url?: unknown; readonly title?: unknown }): SourcePart | undefined {
  const url = typeof citation.url === "string" && /^https?:\/\//i.test(citation.url) ? citation.url : undefined;
  const title = typeof citation.title === "string" && citation.title !== "" ? citation.title : undefined;
  const name = url ?? title;
  return name === undefined
    ? undefined
    : { type: "source", id: digest(name), ...(title && { title }), ...(url && { url }) };
}

/** A server's result without the fields that only the server can read. */
export function readable(result: unknown): Json {
  return JSON.parse(
    JSON.stringify(result ?? null, (key, value: unknown) => (key.startsWith("encrypted") ? undefined : value)),
  );
}
