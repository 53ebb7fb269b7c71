/** Sees each step that can act, and each entry that is stored, and holds them to the rules as they happen. */
import { inspect } from "node:util";
import type { Decision, Json } from "../index.ts";
import {
  enclosing,
  type EntryBody,
  type Intercepted,
  type MemoryBackend,
  Past,
  RACE_WINNER,
  type RunRow,
  type Scope,
} from "../runs/internal.ts";
import { record, sameJson } from "../util/index.ts";
import { stepOfWait } from "../views/internal.ts";
import type { Ledger, Message } from "./ledger.ts";
import { OUTAGE } from "./models.ts";
import { capitalized, describeCall, describeRun } from "./words.ts";

/** One entry into a tool or a step that can act. */
export interface Act {
  readonly row: RunRow;
  readonly key: string;
  readonly isTool: boolean;
  readonly name: string;
  /** As the story tells it, and in full. */
  readonly call: string;
  readonly signature: string;
  /** The message that its run began with. */
  readonly message: Message | undefined;
  /** `halted`: it has come to a wait or a limit, and will be entered again from its first line. */
  end: "none" | "returned" | "threw" | "halted";
  hasChangedWorld?: boolean;
}

export class Witness {
  readonly acts: Act[] = [];
  /** When each wait was first paused on, by `RUN/WAIT`. */
  readonly shownAt = new Map<string, number>();
  /** The names of the tools that have given a result which is no error. */
  readonly succeeded = new Set<string>();
  /** When a step last finished. */
  progressedAt = 0;
  readonly #toolNames = new Map<string, string>();
  readonly #ledger: Ledger;
  readonly #backend: MemoryBackend;
  readonly #world: unknown;
  /** When each run has failed or stopped. */
  readonly #endedAt = new Map<string, number>();
  #entries = 0;

  /** With a `world`, a step that is run again must not change it again. */
  constructor(ledger: Ledger, backend: MemoryBackend, world: unknown) {
    this.#ledger = ledger;
    this.#backend = backend;
    this.#world = world;
  }

  around(step: Intercepted, scope: Scope, body: () => unknown): unknown {
    const row = scope.act ? this.#backend.run(scope.env.run.id) : undefined;
    return row ? this.#watch(row, { step, scope, body }) : body();
  }

  sawStored(row: RunRow, entry: EntryBody): void {
    const { id: runId } = row;
    if (entry.type === "answered") this.#checkEndOfWait(row, entry);
    if (entry.type === "finished") this.progressedAt = Date.now();
    if (entry.type === "finished" && record(entry.value).role === "tool" && !record(entry.value).isError) {
      this.succeeded.add(this.#toolNames.get(`${runId}/${entry.key}`) ?? "");
    }
    if (entry.type === "started" && entry.name) this.#toolNames.set(`${runId}/${entry.key}`, entry.name);
    if (entry.type === "started") this.#checkMayStart(row);
    if (entry.type !== "ended") return;
    const now = this.#ledger.now();
    if (entry.status === "failed" || entry.status === "stopped") this.#endedAt.set(runId, now);
    if (entry.status === "paused") {
      for (const { id } of entry.waits)
        if (!this.shownAt.has(`${runId}/${id}`)) this.shownAt.set(`${runId}/${id}`, now);
    }
    const isOutage = entry.status === "failed" && entry.error.message === OUTAGE;
    const wasAsked = this.#ledger.wishesFor(row, "resume").length > 0 || runId.startsWith("fork_");
    if (isOutage && this.#hasPaused(runId) && !wasAsked) {
      this.#ledger.broken(
        "settles",
        `${capitalized(describeRun(row))} was woken during a short outage, and has failed for good.`,
      );
    }
  }

