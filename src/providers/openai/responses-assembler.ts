import { ConfigError } from "../../core/errors.ts";
import { isRecord, jsonOrText } from "../../util/json.ts";
import type { Finish, Reply } from "../../core/message.ts";
import type { Delta } from "../../core/provider.ts";
import { toUsage, type Usage } from "../../core/usage.ts";
import { Blocks, readable } from "../blocks.ts";
import type { Assembler } from "../http/body-reader.ts";
import { declares, errorInSuccess } from "../http/status-error.ts";
import { argumentsOf, count, list, record, text } from "../../util/wire-values.ts";

/** Builds a reply from the events of the Responses API, or from one whole response. */
export class ResponsesAssembler implements Assembler {
  isFinished = false;
  isClosed = false;
  readonly #blocks: Blocks;
  readonly #onDelta: (delta: Delta) => void;
  readonly #searches = { webSearches: 0, fileSearches: 0 };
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
    if (!type) return isDone ? this.#addForeign(item) : undefined;
    this.#hasItems = true;
    const block = isDone ? blocks.find(key, type) : blocks.open(key, type);
    block.id ||= text(item.call_id);
    block.name ||= text(item.name);
    if (!isDone) return;
    const parts = list(list(item.summary).length ? item.summary : item.content).map(record);
    if (parts.some((part) => part.type === "refusal")) this.#finish = "content_filter";
    for (const { url, title, filename } of parts.flatMap((part) => list(part.annotations)).map(record))
      blocks.cite({ url, title: title ?? filename });
    const whole = parts.map((part) => text(part.text ?? part.refusal)).join(type === "reasoning" ? "\n\n" : "");
    blocks.fill(block, type === "call" ? argumentsOf(item.arguments) : whole);
    if (text(item.encrypted_content)) block.data = { id: text(item.id), encrypted: text(item.encrypted_content) };
    if (text(item.phase)) block.data = { phase: text(item.phase) };
  }

  /** An item of a tool that the server has run has both the call and its result. */
  #addForeign({ type, id: itemId, ...item }: Record<string, unknown>): void {
    if (type === "mcp_approval_request") {
      const next =
        'Give the server require_approval: "never", or connect to it with connectMcp, whose tools can wait for approval.';
      throw new ConfigError(
        "invalid_option",
        `OpenAI asks to approve a call of the MCP tool "${text(item.name)}". ${next}`,
      );
    }
    if (!text(type).endsWith("_call")) return;
    this.#hasItems = true;
    const [id, name] = [text(itemId), text(item.name) || text(type).replace(/_call$/, "")];
    const { sources, ...action } = record(item.action);
    const input =
      type === "mcp_call"
        ? jsonOrText(text(item.arguments))
        : readable({ ...action, code: item.code, queries: item.queries ?? action.queries });
    const output = readable(item.error ?? item.output ?? item.outputs ?? item.results ?? item.result ?? sources);
    const isError = item.status === "failed" || Boolean(item.error);
    this.#blocks.addForeign({ type: "provider_call", id, name, input }, null);
    this.#blocks.addForeign({ type: "provider_result", id, output, isError }, null);
    // Opening a page and finding in it are not billed.
    if (type === "web_search_call" && (action.type ?? "search") === "search") this.#searches.webSearches++;
    if (type === "file_search_call") this.#searches.fileSearches++;
  }

  #end(response: Record<string, unknown>): void {
    const { usage, status, error } = response;
    if (!this.#hasItems) list(response.output).forEach((item, index) => this.#addItem(index, record(item), true));
    if (isRecord(usage)) {
      const details = record(usage.input_tokens_details);
      this.#usage = toUsage({
        billing: { serviceTier: text(response.service_tier), ...this.#searches },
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
    if (status === "incomplete") {
      this.#finish = record(response.incomplete_details).reason === "content_filter" ? "content_filter" : "length";
    }
    this.isFinished = this.isClosed = true;
  }
}
