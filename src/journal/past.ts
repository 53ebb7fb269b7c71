import { StoreError } from "../core/errors.ts";
import type { Message } from "../core/message.ts";
import type { RunUsage } from "../core/outcome.ts";
import type { RedactionRule } from "../core/redaction.ts";
import { sameJson } from "../util/json.ts";
import { addUsage, type BudgetLimits, type Earlier, NO_USAGE } from "./budget.ts";
import type { Entry, EntryOf, KeptCall, StepEnd, StepStart, Transcript } from "./entry.ts";
import { addSpent, type Booking, dayOf, NOTHING_SPENT, type Spent } from "./ledger.ts";
import { callsTalkedPast } from "./older-formats.ts";
import { Problems } from "./problems.ts";
import type { Quota } from "./quota.ts";
import { isUnstorableResult } from "./stored-error.ts";

export interface PastStep {
  readonly start: StepStart;
  /** Absent if the process died during the last attempt. */
  end?: StepEnd;
  /** It was uncertain, and saying so ended the run. Only a person can get the run past it. */
  endedRun?: boolean;
  /** The sequence number of `end`. */
  endedAt?: number;
  attempts: number;
  /** How many of its tries have failed and were to be retried, since it last ended for good. */
  failedTries: number;
  /** The sequence number of its last start. */
  readonly startedAt: number;
}

/** A run of format 2 has no `messages`, which are made again from the results of the calls. */
export type Return = Pick<EntryOf<"came_back">, "seq" | "calls" | "history"> & {
  readonly messages?: readonly Message[];
};

/** What a run's entries add up to. Building it takes time linear in their number. */
export class Past {
  readonly header: EntryOf<"opened">;
  /** The last time that the run ended, in any way. */
  ending: EntryOf<"ended"> | undefined;
  /** The last ending that was not stalled. */
  settled: EntryOf<"ended"> | undefined;
  lastSeq = 0;
  /** The limits that the run was last given. */
  limits: BudgetLimits | undefined;
  quotas: readonly Quota[] = [];
  readonly steps = new Map<string, PastStep>();
  readonly nested = new Map<string, EntryOf<"nested">>();
  readonly nestedEnds = new Map<string, EntryOf<"nested_ended">>();
  readonly waits = new Map<string, EntryOf<"waiting">>();
  readonly answers = new Map<string, EntryOf<"answered">>();
  readonly emitted = new Map<string, EntryOf<"emitted">>();
  /** The signals that no wait has received, by their keys and in their order. The run's driver keeps this up. */
  readonly openSignals = new Map<string, EntryOf<"answered">>();
  /** By the path of their owner. */
  readonly notes = new Map<string, EntryOf<"noted">[]>();
  /** Spend and running time by scope path; "" is the whole run. */
  readonly usage = new Map<string, RunUsage>();
  readonly elapsedMs = new Map<string, number>();
  /** The waits that the application has been told of. */
  readonly notified = new Set<string>();
  /** Oldest first. */
  readonly feedback: EntryOf<"feedback">[] = [];
  /** The feedback on each answer that did not fit its schema, by the key of its turn. */
  readonly refusals = new Map<string, Message>();
  /** The keys of the calls that the conversation has gone on without. */
  readonly leftCalls = new Set<string>();
  readonly withdrawnCalls = new Set<string>();
  /** What the model was told of left calls before each turn, by the key of that turn. */
  readonly returns = new Map<string, Return[]>();
  /** Set from when another run took the session until this one has it back. That one has gone on from `transcript`. */
  aside: { readonly transcript: Transcript | undefined } | undefined;
  /** The turns at which the user has stopped a reply, with the number of the entry that says so. */
  readonly stoppedTurns = new Map<string, number>();
  /** Those of the run and of the runs nested in it. */
  readonly redacts: RedactionRule[] = [];
  /** The steps that followed on a failure which has been tried again since, so that the code need not come to them. */
  readonly obsolete = new Set<string>();
  /** The calls of a rewind that its last coming back has found. A late reply is not the reply that they wait for. */
  keptInPassing: readonly KeptCall[] | undefined;
  /** The run's driver keeps this up. */
  readonly problems = new Problems();
  isDropped = false;
  /** It was last ended by a cancel, and nobody has resumed it since. */
  isCancelled = false;
  /** A person has asked for a resume that has not begun yet. */
  isAsked = false;
  /** How often in a row its process has died with no step of it getting finished. */
  deaths = 0;
  /** When the outage began that it last slept through, unless it has finished a step since. */
  outageSince: number | undefined;
  readonly #dailySpend = new Map<string, Spent>();
  /** How much of the run's time is in `#dailySpend`. */
  #bookedMs = 0;
  #namesByScope: Map<string, Set<string>> | undefined;
  readonly #timesToReach = new Map<string, number>();
  /** When each scope was last entered. */
  readonly #enteredAt = new Map<string, number>();
  #keysByScope: Map<string, string[]> | undefined;
  /** When each scope was last seen active since the run was last taken up. */
  readonly #seenAt = new Map<string, number>();

