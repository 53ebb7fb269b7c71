import {
  type Decision,
  type Json,
  type Message,
  type RecordedError,
  ReplayError,
  type RunRecord,
  type Store,
  StoreError,
} from "../index.ts";
import { isRecord, record, tryParseJson } from "../util/index.ts";

// Recordings are stored by users. A change needs a new version, and the old ones must still be read.
const FORMAT = "agentlite-recording";
const VERSION = 1;

type RunStart = Extract<RunRecord, { type: "run_start" }>;
type RunEnd = Extract<RunRecord, { type: "run_end" }>;
type StepStart = Extract<RunRecord, { type: "step_start" }>;

/** A wait, or one attempt at a step that ended with a result or a failure. */
export interface RecordedStep extends Pick<StepStart, "key" | "name" | "input" | "hooked"> {
  readonly kind: StepStart["kind"] | "wait";
  readonly value?: Json;
  readonly error?: RecordedError;
}

export interface RecordedRun {
  readonly kind: string;
  readonly name: string;
  readonly input: Json;
  /** Only in an export, whose test has neither the conversation before the run nor the people who answered it. */
  readonly history?: readonly Message[];
  readonly decisions?: Readonly<Record<string, Decision | undefined>>;
  /** Only for a run that stopped or failed. It is shown, and a replay does not compare it. */
  readonly ending?: Pick<RunEnd, "status" | "reason" | "error">;
  readonly steps: readonly RecordedStep[];
}

/** In the order of the program, and not that in which parallel work happened to end, so that recordings diff well. */
export function recordedSteps(records: readonly RunRecord[]): RecordedStep[] {
  const starts = new Map<string, StepStart>();
  const attempts = new Map<string, RecordedStep[]>();
  const ranks = new Map<string, number>();
  for (const each of records) {
    const key = keyOf(each);
    if (key === undefined) continue;
    for (const path of pathsTo(key)) ranks.set(path, ranks.get(path) ?? ranks.size);
    if (each.type === "step_start") starts.set(key, each);
    // A wait for leave to repeat a step comes of a crash, which a replay does not have.
    if (each.type === "wait" && each.wait.kind !== "rerun") {
      const { id: _id, deadline: _deadline, ...input } = each.wait;
      attempts.set(key, [{ key, kind: "wait", input }]);
    }
    const start = starts.get(key);
    if (!start || each.type !== "step_end") continue;
    if (each.status !== "finished" && each.status !== "failed") continue;
    const { kind, name, input, hooked } = start;
    const result = each.status === "failed" ? { error: each.error } : { value: each.value };
    attempts.set(key, [...(attempts.get(key) ?? []), { key, kind, name, input, hooked, ...result }]);
  }
  const order = (key: string): string =>
    pathsTo(key)
      .map((path) => `${ranks.get(path)}`.padStart(9, "0"))
      .join();
  const ordered = [...attempts].map(([key, steps]) => ({ order: order(key), steps }));
  return ordered.sort((a, b) => (a.order < b.order ? -1 : 1)).flatMap(({ steps }) => steps);
}

function keyOf(each: RunRecord): string | undefined {
  if (each.type === "wait") return each.wait.id;
  return "key" in each ? each.key : undefined;
}

function pathsTo(key: string): string[] {
  return key.split("/").map((_, i, names) => names.slice(0, i + 1).join("/"));
}

async function readRun(store: Store, runId: string): Promise<{ start: RunStart; records: RunRecord[] }> {
  const records = (await store.getRecords(runId)) ?? [];
  const [start] = records;
  if (start?.type === "run_start") return { start, records };
  throw new StoreError("run_not_found", `The store has no run "${runId}". List its runs to see their ids.`);
}

export async function recordRun(store: Store, runId: string): Promise<RecordedRun> {
  const { start, records } = await readRun(store, runId);
  return {
    kind: start.kind,
    name: start.name,
    input: start.input,
    ending: endingOf(records),
    steps: recordedSteps(records),
  };
}

function endingOf(records: readonly RunRecord[]): RecordedRun["ending"] {
  const { status, reason, error } = records.findLast((each) => each.type === "run_end") ?? {};
  return status === "stopped" || status === "failed" ? { status, reason, error } : undefined;
}

/** A stored run as one that a test can repeat in one go: with its history, its decisions and each step's last attempt. */
export async function exportRun(store: Store, runId: string): Promise<RecordedRun> {
  const { start, records } = await readRun(store, runId);
  const history = await store.getStartingHistory(runId);
  if (!history) {
    const message = `The conversation before run ${runId} has been pruned, so it could not be replayed. Export a later run.`;
    throw new StoreError("run_not_found", message);
  }
  const waitEnds = records.filter((each) => each.type === "wait_end");
  const signals = records.filter((each) => each.type === "signal");
  const signalIds = new Map(waitEnds.map(({ id, signalId }) => [id, signalId]));
  const signalValues = new Map(signals.map(({ id, value }) => [id, value]));
  const withSignal = (step: RecordedStep): RecordedStep => {
    const signalId = signalIds.get(step.key);
    return signalId === undefined ? step : { ...step, value: signalValues.get(signalId) };
  };
  const wasAnswered = waitEnds.length > 0 || signals.length > 0;
  const attempts = recordedSteps(records);
  const lastAttempts = attempts.filter((step, i) => attempts[i + 1]?.key !== step.key);
  return {
    kind: start.kind,
    name: start.name,
    input: start.input,
    history: start.hasHistory ? history : undefined,
    decisions: wasAnswered ? Object.fromEntries(waitEnds.map(({ id, decision }) => [id, decision])) : undefined,
    ending: endingOf(records),
    steps: lastAttempts.map(withSignal),
  };
}

/** JSON Lines: a heading, then a line for each run, followed by one for each of its steps. */
export function formatRecording(runs: readonly RecordedRun[]): string {
  const lines = runs.flatMap(({ steps, ...run }) => [{ run }, ...steps]);
  return [{ format: FORMAT, version: VERSION }, ...lines].map((line) => `${JSON.stringify(line)}\n`).join("");
}

export function parseRecording(text: string, path: string): RecordedRun[] {
  const refuse = (why: string): ReplayError => new ReplayError("invalid_recording", `${path}${why}`);
  const again = "Restore it, or record it again with AGENTLITE_RECORD=1.";
  const [heading, ...lines] = text.trim().split("\n");
  const { format, version } = record(tryParseJson(heading!));
  if (format !== FORMAT) throw refuse(` is not a recording. ${again}`);
  if (version !== VERSION)
    throw refuse(` has version ${String(version)}, and this AgentLite reads ${VERSION}. Upgrade AgentLite.`);
  const runs: (RecordedRun & { steps: RecordedStep[] })[] = [];
  lines.forEach((line, index) => {
    if (!line.trim()) return;
    const value = tryParseJson(line);
    const run = runs.at(-1);
    // A line of the right outline is trusted; what is wrong inside it shows as a difference.
    if (isRecord(value) && isRecord(value.run)) runs.push({ ...(value.run as unknown as RecordedRun), steps: [] });
    else if (run && isRecord(value) && typeof value.key === "string") run.steps.push(value as unknown as RecordedStep);
    else throw refuse(`:${index + 2}: this line is not a run or a step. ${again}`);
  });
  return runs;
}
