import { isRecord } from "../../util/json.ts";
import type { Finish, Reply } from "../../core/message.ts";
import type { Delta } from "../../core/provider.ts";
import { toUsage, type Usage } from "../../core/usage.ts";
import { Blocks } from "../blocks.ts";
import type { Assembler } from "../http/body-reader.ts";
import { declares, errorInSuccess } from "../http/status-error.ts";
import { argumentsOf, count, list, record, text } from "../../util/wire-values.ts";

/** Builds a reply from the events of the Responses API, or from one whole response. */
export class ResponsesAssembler implements Assembler {
  isFinished = false;
  isClosed = false;
  readonly #blocks: Blocks;
  readonly #onDelta: (delta: Delta) => void;
  #hasItems = false;
  #finish: Finish = "stop";
  #usage: Usage | undefined;

  constructor(source: string, onDelta: (delta: Delta) => void) {
    this.#blocks = new Blocks(source, onDelta);
    this.#onDelta = onDelta;
  }

  add(event: Record<string, unknown>, name?: string): void {
    const blocks = this.#blocks;
    const key = event.output_index ?? event.item_id ?? record(event.item).id;
    if (event.object === "response") return this.#end(event);
    if (event.type === "error" || declares(event.error)) throw errorInSuccess(event);
    switch (text(event.type ?? name)) {
      case "response.output_item.added":
        return this.#addItem(key, record(event.item), false);
      case "response.output_item.done":
        return this.#addItem(key, record(event.item), true);
      case "response.refusal.delta":
        this.#finish = "content_filter";
        return blocks.append(blocks.find(key, "text"), text(event.delta));
      case "response.output_text.delta":
        this.#hasItems = true;
        return blocks.append(blocks.find(key, "text"), text(event.delta));
      case "response.reasoning_summary_part.added":
        return event.summary_index ? blocks.append(blocks.find(key, "reasoning"), "\n\n") : undefined;
      case "response.reasoning_summary_text.delta":
      case "response.reasoning_text.delta":
        return blocks.append(blocks.find(key, "reasoning"), text(event.delta));
      case "response.function_call_arguments.delta":
        return blocks.append(blocks.find(key, "call"), text(event.delta));
      case "response.function_call_arguments.done":
        return blocks.fill(blocks.find(key, "call"), argumentsOf(event.arguments));
      case "response.failed":
        return this.#end({ ...record(event.response), status: "failed" });
      case "response.incomplete":
        return this.#end({ ...record(event.response), status: "incomplete" });
      case "response.completed":
      case "response.done":
        return this.#end(record(event.response));
    }
  }

  reply(): Reply {
    return this.#blocks.reply(this.#finish, this.#usage);
  }

  #addItem(key: unknown, item: Record<string, unknown>, isDone: boolean): void {
    const blocks = this.#blocks;
    const type = ({ message: "text", reasoning: "reasoning", function_call: "call" } as const)[text(item.type)];
    if (!type) return;
    this.#hasItems = true;
    const block = isDone ? blocks.find(key, type) : blocks.open(key, type);
    block.id ||= text(item.call_id);
    block.name ||= text(item.name);
    if (!isDone) return;
    const parts = list(list(item.summary).length ? item.summary : item.content).map(record);
    if (parts.some((part) => part.type === "refusal")) this.#finish = "content_filter";
    const whole = parts.map((part) => text(part.text ?? part.refusal)).join(type === "reasoning" ? "\n\n" : "");
    blocks.fill(block, type === "call" ? argumentsOf(item.arguments) : whole);
    if (text(item.encrypted_content)) block.data = { id: text(item.id), encrypted: text(item.encrypted_content) };
    if (text(item.phase)) block.data = { phase: text(item.phase) };
  }

  #end(response: Record<string, unknown>): void {
    const { usage, status, error } = response;
    if (isRecord(usage)) {
      const details = record(usage.input_tokens_details);
      this.#usage = toUsage({
        inputTokens: count(usage.input_tokens),
        outputTokens: count(usage.output_tokens),
        cachedTokens: count(details.cached_tokens),
        cacheWriteTokens: count(details.cache_write_tokens),
      });
      this.#onDelta({ type: "usage", usage: this.#usage });
    }
    if (declares(error)) throw errorInSuccess(error);
    if (status === "failed" || status === "cancelled")
      throw errorInSuccess({ code: 500, message: `The response ${status}.` });
    if (!this.#hasItems) list(response.output).forEach((item, index) => this.#addItem(index, record(item), true));
    if (status === "incomplete") {
      this.#finish = record(response.incomplete_details).reason === "content_filter" ? "content_filter" : "length";
    }
    this.isFinished = this.isClosed = true;
  }
}