  constructor(runId: string, entries: readonly Entry[]) {
    this.header = checkedHeader(runId, entries);
    for (const entry of entries) this.#add(entry);
  }

  /** What the run at `path` had used when this was read. */
  earlier(runId: string, path: string): Earlier {
    return {
      id: `${runId}/${path}`,
      usage: this.usage.get(path) ?? NO_USAGE,
      elapsedMs: this.elapsedMs.get(path) ?? 0,
    };
  }

  /** All that the run has spent. A fork is the staff's experiment, so its owner does not pay for it. */
  get booking(): Booking | undefined {
    const { owner, tenant, name, forkedFrom } = this.header;
    const account = { owner: forkedFrom ? undefined : owner, tenant };
    return this.#dailySpend.size > 0 ? { account, program: name, days: new Map(this.#dailySpend) } : undefined;
  }

  /** The run's driver goes on adding what it spends. `elapsedMs` is all the time that the run has worked by then. */
  addSpend(usage: RunUsage, { at, elapsedMs }: { at: number; elapsedMs: number }): void {
    const day = dayOf(at);
    const spent = { ...usage, timeMs: elapsedMs - this.#bookedMs };
    this.#dailySpend.set(day, addSpent(this.#dailySpend.get(day) ?? NOTHING_SPENT, spent));
    this.#bookedMs = elapsedMs;
  }

  /** The names directly under `path` that steps were begun at or in. */
  namesUnder(path: string): ReadonlySet<string> {
    if (!this.#namesByScope) {
      this.#namesByScope = new Map();
      for (const key of [...this.steps.keys(), ...this.nested.keys()]) {
        const names = key.split("/");
        for (const [depth, scope] of enclosing(key).entries()) {
          this.#namesByScope.set(scope, (this.#namesByScope.get(scope) ?? new Set()).add(names[depth]!));
        }
      }
    }
    return this.#namesByScope.get(path) ?? new Set();
  }

  /** How long after the code around it was entered a step, a wait or a nested run first began, in milliseconds. */
  timeToReach(key: string): number {
    return this.#timesToReach.get(key) ?? 0;
  }

  /** The keys of the steps, waits and nested runs that stand directly under `path`. */
  keysAt(path: string): readonly string[] {
    if (!this.#keysByScope) {
      this.#keysByScope = new Map();
      for (const key of [...this.steps.keys(), ...this.waits.keys(), ...this.nested.keys()]) {
        const around = scopeOfKey(key);
        if (!this.#keysByScope.has(around)) this.#keysByScope.set(around, []);
        this.#keysByScope.get(around)?.push(key);
      }
    }
    return this.#keysByScope.get(path) ?? [];
  }

  /** Takes in an entry that was not written by the run's driver, and says nothing of any other. */
  addFromOutside(entry: Entry): void {
    if (entry.type === "stepped_aside") {
      this.aside = { transcript: entry.transcript ?? this.ending?.transcript };
      for (const key of entry.calls) this.leftCalls.add(key);
    }
    if (entry.type !== "answered" || this.answers.has(entry.key)) return;
    this.answers.set(entry.key, entry);
    if (entry.channel !== undefined) this.openSignals.set(entry.key, entry);
    if (entry.signalKey !== undefined) this.openSignals.delete(entry.signalKey);
    this.addWithdrawal(entry);
  }

  addWithdrawal({ withdraws, held = [] }: Pick<EntryOf<"answered">, "withdraws" | "held">): void {
    if (withdraws !== undefined) for (const key of [withdraws, ...held]) this.withdrawnCalls.add(key);
  }

  /** The calls from before a rewind that the next run has to keep, if this one gives no reply. */
  get keptForNext(): KeptCall[] | undefined {
    const kept = this.keptInPassing ?? (this.leftCalls.size > 0 ? undefined : this.header.kept);
    return kept?.map((call) => ({ ...call, wasShown: true }));
  }

  #add(entry: Entry): void {
    this.lastSeq = entry.seq;
    this.problems.add(entry);
    if (entry.type === "answered" || entry.type === "stepped_aside") return this.addFromOutside(entry);
    if (entry.type === "notified") return void this.notified.add(entry.waitId);
    if (entry.type === "feedback") return void this.feedback.push(entry);
    if (entry.type === "resumed" || entry.type === "queued" || entry.type === "dropped") this.#seenAt.clear();
    const scopes = "key" in entry ? enclosing(entry.key) : [""];
    if (entry.type === "nested") scopes.push(entry.key);
    for (const path of scopes) this.#tick(path, entry.at);
    if (entry.type === "opened" || entry.type === "resumed") this.#enteredAt.set("", entry.at);
    if (entry.type === "started" || entry.type === "waiting" || entry.type === "nested") this.#reach(entry, scopes);
    switch (entry.type) {
      case "opened":
      case "resumed":
      case "queued":
        if (entry.type === "opened") this.#addRules(entry.redacts);
        this.limits = entry.budget ?? this.limits;
        this.quotas = entry.quotas ?? this.quotas;
        this.isCancelled = false;
        this.isAsked = entry.type === "queued" && entry.asked === true;
        if (entry.type === "resumed" && entry.afterDeath) this.deaths++;
        return;
      case "came_back":
        if (entry.history) Object.assign(this, { aside: undefined, keptInPassing: entry.kept });
        return this.#addReturn(entry.turn, entry);
      case "dropped":
        this.isDropped = true;
        return;
      case "refused":
        return void this.refusals.set(entry.key, entry.feedback);
      case "nested":
        this.#addRules(entry.redacts);
        return void this.nested.set(entry.key, entry);
      case "nested_ended":
        return void this.nestedEnds.set(entry.key, entry);
      case "noted":
        if (!this.notes.has(entry.owner)) this.notes.set(entry.owner, []);
        return void this.notes.get(entry.owner)?.push(entry);
      case "emitted":
        return void this.emitted.set(entry.key, entry);
      case "waiting":
        return void this.waits.set(entry.key, entry);
      case "started": {
        const { attempts = 0, failedTries = 0 } = this.steps.get(entry.key) ?? {};
        return void this.steps.set(entry.key, {
          start: entry,
          attempts: attempts + 1,
          failedTries,
          startedAt: entry.seq,
        });
      }
      case "ended":
        return this.#end(entry);
      default:
        this.#addTalkedPast(entry);
        return this.#endStep(entry, scopes);
    }
  }

  #end(ending: EntryOf<"ended">): void {
    this.ending = ending;
    if (!ending.stalled) this.settled = ending;
    for (const key of ending.retry ?? []) this.#reopen(key);
    this.isCancelled = ending.status === "stopped" && ending.reason === "cancelled";
    if (ending.status === "paused" && ending.stoppedTurn) this.stoppedTurns.set(ending.stoppedTurn, ending.seq);
    this.isAsked = false;
    this.deaths = 0;
    this.outageSince = ending.status === "paused" ? ending.outageSince : undefined;
  }

