/** What has been asked for in a history, as those who asked know it. The rules hold the product against this. */
import type { Decision } from "../index.ts";
import type { RunRow } from "../runs/internal.ts";
import { nameOf } from "./people.ts";

/** A part of the promise, or the user's own `check`. */
export type Rule =
  | "acts_once"
  | "acts_with_consent"
  | "answers_all"
  | "keeps_waits"
  | "settles"
  | "tells_truth"
  | "keeps_apart"
  | "check";

export type Protocol = "useChat" | "AG-UI" | "OpenAI" | "MCP" | "runs";

const MARK = /\(from ([a-z]+), note ([a-z]+)\)/g;

export interface Message {
  readonly id: string;
  readonly owner: string;
  readonly agent: string;
  readonly protocol: Protocol;
  /** Absent if it is in no chat. */
  readonly session: string | undefined;
  readonly text: string;
  /** It is sent after the text, and shows whose words have got where. */
  readonly mark: string;
  /** It has taken the place of another with its id. */
  readonly isEdit: boolean;
  /** When it was first sent. Such times only count up, and tell the order of things. */
  readonly sentAt: number;
  acceptedAt?: number;
  /** A rewind or an erasure may have taken it out of its chat. */
  mayBeGone: boolean;
}

/** A request. What it asks for may happen at any time between its two ends. */
export interface Wish {
  readonly kind: "send" | "decide" | "stop" | "rewind" | "resume" | "cancel" | "erase";
  readonly runId?: string;
  readonly session?: string;
  readonly owner?: string;
  readonly tenant?: string;
  readonly waitId?: string;
  readonly decision?: Decision;
  readonly message?: Message;
  readonly from: number;
  /** `Infinity` until an answer has come that says how it has ended. */
  to: number;
  isGranted: boolean;
}

export class Ledger {
  readonly story: string[] = [];
  /** The first that was found. */
  problem: { readonly rule: Rule; readonly detail: string } | undefined;
  readonly messages: Message[] = [];
  readonly wishes: Wish[] = [];
  #time = 0;

  now(): number {
    return ++this.#time;
  }

  tell(line: string): void {
    if (!this.problem) this.story.push(withoutMarks(line));
  }

  broken(rule: Rule, detail: string): void {
    this.problem ??= { rule, detail: withoutMarks(detail) };
  }

  newMessage(fields: Omit<Message, "mark" | "sentAt" | "mayBeGone" | "id"> & { id?: string }): Message {
    // A script that looks for numbers in a message must find none in its mark.
    const letters = String(this.messages.length).replace(/\d/g, (digit) => "abcdefghij".charAt(Number(digit)));
    const mark = `(from ${fields.owner}, note ${letters})`;
    const message = { id: `m-${letters}`, ...fields, mark, sentAt: this.now(), mayBeGone: false };
    this.messages.push(message);
    return message;
  }

  wish(fields: Omit<Wish, "from" | "to" | "isGranted">): Wish {
    const wish = { ...fields, from: this.now(), to: Infinity, isGranted: false };
    this.wishes.push(wish);
    return wish;
  }

  /** The wishes of a kind that are about this run, its session, its owner or its tenant. */
  wishesFor(run: Pick<RunRow, "id" | "session" | "owner" | "tenant">, kind: Wish["kind"]): Wish[] {
    const { id, session, tenant } = run;
    const owner = nameOf(run);
    const isAbout = (wish: Wish): boolean =>
      wish.runId === id ||
      (session !== undefined && wish.session === session) ||
      (tenant !== undefined && wish.tenant === tenant) ||
      (owner !== undefined && wish.owner === owner);
    return this.wishes.filter((wish) => wish.kind === kind && isAbout(wish));
  }

  /** The messages whose marks stand in this text. */
  messagesIn(text: string): Message[] {
    const marks = new Set(text.match(MARK));
    return this.messages.filter(({ mark }) => marks.has(mark));
  }
}

export function withoutMarks(text: string): string {
  return text.replace(new RegExp(` ?${MARK.source}`, "g"), "");
}
