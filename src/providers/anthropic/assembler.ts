import { APIStatusError } from "../../core/errors.ts";
import { isRecord, type JsonObject } from "../../util/json.ts";
import type { Finish } from "../../core/message.ts";
import type { Delta } from "../../core/provider.ts";
import { type Billing, toUsage, type Usage } from "../../core/usage.ts";
import { type Block, Blocks, readable } from "../blocks.ts";
import type { Assembler } from "../http/body-reader.ts";
import { declares, errorInSuccess } from "../http/status-error.ts";
import { argumentsOf, count, list, record, text } from "../../util/wire-values.ts";
import type { PausableReply } from "../paused-turns.ts";
import { argumentsObject } from "../request-rules.ts";

const FINISHES: Readonly<Record<string, Finish>> = {
  max_tokens: "length",
  length: "length",
  content_filter: "content_filter",
  model_context_window_exceeded: "length",
  refusal: "content_filter",
};

const COUNTS = ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens"];

/** Builds a reply from the events of the Messages API, or from one whole message. */
export class MessagesAssembler implements Assembler {
  isFinished = false;
  isClosed = false;
  readonly #blocks: Blocks;
  readonly #onDelta: (delta: Delta) => void;
  /** Calls whose input was given at the block's start. It stands only if no fragments follow. */
  readonly #given = new Map<Block, string>();
  readonly #source: string;
  #billing: Billing = {};
  #isPaused = false;
  #counts = [0, 0, 0, 0];
  #usage: Usage | undefined;
  #finish: Finish = "stop";

  constructor(source: string, onDelta: (delta: Delta) => void) {
    this.#blocks = new Blocks(source, onDelta);
    this.#source = source;
    this.#onDelta = onDelta;
  }

  add(event: Record<string, unknown>, name?: string): void {
    if (event.type === "error" || declares(event.error)) throw errorInSuccess(event);
    switch (text(event.type ?? name)) {
      case "message_start":
        return this.#addMessage(record(event.message));
      case "message":
        this.isFinished = true;
        return this.#addMessage(event);
      case "content_block_start":
        return this.#start(event.index, record(event.content_block));
      case "content_block_delta":
        return this.#addDelta(event.index, record(event.delta));
      case "message_delta":
        this.#addUsage(event.usage);
        return this.#stop(record(event.delta).stop_reason);
      case "message_stop":
        this.isClosed = true;
    }
  }

  reply(): PausableReply {
    for (const [block, json] of this.#given) if (!block.fragments.join("").trim()) block.fragments = [json];
    const reply = this.#blocks.reply(this.#finish, this.#usage);
    return this.#isPaused && !reply.toolCalls?.length ? { ...reply, isPaused: true } : reply;
  }

  #addMessage(message: Record<string, unknown>): void {
    list(message.content).forEach((block, index) => this.#start(index, record(block)));
    this.#addUsage(message.usage);
    if (list(message.content).length > 0 || this.isFinished) this.#stop(message.stop_reason);
  }

  #start(index: unknown, start: Record<string, unknown>): void {
    const blocks = this.#blocks;
    if (start.type === "text") {
      blocks.append(blocks.open(index, "text"), text(start.text));
      for (const citation of list(start.citations)) this.#cite(citation);
    } else if (start.type === "thinking") {
      const block = blocks.open(index, "reasoning");
      blocks.append(block, text(start.thinking));
      if (text(start.signature)) block.data = { signature: text(start.signature) };
    } else if (start.type === "redacted_thinking")
      blocks.open(index, "reasoning").data = { redacted: text(start.data) };
    else if (start.type === "tool_use") {
      const same = blocks.at(index);
      const isRepeat = same?.type === "call" && same.id === start.id && same.fragments.length === 0;
      const block = Object.assign(isRepeat ? same : blocks.open(index, "call"), {
        id: text(start.id),
        name: text(start.name),
      });
      const json = argumentsOf(start.input);
      if (json && json !== "{}") this.#given.set(block, json);
    } else blocks.open(index, "foreign").toPart = foreignPart(start, this.#source);
  }

  #cite(citation: unknown): void {
    const { url, source, title, document_title: documentTitle } = record(citation);
    this.#blocks.cite({ url: url ?? source, title: title ?? documentTitle });
  }

