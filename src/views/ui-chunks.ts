/** Writes updates as the chunks of the AI SDK's UI message stream. */
import { takesText } from "../core/outcome.ts";
import type { Json } from "../util/json.ts";
import type { ShownCall, EndUpdate, OpenWait, Update } from "./update.ts";

export type Chunk = { readonly type: string } & Record<string, unknown>;

/** The name of the tool part that shows a question. The client answers it with `addToolOutput`. */
export const QUESTION = "question";

/** What a message that is being continued has already. */
export interface Shown {
  readonly calls: Set<string>;
  /** The tokens of the approvals that it asks for. */
  readonly approvals: Set<string>;
  /** Those of them that the client has answered itself. */
  readonly answered: Set<string>;
}

export class ChunkWriter {
  readonly #shown: Shown;
  /** The calls in the step that is open. The client changes a call's input only there. */
  readonly #inStep = new Set<string>();
  /** By token, the parts that ask the client to run a tool. */
  readonly #clientParts = new Map<string, string>();
  #open: { readonly type: "text" | "reasoning"; readonly id: string } | undefined;
  #parts = 0;
  #isInStep = false;
  /** The last step has an answered wait, which would make a client with `sendAutomaticallyWhen` send it again. */
  #endsOnAnswer = false;

  /** The tokens of the answers that the server has seen, which tells `hasNewAnswers` not to send them again. */
  readonly #seenAnswers: Set<string>;

  constructor(
    shown: Shown = { calls: new Set(), approvals: new Set(), answered: new Set() },
    seenAnswers: Iterable<string> = [],
  ) {
    this.#shown = shown;
    this.#seenAnswers = new Set(seenAnswers);
  }

