/** Turns what the fold makes of a run, and the text that is streaming now, into what its owner may see. */
import { AgentLiteError, type ContentPart, extractText, type RunRecord } from "../index.ts";
import { describeStop, needsPerson } from "../core/internal.ts";
import type { Draft } from "../runner/internal.ts";
import {
  callOfClientWait,
  type Change,
  type Disclosure,
  type FoldedWait,
  type OpenWait,
  type RunFold,
  type ShownCall,
  shownResult,
  type Update,
  type UpdateBody,
  waitToken,
  whyUnfinished,
} from "../views/internal.ts";
import { ShownText } from "./shown-text.ts";

export class RunView {
  readonly fold: RunFold;
  readonly #disclosure: Disclosure;
  /** That of the outermost agent's last turn. */
  #text: ShownText;
  readonly #providerCalls = new Map<string, ShownCall>();

  constructor(fold: RunFold, disclosure: Disclosure) {
    this.fold = fold;
    this.#disclosure = disclosure;
    this.#text = new ShownText(disclosure);
  }

  addRecords(records: readonly RunRecord[]): Update[] {
    return this.show(records.flatMap((record) => this.fold.add(record)));
  }

  /** For changes that the fold has given already. */
  show(changes: readonly Change[]): Update[] {
    return changes.flatMap((change) => numbered(this.#translate(change), change.seq));
  }

  addDraft(draft: Draft | undefined): Update[] {
    const turn = this.fold.lastTurn;
    return turn?.status === "asking" && draft?.turn === turn.key
      ? numbered(this.#text.catchUp(draft), this.fold.seq)
      : [];
  }

  /** The rest of a draft that is being shown. Once the reply's record is added, that would wait for the reply's check. */
  continueDraft(): Update[] {
    return this.fold.lastTurn?.status === "asking" ? numbered(this.#text.continueDraft(), this.fold.seq) : [];
  }

  /** The last updates of a run that has settled. */
  finish(): Update[] {
    const { ending, runId, usage, seq } = this.fold;
    if (!ending) return [];
    const { status, answer, reason } = ending;
    const isPaused = status === "paused";
    const waits = isPaused ? this.fold.shownWaits.map((each) => this.#openWait(each)) : [];
    const end = { type: "end", runId, status, answer, reason, problem: this.#problem(), waits, usage } as const;
    return numbered([...(isPaused ? [] : this.#unfinished()), end], seq);
  }

  #translate(change: Change): UpdateBody[] {
    switch (change.type) {
      case "message": {
        const { type, id, role, content, refused } = change;
        return [{ type, id, role, content, refused }];
      }
      case "late":
      case "turn":
        this.#text = new ShownText(this.#disclosure);
        return [change.type === "late" ? { type: "late", id: change.id } : { type: "turn" }];
      case "reply": {
        const reasoning = change.content.map((part) => (part.type === "reasoning" ? part.text : "")).join("");
        const text = this.#text.complete({
          reasoning: change.isCut ? undefined : reasoning,
          text: extractText(change),
        });
        return [...text, ...change.content.flatMap((part) => this.#beside(part, change.turn))];
      }
      case "retract":
        return this.#text.retract();
      case "call":
        return [{ type: "call", call: shownCall(change.call) }];
      case "result":
        return [{ type: "result", call: shownCall(change.call), ...shownResult(change.call, this.#disclosure) }];
      case "waits":
        return [{ type: "waits", waits: change.waits.map((each) => this.#openWait(each)) }];
      case "wait_end":
        return [{ type: "wait_end", ...this.#openWait(change.ended), decision: change.ended.decision }];
      case "progress":
        return [{ type: "progress", name: change.name, data: change.data }];
    }
  }

  /** What a reply has beside its text: its sources, and the calls that the model's server has run. */
  #beside(part: ContentPart, turn: string): UpdateBody[] {
    if (part.type === "source") return [{ type: "source", id: part.id, title: part.title, url: part.url }];
    if (part.type === "provider_call") {
      const key = `${turn}/provider-${this.#providerCalls.size + 1}`;
      const call = { key, id: key, name: part.name, input: part.input };
      this.#providerCalls.set(part.id, call);
      return [{ type: "call", call }];
    }
    const call = part.type === "provider_result" && this.#providerCalls.get(part.id);
    if (!call) return [];
    return [
      {
        type: "result",
        call,
        ...(part.isError ? { status: "error", output: "The tool failed." } : { status: "ok", output: part.output }),
      },
    ];
  }

  #openWait({ wait, call }: FoldedWait): OpenWait {
    const open = { token: waitToken(this.fold.runId, wait.id), wait, call: call && shownCall(call) };
    if (wait.kind !== "client") return open;
    const key = callOfClientWait(wait.id);
    return {
      ...open,
      clientCall: { key, id: this.fold.calls.get(key)?.id ?? key, name: wait.name, input: wait.arguments },
    };
  }

  /** For a run that has stopped or failed. The fold keeps these open, as the run may be resumed. */
  #unfinished(): UpdateBody[] {
    const { shownWaits, unfinishedCalls } = this.fold;
    const timers = shownWaits.filter(({ wait }) => !needsPerson(wait));
    return [
      ...timers.map((timer) => ({ type: "wait_end", ...this.#openWait(timer) }) as const),
      ...unfinishedCalls.map(
        (call) => ({ type: "result", call: shownCall(call), status: "error", output: whyUnfinished(call) }) as const,
      ),
    ];
  }

  #problem(): string | undefined {
    const { reason, detail, error } = this.fold.ending ?? {};
    if (reason) return detail ?? describeStop(reason);
    if (!error) return undefined;
    return this.#disclosure.onError?.(new AgentLiteError(error.code ?? "failed", error.message)) ?? "The agent failed.";
  }
}

function shownCall({ key, id, name, input }: ShownCall): ShownCall {
  return { key, id, name, input };
}

function numbered(updates: readonly UpdateBody[], seq: number): Update[] {
  return updates.map((update) => ({ ...update, seq }));
}