  #addDelta(index: unknown, delta: Record<string, unknown>): void {
    const blocks = this.#blocks;
    const open = blocks.at(index);
    if (open?.type === "foreign") blocks.append(open, text(delta.partial_json));
    else if (delta.type === "citations_delta") this.#cite(delta.citation);
    else if (delta.type === "text_delta") blocks.append(blocks.find(index, "text"), text(delta.text));
    else if (delta.type === "thinking_delta") blocks.append(blocks.find(index, "reasoning"), text(delta.thinking));
    else if (delta.type === "input_json_delta" && delta.partial_json) {
      blocks.append(blocks.find(index, "call"), argumentsOf(delta.partial_json));
    } else if (delta.type === "signature_delta" && text(delta.signature)) {
      const block = blocks.find(index, "reasoning");
      block.data = { signature: text(block.data?.signature) + text(delta.signature) };
    }
  }

  #stop(reason: unknown): void {
    if (!text(reason)) return;
    if (reason === "schema_enforcement_failed") throw discardedReply();
    this.isFinished = true;
    this.#isPaused = reason === "pause_turn";
    this.#finish = FINISHES[text(reason)] ?? "stop";
  }

  /** Counts are totals so far. The API's `input_tokens` leaves out cache reads and writes; ours includes them. */
  #addUsage(usage: unknown): void {
    if (!isRecord(usage)) return;
    this.#counts = COUNTS.map((field, i) => count(usage[field], this.#counts[i]) ?? 0);
    const [fresh = 0, written = 0, read = 0, outputTokens] = this.#counts;
    this.#billing = anthropicBilling(usage, this.#billing);
    this.#usage = toUsage({
      billing: this.#billing,
      inputTokens: fresh + written + read,
      cachedTokens: read,
      cacheWriteTokens: written,
      outputTokens,
    });
    this.#onDelta({ type: "usage", usage: this.#usage });
  }
}

/** Reads the API's `usage`, in which a later event may leave out what an earlier one has said. */
export function anthropicBilling(usage: Record<string, unknown>, before: Billing = {}): Billing {
  return {
    serviceTier: text(usage.service_tier) || before.serviceTier,
    longCacheWriteTokens: count(record(usage.cache_creation).ephemeral_1h_input_tokens, before.longCacheWriteTokens),
    webSearches: count(record(usage.server_tool_use).web_search_requests, before.webSearches),
  };
}

/** For a block of a tool that the server runs. A block of any other unknown type gives no part. */
function foreignPart(start: Record<string, unknown>, source: string): Block["toPart"] {
  // It was parsed from JSON.
  const wire = start as JsonObject;
  if (text(start.type).endsWith("_tool_use")) {
    return ({ fragments }) => {
      const input = argumentsObject(fragments.join("") || JSON.stringify(start.input ?? {})) as JsonObject;
      const providerData = { source, value: { ...wire, input } };
      return { type: "provider_call", id: text(start.id), name: text(start.name), input, providerData };
    };
  }
  if (!text(start.type).endsWith("_tool_result")) return undefined;
  const isError = start.is_error === true || text(record(start.content).type).endsWith("_error");
  const providerData = { source, value: wire };
  return () => ({
    type: "provider_result",
    id: text(start.tool_use_id),
    output: readable(start.content),
    isError,
    providerData,
  });
}

/** The API says that such a reply's calls must not run. This code has the model asked again. */
export function discardedReply(): Error {
  return new APIStatusError(200, "The model's reply did not fit its schema, and was discarded.", {
    code: "malformed_reply",
  });
}