  /** The journal is asked, as a run that is erased and sent again has its old id and none of its past. */
  #hasPaused(runId: string): boolean {
    return this.#backend.entries(runId).some((entry) => entry.type === "ended" && entry.status === "paused");
  }

  /** A wait ends without an answer only at its deadline or in a race that is over. */
  #checkEndOfWait(row: RunRow, end: Extract<EntryBody, { type: "answered" }>): void {
    if (end.channel !== undefined || end.signalKey !== undefined || end.withdraws !== undefined) return;
    const { waits, steps, answers } = new Past(row.id, this.#backend.entries(row.id));
    const { deadline = Infinity } = waits.get(end.key)?.wait ?? {};
    // Only the first answer to a wait is stored, so neither this one nor that one may have a decision.
    const isEarly = (end.decision ?? answers.get(end.key)?.decision) === undefined && Date.now() < deadline;
    if (isEarly && !enclosing(end.key).some((path) => steps.has(`${path}/${RACE_WINNER}`)))
      this.#ledger.broken("keeps_waits", `A wait of ${describeRun(row)} has ended before its time, with no answer.`);
  }

  #checkMayStart(row: RunRow): void {
    const ledger = this.#ledger;
    const wasResumedSince = (time: number): boolean => ledger.wishesFor(row, "resume").some(({ to }) => to >= time);
    // After an erasure, a message that is sent again is a new run with the old id.
    if (ledger.wishesFor(row, "erase").length > 0) return;
    const cancel = ledger.wishesFor(row, "cancel").findLast(({ isGranted }) => isGranted);
    if (cancel && !wasResumedSince(cancel.from)) {
      ledger.broken("acts_with_consent", `A step of ${describeRun(row)} starts after its cancel has returned.`);
    }
    const endedAt = this.#endedAt.get(row.id);
    if (endedAt !== undefined && !wasResumedSince(endedAt)) {
      ledger.broken("tells_truth", `${capitalized(describeRun(row))} had failed or stopped, and goes on unasked.`);
    }
  }

  async #watch(
    row: RunRow,
    { step, scope, body }: { step: Intercepted; scope: Scope; body: () => unknown },
  ): Promise<unknown> {
    const past = new Past(row.id, this.#backend.entries(row.id));
    const key = scope.path;
    const isTool = step.kind === "tool";
    const name = isTool
      ? (step.name ?? "")
      : `${step.kind} "${step.name ?? decodeURIComponent(key.slice(key.lastIndexOf("/") + 1))}"`;
    const [message] = this.#ledger.messagesIn(JSON.stringify(past.header.input));
    const act: Act = {
      row,
      key,
      isTool,
      name,
      call: isTool ? describeCall(name, step.input) : name,
      signature: JSON.stringify([name, step.input]),
      message,
      end: "none",
    };
    const earlier = this.acts.findLast(
      (each) => each.row.id === row.id && each.row.createdAt === row.createdAt && each.key === key,
    );
    const isRepeat = earlier !== undefined && earlier.end !== "halted";
    if (step.kind === "node" ? isRepeat : earlier?.end !== "halted")
      this.#ledger.tell(`${capitalized(act.call)} runs${isRepeat ? " again" : ""}.`);
    this.#checkConsent(act, { past, input: step.input, needsApproval: scope.act?.alwaysNeedsApproval === true });
    const mayRepeat =
      scope.act?.onCrash === "rerun" ||
      earlier?.end === "threw" ||
      this.#approvals(row).some((id) => id.startsWith(`${key}:rerun-`));
    if (isRepeat && !mayRepeat)
      this.#ledger.broken("acts_once", `${capitalized(act.call)} is not marked "rerun", and has run twice.`);
    this.acts.push(act);

    const entry = ++this.#entries;
    const before = this.#snapshot();
    try {
      const value = await body();
      act.end = "returned";
      return value;
    } catch (error) {
      act.end = "threw";
      throw error;
    } finally {
      if (scope.frame.halt) act.end = "halted";
      // With other work beside it, nobody can say whose a change is.
      const wasAlone =
        this.#entries === entry &&
        !this.acts.some((each) => each.end === "none" && each !== earlier && !isAround(each, act));
      act.hasChangedWorld = wasAlone && before !== this.#snapshot();
      if (act.hasChangedWorld && earlier?.hasChangedWorld) this.#ledger.broken("acts_once", changedAgain(act, earlier));
    }
  }

  #checkConsent(
    act: Act,
    { past, input, needsApproval }: { past: Past; input: Json | undefined; needsApproval: boolean },
  ): void {
    const { row, key } = act;
    const broken = (why: string): void =>
      this.#ledger.broken("acts_with_consent", `${capitalized(act.call)} runs ${why}.`);
    const decisions = this.#ledger.wishesFor(row, "decide").filter(({ runId }) => runId === row.id);
    const covers = (waitId: string): boolean => `${key}/`.startsWith(`${stepOfWait(waitId)}/`);
    const { asksFirst } = past.header;
    if (asksFirst && !this.#approvals(row).some(covers)) return broken("in a fork, where nobody has approved it");
    const asked = [...past.waits.values()].find(({ wait }) => wait.kind === "approval" && stepOfWait(wait.id) === key);
    if (asked?.wait.kind !== "approval")
      return needsApproval ? broken("without the approval that it needs") : undefined;
    const shown = asked.wait.arguments;
    const given = decisions.filter(({ waitId }) => waitId === asked.key);
    // What was denied before an erasure was a call of another run, which had the same id.
    const erasures = this.#ledger.wishesFor(row, "erase").filter(({ isGranted }) => isGranted);
    const denials = given.filter(({ decision, isGranted }) => isGranted && !isYes(decision));
    if (denials.some(({ to }) => !erasures.some((erasure) => to < erasure.to))) return broken("though it was denied");
    const approved = given.flatMap(({ decision }) =>
      isYes(decision) ? [editOf(decision) ?? asked.written ?? shown] : [],
    );
    if (approved.length === 0) return broken("though nobody has approved it");
    // An edit of converted arguments is turned back before it runs.
    const canCompare = act.isTool && (asked.written === undefined || !given.some(({ decision }) => editOf(decision)));
    if (canCompare && !approved.some((each) => sameJson(each, input)))
      broken("with other arguments than were approved");
  }

  /** The ids of the waits of a run that somebody has said yes to. */
  #approvals({ id }: RunRow): string[] {
    return this.#ledger.wishes.flatMap(
      ({ runId, waitId, decision }) => (runId === id && isYes(decision) && waitId) || [],
    );
  }

  #snapshot(): string | undefined {
    if (this.#world === undefined) return undefined;
    return inspect(this.#world, { depth: 8, maxArrayLength: null, maxStringLength: null, breakLength: Infinity });
  }
}

function isAround(outer: Act, inner: Act): boolean {
  return outer.row.id === inner.row.id && inner.key.startsWith(`${outer.key}/`);
}

function changedAgain({ call, isTool }: Act, earlier: Act): string {
  const what = `${capitalized(call)} has changed the world twice`;
  if (earlier.end === "halted") return `${what}, before and after its wait. Put the effect in a context.step.`;
  const remedy = isTool
    ? 'Give the service context.idempotencyKey, or take away onCrash: "rerun"'
    : "Give the service context.idempotencyKey";
  return `${what}, so it is not safe to repeat. ${remedy}.\nIf that change is harmless, give a \`check\`, which takes this comparison's place.`;
}

export function isYes(decision: Decision | undefined): boolean {
  return decision === true || (typeof decision === "object" && decision.approved);
}

function editOf(decision: Decision | undefined): Json | undefined {
  return typeof decision === "object" ? decision.arguments : undefined;
}
