import { ConfigError } from "../core/errors.ts";
import { sameJson } from "../util/json.ts";
import type { Message } from "../core/message.ts";
import type { Header, HistoryRef } from "../journal/entry.ts";
import type { Store } from "../runs/store.ts";
import type { Conversation } from "./conversation.ts";

/** An agent's own conversation, which one run at a time may use. */
export class OwnHistory {
  #messages: Message[] = [];
  #live: Conversation | undefined;
  #inUse = false;
  /** The run that last wrote it. */
  #runId: string | undefined;
  /** Where a store holds exactly these messages, so that the next run need not copy them there. */
  #stored: { store: Store; ref: HistoryRef } | undefined;

  /** The agent that a handoff has left in charge. */
  agent: string | undefined;

  get messages(): readonly Message[] {
    return this.#live?.messages ?? this.#messages;
  }

  edit(change: (messages: Message[]) => void): void {
    this.#checkFree();
    change(this.#messages);
    if (this.#messages.length === 0) this.agent = undefined;
    this.#runId = this.#stored = undefined;
  }

  lock(): void {
    this.#checkFree();
    this.#inUse = true;
  }

  unlock(): void {
    this.#messages = this.#live?.messages ?? this.#messages;
    if (this.#live) this.agent = this.#live.agent;
    this.#live = undefined;
    this.#inUse = false;
  }

  /** Whether a stored run carries on from these messages, and is not an old one that later runs have overtaken. */
  isContinuedBy(runId: string, header: Header): boolean {
    if (!this.mayBelongTo(header)) return false;
    const isEmpty = this.#messages.length === 0;
    return isEmpty || this.#runId === runId || sameJson(header.history ?? [], this.#stored?.ref ?? this.#messages);
  }

  /**
   * Whether a stored run was begun on an agent's own history. Format 1 does not say, and there a list of messages may
   * be anyone's, unless this history begins with it.
   */
  mayBelongTo({ usesOwnHistory, history }: Header): boolean {
    if (usesOwnHistory !== undefined || !Array.isArray(history)) return usesOwnHistory ?? true;
    return history.length > 0 && sameJson(history, this.#messages.slice(0, history.length));
  }

  adopt(runId: string, conversation: Conversation): void {
    this.#live = conversation;
    this.#runId = runId;
    this.#stored = undefined;
  }

  markStored(store: Store, ref: HistoryRef): void {
    if (this.#live) this.#stored = { store, ref };
  }

  async pin(store: Store): Promise<Header["history"]> {
    const stored = this.#stored;
    if (stored?.store === store && (await store.backend.run(stored.ref.runId))) return stored.ref;
    return this.#messages.length > 0 ? this.#messages : undefined;
  }

  #checkFree(): void {
    if (!this.#inUse) return;
    const next = "Wait for it to end, give each conversation its own `session`, or use another Agent.";
    throw new ConfigError("history_in_use", `This agent's history is in use by a run that has not ended. ${next}`);
  }
}
