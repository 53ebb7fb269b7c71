/** Writes updates as AG-UI's events, and keeps the messages that they make, so that a snapshot can be sent at any time. */
import type { AssistantMessage, ContentPart as AgUiPart, Message, ReasoningMessage, ToolCall } from "@ag-ui/core";
import { type ContentPart, extractText, type Json } from "../../index.ts";
import { isMedia } from "../../core/internal.ts";
import { list, record } from "../../util/index.ts";
import type { EndUpdate, MessageUpdate, ShownCall, Update } from "../../views/internal.ts";
import { clientIdOf, type Exchange } from "../exchanges.ts";
import { APPROVAL_SUFFIX, callIdOf } from "./ending.ts";
import type { WireEvent } from "./wire.ts";

const PART_TYPES = { image_url: "image", audio_url: "audio", file: "document" } as const;
const REASONING_SUFFIX = "/reasoning";

type Kind = "text" | "reasoning";

export class Thread {
  /** Ids come from the run and the turn, so a stored message has the id that it was streamed with. */
  readonly #messages = new Map<string, Message>();
  readonly #calls = new Map<string, ToolCall>();
  readonly #approved = new Set<string>();
  #runId = "";
  /** How many turns each run has had. */
  readonly #turns = new Map<string, number>();
  #open: { readonly kind: Kind; readonly messageId: string } | undefined;

  /** Adds what happened before the stream, for which no events are sent. */
  load(exchanges: readonly Exchange[]): void {
    for (const { runId, message, reply } of exchanges) {
      this.enter(runId);
      if (message) this.#addMessage(message);
      for (const update of reply) this.write(update);
    }
  }

  /** Says which run the next updates belong to. */
  enter(runId: string): void {
    this.#runId = runId;
  }

