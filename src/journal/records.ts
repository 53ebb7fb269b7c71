/** The public view of a run's journal. Entries may change with the store's format; these only gain fields and types. */
import { sleep } from "../util/abort.ts";
import type { Json, JsonObject } from "../util/json.ts";
import type { Message } from "../core/message.ts";
import { checkKeys, checkLimit, checkName } from "../core/options.ts";
import type { Decision, RunUsage, StopReason, Wait } from "../core/outcome.ts";
import type { Backend } from "./backend.ts";
import type { CallFacts, Entry, InnerEnding, KeptCall, Rating, StepKind } from "./entry.ts";
import { runNotFound } from "./journal.ts";
import { QUEUED } from "./labels.ts";
import { metadataOf } from "./metadata.ts";
import { factsInWords } from "./older-formats.ts";
import { checkedHeader } from "./past.ts";

const POLL_MS = 100;
/** A run that has just been started is stored a moment later, so it is looked for this many times. */
const TRIES_TO_FIND = 5;
const PAGE_SIZE = 500;

export interface RecordedError {
  readonly name: string;
  readonly message: string;
  readonly code?: string;
  /** Its other fields, such as `statusCode`. */
  readonly fields?: JsonObject;
  /** The one of its step's `errors` that it is an instance of. */
  readonly className?: string;
}

export type RunRecordBody =
  | {
      readonly type: "run_start";
      readonly kind: string;
      readonly name: string;
      readonly input: Json;
      readonly session?: string;
      readonly owner?: string;
      readonly tenant?: string;
      /** A graph's nodes and edges. */
      readonly shape?: Json;
      /** The folder that the run was started in. */
      readonly cwd?: string;
      readonly metadata?: JsonObject;
      /** The run was given a conversation to start from, which `store.getStartingHistory` reads. */
      readonly hasHistory?: true;
      /** The agent that begins, where an earlier handoff has left another in charge. */
      readonly agent?: string;
      /** For a message that has steered another run: that run, and why it refused the message, if it did. */
      readonly joined?: { readonly hostId: string; readonly refused?: string };
      /** The run that this is a fork of, and the key of the step at which they part. */
      readonly forkedFrom?: { readonly runId: string; readonly at: string };
      /** The calls from before a rewind that may have acted. The run shows them, and does not make them again. */
      readonly kept?: readonly KeptCall[];
      /** For a message of ours to the model, which no person said: the calls that it tells of. */
      readonly noteOn?: readonly KeptCall[];
    }
  /** `afterDeath` says that its last process died while it had the run. */
  | { readonly type: "run_resume"; readonly afterDeath?: true }
  /** The run is in the mailbox again: a resume was asked for, or it waits for its turn in its session. */
  | { readonly type: "run_queued" }
  /** A later message has taken the session, and the conversation goes on without the calls with these keys. */
  | { readonly type: "step_aside"; readonly calls: readonly string[] }
  /** Before this turn, the model is told the ends of these calls. With `hasHistory`, other runs have spoken since. */
  | {
      readonly type: "come_back";
      readonly turn: string;
      readonly calls: readonly string[];
      readonly messages: readonly Message[];
      readonly hasHistory?: true;
    }
  /** Its session was rewound to before its message, or deleted, so it can never go on. */
  | { readonly type: "run_dropped" }
  /** The answer of the turn with this key does not fit the schema. */
  | { readonly type: "answer_refused"; readonly key: string }
  /** It has the `answer`, `waits`, `reason` or `error` that goes with its status. A run that is resumed ends again. */
  | {
      readonly type: "run_end";
      readonly status: "done" | "paused" | "stopped" | "failed";
      readonly answer?: Json;
      readonly waits?: readonly Wait[];
      readonly reason?: StopReason;
      /** The reason that a check gave for refusing the prompt. */
      readonly detail?: string;
      /** What had been shown of a reply that was cancelled or cut off. */
      readonly cutText?: string;
      readonly error?: RecordedError;
    }
  /** The keys of the nested run's steps begin with this one. */
  | {
      readonly type: "nested_run";
      readonly key: string;
      readonly kind: string;
      readonly name: string;
      readonly input?: Json;
      readonly shape?: Json;
    }
  /** A nested run has failed or stopped. One that is done or paused has this only if it had failed or stopped before. */
  | {
      readonly type: "nested_end";
      readonly key: string;
      readonly status: "done" | "paused" | "stopped" | "failed";
      readonly reason?: StopReason;
      readonly error?: RecordedError;
    }
  | {
      readonly type: "step_start";
      readonly key: string;
      readonly kind: StepKind;
      readonly name?: string;
      readonly input?: Json;
      /** The step is the extensions' hooks round a call. The calls that they made are steps inside it. */
      readonly hooked?: true;
      /** A call that changes nothing outside the run: one that is only refused, or a tool of ours such as a handoff. */
      readonly cannotAct?: true;
      /** What a model call's input does not tell of its request: `hasNoToolInstructions`, or a summary's `maxChars`. */
      readonly sent?: JsonObject;
    }
  | {
      readonly type: "step_end";
      readonly key: string;
      readonly status: "finished" | "failed" | "suspended" | "interrupted";
      readonly value?: Json;
      readonly error?: RecordedError;
      readonly usage?: RunUsage;
      /** The errors after which a model call started over. */
      readonly retries?: readonly string[];
      /** The label that a node's edge gave. */
      readonly route?: string;
      /** For a call: whether it was edited, is uncertain, or has handed off. */
      readonly facts?: CallFacts;
      /** It was suspended by a limit, which is the `reason`, or by a failure, which is the `error`, and not by a pause. */
      readonly reason?: StopReason;
    }
  | { readonly type: "wait"; readonly wait: Wait }
  /** The handler's `notify` has been told of the wait with this id. */
  | { readonly type: "notified"; readonly id: string }
  /** What somebody thinks of the run's reply. */
  | { readonly type: "feedback"; readonly rating: Rating; readonly comment?: string; readonly by?: string }
  /** With no decision and no signal, its time ran out, or another branch has won its race. */
  | {
      readonly type: "wait_end";
      readonly id: string;
      readonly decision?: Decision;
      /** Who has given the decision. */
      readonly by?: string;
      readonly hasSignal?: true;
      /** The `id` of the signal that it received. */
      readonly signalId?: string;
      /** The key of the call that was withdrawn, which has ended this wait. */
      readonly withdraws?: string;
      /** The keys of the calls that were held behind that one, and are withdrawn with it. */
      readonly held?: readonly string[];
    }
  | { readonly type: "signal"; readonly id: string; readonly channel: string; readonly value: Json }
  /** From `context.emit`. */
  | { readonly type: "progress"; readonly key: string; readonly name: string; readonly data: Json }
  /** A change to what parallel work shares, such as a team's mail. */
  | { readonly type: "note"; readonly key: string; readonly value: Json };

