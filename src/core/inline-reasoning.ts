/** Many servers leave a model's reasoning in its text, between tags. It is taken out, so that it is never the answer. */
import { findJson, tryParseJson, whyNotJson } from "../util/json.ts";
import type { AssistantMessage, ContentPart } from "./message.ts";
import type { ChatRequest, Delta } from "./provider.ts";
import { overlap } from "../util/text.ts";

type Tags = readonly [open: string, close: string];

/** Those of DeepSeek, Qwen and SmolLM; of Gemini; and of Magistral. */
const MODEL_TAGS: readonly Tags[] = [
  ["<think>", "</think>"],
  ["<thought>", "</thought>"],
  ["[THINK]", "[/THINK]"],
];

/** A prompt may ask for these two in order to read them, so they count only where the answer must be JSON. */
const TAGS_BEFORE_JSON: readonly Tags[] = [
  ...MODEL_TAGS,
  ["<thinking>", "</thinking>"],
  ["<reasoning>", "</reasoning>"],
];

function tagsFor({ outputSchema }: Pick<ChatRequest, "outputSchema">): readonly Tags[] {
  return outputSchema ? TAGS_BEFORE_JSON : MODEL_TAGS;
}

/** Passes a reply's text on as it streams, as reasoning while it is inside the tags that it began with. */
export class ReasoningSplitter {
  readonly #tags: readonly Tags[];
  readonly #onDelta: (delta: Delta & { type: "text" | "reasoning" }) => void;
  /** Text that may be part of a tag. */
  #held = "";
  #closingTag: string | undefined;
  #hasThought = false;
  #isAnswering = false;

  constructor(
    request: Pick<ChatRequest, "outputSchema">,
    onDelta: (delta: Delta & { type: "text" | "reasoning" }) => void,
  ) {
    this.#tags = tagsFor(request);
    this.#onDelta = onDelta;
  }

  add(text: string): void {
    if (this.#isAnswering) return this.#onDelta({ type: "text", text });
    this.#held += text;
    if (this.#closingTag) this.#readThought(this.#closingTag);
    else this.#readStart();
  }

  end(): void {
    if (this.#held) this.#onDelta({ type: this.#closingTag ? "reasoning" : "text", text: this.#held });
    this.#held = "";
  }

  #readStart(): void {
    const start = this.#held.trimStart();
    const tags = this.#tags.find(([open]) => start.startsWith(open));
    if (tags) {
      const [open, close] = tags;
      this.#closingTag = close;
      this.#held = start.slice(open.length);
      return this.#readThought(close);
    }
    if (this.#hasThought) this.#held = start;
    if (this.#tags.some(([open]) => open.startsWith(start))) return;
    this.#isAnswering = true;
    this.end();
  }

  #readThought(closingTag: string): void {
    const held = this.#held;
    const closeAt = held.indexOf(closingTag);
    const length = closeAt === -1 ? held.length - overlap(held, closingTag) : closeAt;
    if (length > 0) this.#onDelta({ type: "reasoning", text: held.slice(0, length) });
    this.#held = held.slice(length);
    if (closeAt === -1) return;
    this.#held = this.#held.slice(closingTag.length);
    this.#closingTag = undefined;
    this.#hasThought = true;
    this.#readStart();
  }
}

/** The reply with the reasoning at the start of its text as a part of its own. */
export function splitReasoning(reply: AssistantMessage, request: Pick<ChatRequest, "outputSchema">): AssistantMessage {
  const index = reply.content.findIndex((part) => part.type === "text");
  const first = reply.content[index];
  if (first?.type !== "text" || !/(think|thought|reasoning)(ing)?[>\]]/i.test(first.text)) return reply;

  const texts = { text: "", reasoning: "" };
  const splitter = new ReasoningSplitter(request, ({ type, text }) => (texts[type] += text));
  splitter.add(first.text);
  splitter.end();
  const unopened = request.outputSchema ? thoughtBeforeJson(texts.text) : thoughtBeforeProse(first.text);
  if (unopened) {
    texts.reasoning += unopened.thought;
    texts.text = unopened.answer.trimStart();
  }
  if (texts.text === first.text) return reply;

  const parts: ContentPart[] = [];
  if (texts.reasoning.trim()) parts.push({ type: "reasoning", text: texts.reasoning.trim() });
  if (texts.text) parts.push({ ...first, text: texts.text });
  return { ...reply, content: reply.content.toSpliced(index, 1, ...parts) };
}

// Some chat templates write the opening tag themselves, so the reply has only the closing one.

interface Split {
  readonly thought: string;
  readonly answer: string;
}

/** An answer may speak of the tag, so it counts only on a line of its own, outside code, with text on both sides. */
function thoughtBeforeProse(text: string): Split | undefined {
  const tag = /^<\/think>(?=\s*$|\{)/m.exec(text);
  if (!tag) return undefined;
  const thought = text.slice(0, tag.index);
  const answer = text.slice(tag.index + tag[0].length);
  const isInCode = thought.split("```").length % 2 === 0;
  return isInCode || thought.includes("<think>") || !answer.trim() ? undefined : { thought, answer };
}

/** Where the answer is JSON, all before the last closing tag is reasoning, unless that tag is inside a JSON value. */
function thoughtBeforeJson(text: string): Split | undefined {
  const values = JSON.stringify([...findJson(text), tryParseJson(text)].filter((value) => !whyNotJson(value)));
  const ends = TAGS_BEFORE_JSON.map(([, tag]) => {
    // Those in the answer come after the one that ends the reasoning.
    const outside = text.split(tag).length - values.split(tag).length;
    return { tag, at: outside > 0 ? text.split(tag, outside).join(tag).length : -1 };
  });
  const { tag, at } = ends.reduce((last, each) => (each.at > last.at ? each : last));
  return at === -1 ? undefined : { thought: text.slice(0, at), answer: text.slice(at + tag.length) };
}
