import { isRecord, type Json } from "../../util/json.ts";
import type { ContentPart, Finish, Reply, SourcePart } from "../../core/message.ts";
import type { ChatRequest, Delta } from "../../core/provider.ts";
import { type Billing, toUsage, type Usage } from "../../core/usage.ts";
import { sourceOf } from "../blocks.ts";
import type { Assembler } from "../http/body-reader.ts";
import { declares, errorInSuccess } from "../http/status-error.ts";
import { count, list, record, text } from "../../util/wire-values.ts";
import { ChatCalls } from "./chat-calls.ts";

export const REASONING_FIELDS = ["reasoning_content", "reasoning", "reasoning_text", "thinking"];

/** Builds a reply from Chat Completions chunks, or from one whole completion. */
export class ChatAssembler implements Assembler {
  isFinished = false;
  isClosed = false;
  readonly #source: string;
  readonly #onDelta: (delta: Delta) => void;
  readonly #calls: ChatCalls;
  #text = "";
  #reasoning = "";
  /** The field that reasoning came in, which is the one that it goes back in. */
  #reasoningField: string | undefined;
  readonly #details: Record<string, unknown>[] = [];
  #hasEmptyReasoning = false;
  #hasCalls = false;
  #finish: Finish = "stop";
  #usage: Usage | undefined;
  #billing: Billing | undefined;
  readonly #sources: SourcePart[] = [];

  constructor(source: string, request: ChatRequest) {
    this.#source = source;
    this.#onDelta = request.onDelta;
    this.#calls = new ChatCalls(request);
  }