/** Something that a run has stored. `seq` counts from 1, and `at` is in milliseconds since 1970. */
export type RunRecord = RunRecordBody & { readonly runId: string; readonly seq: number; readonly at: number };

export interface FollowRunOptions {
  /** Only the records after the one with this `seq`. */
  readonly after?: number;
  /** Ends the following by throwing its reason. The run goes on. */
  readonly signal?: AbortSignal;
}

export async function* followRun(
  backend: Backend,
  runId: string,
  options: FollowRunOptions,
): AsyncGenerator<RunRecord> {
  checkName("runId", runId);
  checkKeys("follow", options, ["after", "signal"]);
  checkLimit("after", options.after, 0);
  const { signal = new AbortController().signal } = options;
  let { after = 0 } = options;
  for (let misses = 0; ; ) {
    signal.throwIfAborted();
    // The status is read first, so the entries of a run that has ended are all there.
    const row = await backend.run(runId);
    if (!row && ++misses >= TRIES_TO_FIND) throw runNotFound(runId);
    const isGoingOn = !row || row.status === "running" || row.status === "queued";
    // The first entry of a message is written anew when its run begins.
    const hasEntries = row && !(row.kind === QUEUED && isGoingOn);
    const entries = hasEntries ? await backend.entries(runId, after, PAGE_SIZE) : [];
    for (const entry of entries) yield toRecord(runId, entry);
    after = entries.at(-1)?.seq ?? after;
    if (entries.length > 0) continue;
    if (!isGoingOn) return;
    await sleep(POLL_MS, signal);
  }
}