  /** Closes the text and the step that are open, for a stream that has an ending of its own. */
  close(): Chunk[] {
    return [...this.closeText(), ...(this.#isInStep ? [{ type: "finish-step" }] : [])];
  }

  write(update: Update): Chunk[] {
    if (update.type === "text" || update.type === "reasoning") return this.#text(update.type, update.text);
    if (update.type === "retract") {
      this.#open = undefined;
      return [{ type: "reset-step" }];
    }
    // Progress may come in the middle of a text, which goes on after it.
    if (update.type === "progress") return [{ type: "data-progress", data: { name: update.name, data: update.data } }];
    return [...this.closeText(), ...this.#other(update)];
  }

  #other(update: Update): Chunk[] {
    switch (update.type) {
      case "turn":
        return this.#newStep();
      case "source": {
        const { id: sourceId, title, url } = update;
        if (url !== undefined) return [{ type: "source-url", sourceId, url, title }];
        return [{ type: "source-document", sourceId, mediaType: "text/plain", title: title ?? sourceId }];
      }
      case "call":
        return this.#call(update.call);
      case "result":
        return this.#result(update);
      case "waits":
        return this.#waits(update.waits);
      case "wait_end":
        return this.#endWait(update);
      case "end":
        return this.#end(update, update.seq);
      default:
        return [];
    }
  }

  #text(type: "text" | "reasoning", delta: string): Chunk[] {
    const chunks = this.#open?.type === type ? [] : this.closeText();
    if (!this.#open) {
      this.#open = { type, id: `part-${++this.#parts}` };
      chunks.push({ type: `${type}-start`, id: this.#open.id });
    }
    chunks.push({ type: `${type}-delta`, id: this.#open.id, delta });
    return chunks;
  }

  closeText(): Chunk[] {
    const open = this.#open;
    this.#open = undefined;
    return open ? [{ type: `${open.type}-end`, id: open.id }] : [];
  }

  #newStep(): Chunk[] {
    const finish = this.#isInStep ? [{ type: "finish-step" }] : [];
    this.#isInStep = true;
    this.#endsOnAnswer = false;
    this.#inStep.clear();
    return [...finish, { type: "start-step" }];
  }

  /** `providerExecuted` tells the client that the call is not its own to run. */
  #call({ id: toolCallId, name: toolName, input }: ShownCall): Chunk[] {
    this.#shown.calls.add(toolCallId);
    this.#inStep.add(toolCallId);
    return [{ type: "tool-input-available", toolCallId, toolName, input, providerExecuted: true }];
  }

  #result({ call, status, output }: { call: ShownCall; status: string; output: Json }): Chunk[] {
    const toolCallId = call.id;
    // The call is in an earlier message, which this stream cannot change.
    if (!this.#shown.calls.has(toolCallId)) return [];
    if (status === "denied") return [{ type: "tool-output-denied", toolCallId }];
    if (status === "ok") return [{ type: "tool-output-available", toolCallId, output }];
    return [{ type: "tool-output-error", toolCallId, errorText: output }];
  }

  /**
   * The client sends its answers once every call of the last step has one. A sub-agent's wait gets a step of its own,
   * as the call around it stays open.
   */
  #waits(waits: readonly OpenWait[]): Chunk[] {
    const needsPart = ({ wait, call, clientCall }: OpenWait): boolean =>
      wait.kind === "question" ||
      (call !== undefined && !this.#shown.calls.has(call.id)) ||
      (clientCall !== undefined && !this.#inStep.has(clientCall.id));
    const own = waits.filter((each) => !needsPart(each)).flatMap((each) => this.#wait(each));
    const nested = waits.filter(needsPart);
    this.#endsOnAnswer &&= !waits.some(({ call, clientCall }) => call ?? clientCall);
    return nested.length > 0 ? [...own, ...this.#newStep(), ...nested.flatMap((each) => this.#wait(each))] : own;
  }

  #wait({ token, wait, call, clientCall }: OpenWait): Chunk[] {
    if (clientCall) {
      // The call's own part becomes the client's to run. The token comes back with the part, and says what it answers.
      const toolCallId = this.#inStep.has(clientCall.id) ? clientCall.id : token;
      this.#shown.calls.add(token);
      this.#clientParts.set(token, toolCallId);
      const fields = { toolCallId, toolName: clientCall.name, input: clientCall.input, providerExecuted: false };
      return [{ type: "tool-input-available", ...fields, providerMetadata: { agentlite: { wait: token } } }];
    }
    if (wait.kind === "question") {
      this.#shown.calls.add(token);
      const input = { question: wait.question, options: wait.options, deadline: wait.deadline };
      return [{ type: "tool-input-available", toolCallId: token, toolName: QUESTION, input }];
    }
    if (!call) return [{ type: "data-wait", id: token, data: { ...wait, isOver: false } }];
    const canShow = !this.#shown.calls.has(call.id) || this.#inStep.has(call.id);
    const input = canShow ? this.#call(call) : [];
    this.#shown.approvals.add(token);
    return [...input, { type: "tool-approval-request", approvalId: token, toolCallId: call.id }];
  }

  #endWait({ token, wait, call, decision }: Extract<Update, { type: "wait_end" }>): Chunk[] {
    const { calls, approvals, answered } = this.#shown;
    if (!call && !takesText(wait)) return [{ type: "data-wait", id: token, data: { ...wait, isOver: true } }];
    if (!calls.has(token) && !approvals.has(token)) return [];
    this.#endsOnAnswer = true;
    this.#seenAnswers.add(token);
    // The result of the call itself follows, and fills its own part.
    if (wait.kind === "client" && this.#clientParts.get(token) !== token) return [];
    if (!call) return [{ type: "tool-output-available", toolCallId: token, output: decision ?? null }];
    if (answered.has(token)) return [];
    const { approved = false, reason, arguments: edited } = typeof decision === "object" ? decision : {};
    const input = edited && this.#inStep.has(call.id) ? this.#call(call) : [];
    return [...input, { type: "tool-approval-response", approvalId: token, approved, reason }];
  }

  /** The client sends the metadata back, which says where a continued message is to go on. */
  #end({ runId, status, reason, problem, waits }: EndUpdate, seq: number): Chunk[] {
    const stillAsks = waits.some(({ token }) => this.#shown.approvals.has(token) || this.#shown.calls.has(token));
    const chunks = this.#endsOnAnswer && !stillAsks ? this.#newStep() : [];
    if (this.#isInStep) chunks.push({ type: "finish-step" });
    this.#isInStep = false;
    const answered = this.#seenAnswers.size > 0 ? [...this.#seenAnswers] : undefined;
    chunks.push({ type: "message-metadata", messageMetadata: { runId, seq, status, reason, problem, answered } });
    if (reason === "cancelled") return [...chunks, { type: "abort" }];
    if (problem !== undefined) return [...chunks, { type: "error", errorText: problem }];
    return [...chunks, { type: "finish", finishReason: status === "paused" ? "tool-calls" : "stop" }];
  }
}
