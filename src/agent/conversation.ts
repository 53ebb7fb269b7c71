import { NOT_RUN, withoutText } from "../core/call-prompts.ts";
import { guessTokens } from "../core/guess-tokens.ts";
import { type AssistantMessage, errorResult, extractText, type Message } from "../core/message.ts";
import { digest } from "../util/text.ts";
import type { Transcript } from "../journal/entry.ts";

/** The messages of one run, and where each came from, so that none is stored twice. */
export class Conversation {
  /** Each is frozen, which lets a provider keep its encoding. */
  messages: Message[];
  /** The message that began this run, which shortening keeps word for word. */
  prompt: Message | undefined;
  /** All of the user's messages to this run, as they were sent. */
  readonly prompts: { readonly id: string; readonly message: Message }[] = [];
  /** The agent that a handoff has left in charge. */
  agent: string | undefined;
  /** What had been shown of the last reply, if that was cancelled or cut off. */
  cutText: string | undefined;
  /** The keys of the last reply's calls that are shown as waiting, because the run has paused in them. */
  waiting: readonly string[] = [];
  /** The entry at which the run last came back. A shortening from before that was of another conversation. */
  cameBackAt = 0;
  /** The last message, if it is a reply whose text no check has passed yet. */
  held: AssistantMessage | undefined;
  /** How many of the first messages are the history that the run started from; 0 once it was shortened. */
  #inherited: number;
  #continues = true;
  /** For a message that a step returned, that step's key. */
  readonly #origins = new Map<Message, string>();
  #unrecorded: Message[] = [];
  /** Token counts of replies before this index were for a longer conversation. */
  #measuredFrom = 0;

  constructor(history: readonly Message[]) {
    this.messages = history.map((message) => Object.freeze(message));
    this.#inherited = history.length;
  }

  add(message: Message, stepKey?: string): void {
    this.messages.push(Object.freeze(message));
    if (stepKey) this.#origins.set(message, stepKey);
    else this.#unrecorded.push(message);
  }

  /** Takes the held reply's text out, so that no request and no later run has it. Gives what stands in its place. */
  withhold({ keepsCalls = false } = {}): AssistantMessage | undefined {
    const { held } = this;
    if (!held) return undefined;
    this.held = undefined;
    const left = Object.freeze(withoutText(held, { keepsCalls }));
    this.messages[this.messages.lastIndexOf(held)] = left;
    return left;
  }

  /** For messages that an entry of their own has stored. */
  addRecorded(messages: readonly Message[]): void {
    for (const message of messages) this.messages.push(Object.freeze(message));
  }

  /** Starts anew from the session's conversation, which other runs have added to. */
  goOnFrom(history: readonly Message[], cameBackAt: number): void {
    this.messages = history.map((message) => Object.freeze(message));
    this.prompt = undefined;
    this.cameBackAt = cameBackAt;
    this.#inherited = history.length;
    this.#continues = true;
    this.#unrecorded = [];
    this.#measuredFrom = 0;
    this.closeOpenCalls();
  }

  get unrecorded(): readonly Message[] {
    return this.#unrecorded;
  }

  /** Gives a result to each call of the last reply that has none, as after `generate`. */
  closeOpenCalls(): void {
    const at = this.messages.findLastIndex((message) => message.role !== "tool");
    const last = this.messages[at];
    if (last?.role !== "assistant") return;
    const answered = new Set(this.messages.slice(at + 1).map((each) => each.role === "tool" && each.toolCallId));
    for (const call of last.toolCalls ?? []) if (!answered.has(call.id)) this.add(errorResult(call, NOT_RUN));
  }

  /** The messages since the last call that no step returned, and that the journal would otherwise lack. */
  takeUnrecorded(): Message[] {
    return this.#unrecorded.splice(0);
  }

  replace(messages: Message[]): void {
    this.messages = messages.map((message) => Object.freeze(message));
    this.#inherited = 0;
    this.#continues = false;
    this.#measuredFrom = messages.length;
  }

  /** Puts an edited copy in the place of some messages. `messages` is as long as the conversation. */
  revise(messages: Message[]): void {
    if (this.prompt) this.prompt = messages[this.messages.indexOf(this.prompt)];
    this.replace(messages);
  }

  /** The size of the next request: the server's last count and a guess for what came since. */
  estimateTokens(overheadTokens: () => number): number {
    let tokens = 0;
    for (let i = this.messages.length - 1; i >= 0; i--) {
      const message = this.messages[i]!;
      const counted = i >= this.#measuredFrom && message.role === "assistant" ? tokensUpTo(message) : 0;
      if (counted > 0) return counted + tokens;
      tokens += guessTokens(message);
    }
    return tokens + overheadTokens();
  }

  transcript(): Transcript {
    const items = this.messages.slice(this.#inherited).map((message) => this.#origins.get(message) ?? message);
    return { continues: this.#continues, items, agent: this.agent };
  }
}

/** Lets a replay notice another history without storing it again. Tool output may hold timings, so it is left out. */
export function fingerprint(history: readonly Message[]): string {
  const text = history.map((message) => (message.role === "tool" ? "" : extractText(message))).join("\n");
  return `${history.length} messages, ${digest(text)}`;
}

/** A server that has run tools of its own has counted the conversation once for each of them, so that says nothing. */
function tokensUpTo({ usage, content }: AssistantMessage): number {
  return content.some(({ type }) => type === "provider_call") ? 0 : (usage?.totalTokens ?? 0);
}