/** The records after the one with the `seq` of `after`, or nothing if there is no such run. */
export async function readRecords(backend: Backend, runId: string, after: number): Promise<RunRecord[] | undefined> {
  const entries = await backend.entries(runId, after);
  if (entries.length === 0) return after > 0 && (await backend.run(runId)) ? [] : undefined;
  if (after === 0) checkedHeader(runId, entries);
  return entries.map((entry) => toRecord(runId, entry));
}

export function toRecord(runId: string, entry: Entry): RunRecord {
  return { ...bodyOf(entry), runId, seq: entry.seq, at: entry.at };
}

function bodyOf(entry: Entry): RunRecordBody {
  switch (entry.type) {
    case "opened": {
      const { kind, name, input, session, owner, tenant, shape, cwd, agent, joined, forkedFrom, kept, noteOn } = entry;
      const hasHistory = entry.history ? true : undefined;
      return {
        type: "run_start",
        kind,
        name,
        input,
        session,
        owner,
        tenant,
        shape,
        cwd,
        metadata: metadataOf(entry),
        hasHistory,
        agent,
        joined,
        forkedFrom,
        kept,
        noteOn,
      };
    }
    case "resumed":
      return { type: "run_resume", afterDeath: entry.afterDeath };
    case "queued":
      return { type: "run_queued" };
    case "stepped_aside":
      return { type: "step_aside", calls: entry.calls };
    case "came_back": {
      const { turn, calls, messages, history } = entry;
      return { type: "come_back", turn, calls, messages, hasHistory: history ? true : undefined };
    }
    case "dropped":
      return { type: "run_dropped" };
    case "notified":
      return { type: "notified", id: entry.waitId };
    case "feedback":
      return { type: "feedback", rating: entry.rating, comment: entry.comment, by: entry.by };
    case "refused":
      return { type: "answer_refused", key: entry.key };
    case "ended": {
      const end = { type: "run_end", status: entry.status, cutText: entry.cutText } as const;
      if (entry.status === "done") return { ...end, answer: entry.answer };
      if (entry.status === "paused") return { ...end, waits: entry.waits, error: entry.error && errorOf(entry.error) };
      return entry.status === "stopped"
        ? { ...end, reason: entry.reason, detail: entry.detail }
        : { ...end, error: errorOf(entry.error) };
    }
    case "nested":
      return {
        type: "nested_run",
        key: entry.key,
        kind: entry.kind,
        name: entry.name,
        input: entry.input,
        shape: entry.shape,
      };
    case "nested_ended":
      return { type: "nested_end", key: entry.key, status: entry.status, ...causeOf(entry) };
    case "started":
      return {
        type: "step_start",
        key: entry.key,
        kind: entry.kind,
        name: entry.name,
        input: entry.input,
        hooked: entry.hooked,
        cannotAct: entry.cannotAct ?? entry.refused,
        sent: entry.sent,
      };
    case "waiting":
      return { type: "wait", wait: entry.wait };
    case "answered":
      if (entry.channel === undefined)
        return {
          type: "wait_end",
          id: entry.key,
          decision: entry.decision,
          by: entry.by,
          withdraws: entry.withdraws,
          held: entry.held,
          ...(entry.signalKey !== undefined && { hasSignal: true, signalId: entry.signalKey }),
        };
      return { type: "signal", id: entry.key, channel: entry.channel, value: entry.value ?? null };
    case "emitted":
      return { type: "progress", key: entry.key, name: entry.name, data: entry.data };
    case "noted":
      return { type: "note", key: entry.key, value: entry.value };
    default: {
      const end = {
        type: "step_end",
        key: entry.key,
        status: entry.type,
        usage: entry.spend,
        retries: entry.retries,
      } as const;
      if (entry.type === "finished")
        return { ...end, value: entry.value, route: entry.route, facts: entry.facts ?? factsInWords(entry) };
      if (entry.type === "suspended" && entry.haltedBy) return { ...end, ...causeOf(entry.haltedBy) };
      return entry.type === "failed" ? { ...end, error: errorOf(entry.error) } : end;
    }
  }
}

function causeOf({ reason, error }: InnerEnding): { reason?: StopReason; error?: RecordedError } {
  return { reason, error: error && errorOf(error) };
}

function errorOf({ name, message, code, fields, className }: RecordedError): RecordedError {
  return { name, message, code, fields, className };
}