  add(chunk: Record<string, unknown>): void {
    const choice = record(list(chunk.choices)[0]);
    const usage = chunk.usage ?? choice.usage ?? record(chunk.x_groq).usage;
    if (chunk.service_tier) this.#billing = { serviceTier: text(chunk.service_tier) };
    if (isRecord(usage)) this.#addUsage(usage);
    if (declares(chunk.error) || chunk.object === "error" || chunk.type === "error") throw errorInSuccess(chunk);
    if (declares(choice.error)) throw errorInSuccess(choice);
    if (!chunk.choices && isBareError(chunk)) throw errorInSuccess(chunk);
    if (Number(choice.index) > 0) return;

    if (isRecord(choice.delta)) this.#addDelta(choice.delta, false);
    // A stream may end with the whole message once more.
    if (isRecord(choice.message)) {
      const { tool_calls, function_call, ...said } = choice.message;
      this.#addDelta(
        { ...(this.#text || this.#hasCalls ? {} : said), ...(this.#hasCalls ? {} : { tool_calls, function_call }) },
        true,
      );
      this.isFinished ||= !choice.delta && chunk.object !== "chat.completion.chunk";
    }
    if (choice.finish_reason) this.#addFinish(text(choice.finish_reason).trim());
  }

  reply(): Reply {
    const wasCut = this.#finish !== "stop";
    const toolCalls = this.#calls.finish(this.#source, wasCut);
    const content: ContentPart[] = [];
    // DeepSeek wants the field back with a call, even when it was empty.
    if (toolCalls.length > 0 && this.#hasEmptyReasoning) this.#reasoningField ??= "reasoning_content";
    if (this.#reasoning || this.#reasoningField || this.#details.length > 0) {
      // The details were parsed from JSON.
      const value = {
        field: this.#reasoningField,
        details: this.#details.length ? (this.#details as Json) : undefined,
      };
      content.push({ type: "reasoning", text: this.#reasoning, providerData: { source: this.#source, value } });
    }
    if (this.#text) content.push({ type: "text", text: this.#text });
    content.push(...this.#sources);
    const finish = wasCut || toolCalls.length === 0 ? this.#finish : "tool_calls";
    return { content, toolCalls, finish, usage: this.#usage };
  }

  #addDelta(delta: Record<string, unknown>, isWhole: boolean): void {
    const { content, tool_calls: calls, function_call: legacyCall, reasoning_details: details, refusal } = delta;
    // Servers that fill two of these fields put the same text in both.
    const field = reasoningFieldOf(delta);
    if (field) {
      this.#reasoningField ??= field;
      this.#addReasoning(text(delta[field]));
    }
    if (delta.reasoning_content === "") this.#hasEmptyReasoning = true;
    if (details) for (const detail of list(details)) this.#addDetail(record(detail), field === undefined);
    if (typeof content === "string") this.#addText(content);
    else if (content) for (const part of [content].flat()) this.#addPart(part);
    for (const annotation of delta.annotations ? list(delta.annotations) : []) {
      const source = sourceOf(record(record(annotation).url_citation));
      if (source && !this.#sources.some(({ id }) => id === source.id)) this.#sources.push(source);
    }
    if (text(refusal)) {
      this.#addText(text(refusal));
      this.#finish = "content_filter";
    }
    if (calls || legacyCall) {
      const fragments = Array.isArray(calls) ? list(calls) : [calls ?? legacyCall].flat();
      for (const call of fragments) this.#calls.add(record(call), isWhole);
      this.#hasCalls ||= fragments.length > 0;
    }
  }

  #addPart(value: unknown): void {
    const part = record(value);
    if (part.type !== "thinking" && part.type !== "reasoning") return this.#addText(text(part.text ?? value));
    for (const each of [part.thinking ?? part.text].flat()) this.#addReasoning(text(record(each).text ?? each));
  }

  #addText(piece: string): void {
    if (!piece) return;
    this.#text += piece;
    this.#onDelta({ type: "text", text: piece });
  }

  #addReasoning(piece: string): void {
    if (!piece) return;
    this.#reasoning += piece;
    this.#onDelta({ type: "reasoning", text: piece });
  }

  /** OpenRouter streams one block as many details, with the signature last, and wants the whole block back. */
  #addDetail(detail: Record<string, unknown>, isOnlySource: boolean): void {
    const key = detail.type === "reasoning.summary" ? "summary" : "text";
    if (isOnlySource) this.#addReasoning(text(detail[key]));
    const last = this.#details.at(-1);
    const continues =
      last && last.type === detail.type && last.index === detail.index && !last.signature && !detail.data;
    if (!continues) return void this.#details.push({ ...detail });
    const joined = text(last[key]) + text(detail[key]);
    for (const [name, value] of Object.entries(detail)) if (value) last[name] = value;
    last[key] = joined;
  }

  #addFinish(reason: string): void {
    if (/^(null|none|)$/i.test(reason)) return;
    if (/error|abort|cancel|timeout|malformed|insufficient_system_resource/i.test(reason)) {
      throw errorInSuccess({ code: 500, message: `It gave up on the reply, with the finish reason "${reason}".` });
    }
    this.isFinished = true;
    if (/length|max_?(output_)?tokens|context_window|token_limit/i.test(reason)) this.#finish = "length";
    else if (/filter|safety|recitation|prohibited|blocklist|refusal|guardrail|spii|sensitive/i.test(reason)) {
      this.#finish = "content_filter";
    }
  }

  /** Counts are totals so far, so each replaces the last. One that a later chunk leaves out or zeroes stands. */
  #addUsage(usage: Record<string, unknown>): void {
    const details = record(usage.prompt_tokens_details ?? usage.input_tokens_details);
    const last = this.#usage;
    const input = count(usage.prompt_tokens, usage.input_tokens, usage.promptTokens, usage.inputTokens);
    const output = count(usage.completion_tokens, usage.output_tokens, usage.completionTokens, usage.outputTokens);
    // Gemini and xAI count thinking only in the total, and bill it as output.
    const beyondInput = input && (count(usage.total_tokens) ?? 0) - input;
    this.#usage = toUsage({
      billing: this.#billing,
      inputTokens: input ?? last?.inputTokens,
      outputTokens: count(Math.max(output ?? 0, beyondInput ?? 0), last?.outputTokens),
      cacheWriteTokens: count(details.cache_write_tokens, usage.cache_creation_input_tokens, last?.cacheWriteTokens),
      cachedTokens: count(
        details.cached_tokens,
        usage.prompt_cache_hit_tokens,
        usage.cached_tokens,
        usage.num_cached_tokens,
        usage.cache_read_input_tokens,
        last?.cachedTokens,
      ),
    });
    this.#onDelta({ type: "usage", usage: this.#usage });
  }
}

function reasoningFieldOf(delta: Record<string, unknown>): string | undefined {
  for (const field of REASONING_FIELDS) if (text(delta[field])) return field;
  return undefined;
}

/** An error without the `error` around it. */
function isBareError({ code, type, message, detail }: Record<string, unknown>): boolean {
  return Boolean(detail) || (typeof message === "string" && (Number(code) >= 400 || /error/i.test(text(type))));
}