  /** The events that replace the client's messages, which have these ids, with the server's. */
  begin(clientIds: readonly string[]): WireEvent[] {
    this.#open = undefined;
    const known = clientIds.filter((id) => this.#messages.has(id));
    const ours = [...this.#messages.keys()];
    // The client keeps its own order and appends what it lacks, so one that lacks an earlier message starts over.
    const isInOrder = known.every((id, index) => id === ours[index]);
    const events: WireEvent[] = isInOrder ? [] : [{ type: "MESSAGES_SNAPSHOT", messages: [] }];
    const replayed = clientIds.find((id) => id.startsWith(this.#runId) && id.endsWith(REASONING_SUFFIX));
    if (replayed !== undefined && !this.#messages.has(replayed)) this.#emptyReasoning(replayed);
    return [...events, this.#snapshot()];
  }

  /** An `end` only closes what is open. The run's last event is not one of the thread's. */
  write(update: Update): WireEvent[] {
    if (update.type === "text" || update.type === "reasoning") return this.#text(update.type, update.text);
    // Progress may come in the middle of a text, which goes on after it.
    if (update.type === "progress") return [{ type: "CUSTOM", name: update.name, value: update.data }];
    return [...this.#closeText(), ...this.#other(update)];
  }

  /** A client runs each call of its own tools that has no result. So one that is not approved yet goes by another name. */
  holdBack({ runId, waits }: EndUpdate, runsOnClient: (toolName: string) => boolean): WireEvent[] {
    const held = waits.flatMap(({ call }) =>
      call && runsOnClient(call.name) ? (this.#calls.get(callIdOf(runId, call)) ?? []) : [],
    );
    for (const call of held) {
      call.id += APPROVAL_SUFFIX;
      call.function = { ...call.function, name: `approve_${call.function.name}` };
    }
    return held.length > 0 ? [this.#snapshot()] : [];
  }

  get #turnId(): string {
    return `${this.#runId}/turn-${this.#turns.get(this.#runId) ?? 0}`;
  }

  #other(update: Update): WireEvent[] {
    switch (update.type) {
      case "message":
        this.#addMessage(update);
        return [this.#snapshot()];
      case "turn":
        this.#turns.set(this.#runId, (this.#turns.get(this.#runId) ?? 0) + 1);
        return [];
      case "retract":
        this.#messages.delete(this.#turnId);
        if (this.#messages.has(this.#turnId + REASONING_SUFFIX)) this.#emptyReasoning(this.#turnId + REASONING_SUFFIX);
        return [this.#snapshot()];
      case "source":
        return this.#cite(update);
      case "call":
        return this.#call(update.call);
      case "result":
        return this.#result(update);
      case "waits":
        return update.waits.flatMap(({ call, clientCall }) =>
          call ? this.#call(call) : clientCall ? this.#clientCall(clientCall) : [],
        );
      case "wait_end": {
        if (update.call) this.#approved.add(callIdOf(this.#runId, update.call));
        const edited = typeof update.decision === "object" ? update.decision.arguments : undefined;
        return update.call && edited ? this.#call({ ...update.call, input: edited }) : [];
      }
      default:
        return [];
    }
  }

  #addMessage({ id: runId, role, content }: MessageUpdate): void {
    const id = clientIdOf(runId);
    const hasMedia = role === "user" && content.some(isMedia);
    if (hasMedia) this.#messages.set(id, { id, role, content: content.flatMap(toAgUiPart) });
    else this.#messages.set(id, { id, role, content: extractText({ content }) });
  }

  /** AG-UI has no part for a source, so it is an event of our own, and stays in the metadata of its message. */
  #cite({ id, title, url }: Extract<Update, { type: "source" }>): WireEvent[] {
    const reply = this.#reply();
    const sources = [...list(record(record(reply.metadata).agentlite).sources), { id, title, url }];
    reply.metadata = { agentlite: { sources } };
    return [{ type: "CUSTOM", name: "source", value: { messageId: reply.id, id, title, url } }, this.#snapshot()];
  }

  #text(kind: Kind, delta: string): WireEvent[] {
    const message = kind === "text" ? this.#reply() : this.#reasoning();
    const messageId = message.id;
    message.content = (message.content ?? "") + delta;
    const events = this.#open?.kind === kind ? [] : [...this.#closeText(), ...openingOf(kind, messageId)];
    this.#open = { kind, messageId };
    return [
      ...events,
      { type: kind === "text" ? "TEXT_MESSAGE_CONTENT" : "REASONING_MESSAGE_CONTENT", messageId, delta },
    ];
  }

  #closeText(): WireEvent[] {
    if (!this.#open) return [];
    const { kind, messageId } = this.#open;
    this.#open = undefined;
    if (kind === "text") return [{ type: "TEXT_MESSAGE_END", messageId }];
    return [
      { type: "REASONING_MESSAGE_END", messageId },
      { type: "REASONING_END", messageId },
    ];
  }

  /** A call that is shown already gets the arguments that a hook or a person has given it since. */
  #call(call: ShownCall): WireEvent[] {
    const toolCallId = callIdOf(this.#runId, call);
    const json = JSON.stringify(call.input);
    const shown = this.#calls.get(toolCallId);
    if (shown?.function.arguments === json) return [];
    if (shown) {
      shown.function.arguments = json;
      return [this.#snapshot()];
    }
    const added: ToolCall = { id: toolCallId, type: "function", function: { name: call.name, arguments: json } };
    const reply = this.#reply();
    reply.toolCalls = [...(reply.toolCalls ?? []), added];
    this.#calls.set(toolCallId, added);
    return [
      { type: "TOOL_CALL_START", toolCallId, toolCallName: call.name, parentMessageId: reply.id },
      { type: "TOOL_CALL_ARGS", toolCallId, delta: json },
      { type: "TOOL_CALL_END", toolCallId },
    ];
  }

  /** A client runs only the calls of messages that are new to it, so an approved call moves to one of its own. */
  #clientCall(call: ShownCall): WireEvent[] {
    const id = callIdOf(this.#runId, call);
    const shown = this.#calls.get(id);
    if (!shown || !this.#approved.has(id)) return this.#call(call);
    for (const message of this.#messages.values()) {
      if (message.role === "assistant") message.toolCalls &&= message.toolCalls.filter((each) => each !== shown);
    }
    this.#messages.set(`${id}/approved`, { id: `${id}/approved`, role: "assistant", toolCalls: [shown] });
    return [this.#snapshot()];
  }

  #result({ call, status, output }: Extract<Update, { type: "result" }>): WireEvent[] {
    const toolCallId = callIdOf(this.#runId, call);
    const id = `${toolCallId}/result`;
    const content = textOf(status === "denied" ? (output ?? "The call was denied.") : output);
    const result = { role: "tool", toolCallId, content, metadata: { agentlite: { status } } } as const;
    this.#messages.set(id, { id, ...result });
    return [{ type: "TOOL_CALL_RESULT", messageId: id, ...result }];
  }

  #reply(): AssistantMessage {
    const found = this.#messages.get(this.#turnId);
    const message: AssistantMessage = found?.role === "assistant" ? found : { id: this.#turnId, role: "assistant" };
    this.#messages.set(message.id, message);
    return message;
  }

  #reasoning(): ReasoningMessage {
    const id = this.#turnId + REASONING_SUFFIX;
    const found = this.#messages.get(id);
    return found?.role === "reasoning" ? found : this.#emptyReasoning(id);
  }

  /** The client keeps its reasoning if a snapshot has none, so reasoning is taken back by emptying it. */
  #emptyReasoning(id: string): ReasoningMessage {
    const message: ReasoningMessage = { id, role: "reasoning", content: "" };
    this.#messages.set(id, message);
    return message;
  }

  /** The copies keep later text out of an event that has not been sent yet. */
  #snapshot(): WireEvent {
    return { type: "MESSAGES_SNAPSHOT", messages: Array.from(this.#messages.values(), (message) => ({ ...message })) };
  }
}

function openingOf(kind: Kind, messageId: string): WireEvent[] {
  if (kind === "text") return [{ type: "TEXT_MESSAGE_START", messageId, role: "assistant" }];
  return [
    { type: "REASONING_START", messageId },
    { type: "REASONING_MESSAGE_START", messageId, role: "reasoning" },
  ];
}

function textOf(output: Json): string {
  return typeof output === "string" ? output : JSON.stringify(output);
}

function toAgUiPart(part: ContentPart): AgUiPart[] {
  if (!isMedia(part)) return part.type === "text" ? [{ type: "text", text: part.text }] : [];
  const { url, filename } = part;
  const [head, mimeType] = /^data:([^,]+);base64,/.exec(url) ?? [];
  const source =
    head && mimeType
      ? ({ type: "data", value: url.slice(head.length), mimeType } as const)
      : ({ type: "url", value: url } as const);
  return [{ type: PART_TYPES[part.type], source, ...(filename !== undefined && { metadata: { filename } }) }];
}