  #reach({ key, at }: { key: string; at: number }, scopes: readonly string[]): void {
    const enteredAt = scopes.reduce(
      (last, path) => (path === key ? last : Math.max(last, this.#enteredAt.get(path) ?? 0)),
      0,
    );
    if (!this.#timesToReach.has(key)) this.#timesToReach.set(key, at - enteredAt);
    this.#enteredAt.set(key, at);
  }

  #addRules(rules: readonly RedactionRule[] = []): void {
    for (const rule of rules) if (!this.redacts.some((each) => sameJson(each, rule))) this.redacts.push(rule);
  }

  #addReturn(turn: string, told: Return): void {
    this.returns.set(turn, [...(this.returns.get(turn) ?? []), told]);
  }

  #addTalkedPast(entry: Entry): void {
    const talked = this.header.format === 2 ? callsTalkedPast(entry) : undefined;
    if (!talked) return;
    // No code takes that step today, so it must not count as one that the code has missed.
    if (talked.left.length > 0 && "key" in entry) this.steps.delete(entry.key);
    for (const key of talked.left) this.leftCalls.add(key);
    if (talked.told.length > 0) this.#addReturn(talked.turn, { seq: entry.seq, calls: talked.told });
  }

  #endStep(entry: StepEnd & { key: string; seq: number; at: number }, scopes: readonly string[]): void {
    const step = this.steps.get(entry.key);
    if (step) Object.assign(step, { end: entry, endedAt: entry.seq });
    if (step && entry.type === "suspended" && entry.willRetry) step.failedTries++;
    if (step && entry.type === "failed") step.failedTries = 0;
    if (entry.type === "finished") {
      this.deaths = 0;
      this.outageSince = undefined;
    }
    if (!entry.spend) return;
    this.addSpend(entry.spend, { at: entry.spentAt ?? entry.at, elapsedMs: this.elapsedMs.get("") ?? 0 });
    for (const path of scopes) this.usage.set(path, addUsage(this.usage.get(path) ?? NO_USAGE, entry.spend));
  }

  /** A failure that ended the run is known not to be a crash, so the step is simply entered again. */
  #reopen(key: string): void {
    const step = this.steps.get(key);
    if (!step) return;
    const follows = (other: string, beganAt: number): boolean =>
      beganAt > (step.endedAt ?? step.startedAt) && scopeOfKey(other) === scopeOfKey(key);
    for (const [other, { startedAt }] of this.steps) if (follows(other, startedAt)) this.obsolete.add(other);
    for (const [other, { seq }] of this.nested) if (follows(other, seq)) this.obsolete.add(other);
    if (step.end?.type === "failed" && !isUnstorableResult(key, step.end.error)) step.end = { type: "suspended" };
    // One whose result could not be stored has acted, so it is repeated only as an interrupted one would be.
    else Object.assign(step, { endedRun: true, end: step.end?.type === "failed" ? undefined : step.end });
  }

  #tick(path: string, at: number): void {
    this.elapsedMs.set(path, (this.elapsedMs.get(path) ?? 0) + Math.max(0, at - (this.#seenAt.get(path) ?? at)));
    this.#seenAt.set(path, at);
  }
}

/** The first of a run's entries. It throws if any of them is missing. */
export function checkedHeader(runId: string, entries: readonly Entry[]): EntryOf<"opened"> {
  const [header] = entries;
  if (header?.type !== "opened" || entries.some((entry, index) => entry.seq !== index + 1)) {
    throw new StoreError("store_corrupt", `Run ${runId} has entries missing. Restore the store from a backup.`);
  }
  return header;
}

function scopeOfKey(key: string): string {
  return key.slice(0, Math.max(0, key.lastIndexOf("/")));
}

/** `a/b/c` is inside "", `a` and `a/b`. */
export function enclosing(key: string): string[] {
  const paths = [""];
  for (let at = key.indexOf("/"); at !== -1; at = key.indexOf("/", at + 1)) paths.push(key.slice(0, at));
  return paths;
}
