import { ConfigError, type DepsFor, type RunSummary, type Store } from "../index.ts";
import { checkKeys } from "../core/internal.ts";
import { isRecord } from "../util/index.ts";
import { type CheckableProgram, type CheckedRun, checkRun, notChecked, readRun } from "./check-run.ts";
import { choosePrograms } from "./choose-programs.ts";

const UNFINISHED: NonNullable<CheckRunsOptions["status"]> = [
  "queued",
  "running",
  "crashed",
  "paused",
  "stopped",
  "failed",
];

export interface CheckRunsOptions {
  readonly store: Store;
  /** The new code. A run that was served or submitted finds its program by this key, and any other by its `name`. */
  readonly programs: Readonly<Record<string, CheckableProgram>>;
  readonly deps?: unknown;
  /** Gives one owner's deps, in place of `deps`. */
  readonly depsFor?: DepsFor;
  /** Only the runs in these states. @default all but `done` */
  readonly status?: readonly Exclude<RunSummary["status"], "done">[];
  /** Also enters the tools, nodes and steps that were under way and can act. Give it only `deps` that cannot write. */
  readonly entersCode?: boolean;
  readonly signal?: AbortSignal;
}

export interface RunsReport {
  /** Whether every run is `fine` or `skipped`. */
  readonly ok: boolean;
  /** Newest first. */
  readonly runs: readonly CheckedRun[];
}

/**
 * Says which of a store's unfinished runs new code would fail or strand. It calls no model, takes no new step and
 * writes nothing to the store. It enters no node, and no tool that is not `readOnly`.
 *
 * @example
 * const { ok, runs } = await checkRuns({ store, programs: { support } });
 */
export async function checkRuns(options: CheckRunsOptions): Promise<RunsReport> {
  checkOptions(options);
  const { store, programs, deps, depsFor, status, entersCode, signal } = options;
  const checked: CheckedRun[] = [];
  for (const summary of await unfinishedRuns(store, status)) {
    const run = await readRun(store, summary);
    try {
      if ("verdict" in run) checked.push(run);
      else
        checked.push(
          await checkRun(run, { programs: choosePrograms(run, programs), deps, depsFor, entersCode, signal }),
        );
    } catch (error) {
      signal?.throwIfAborted();
      checked.push(notChecked(summary, error));
    }
  }
  return reportOn(checked);
}

/** One listing is used for all states, so that a run that moves from one to another meanwhile is not missed. */
export async function unfinishedRuns(store: Store, states = UNFINISHED): Promise<RunSummary[]> {
  return (await store.listRuns()).filter(({ status }) => status !== "done" && states.includes(status));
}

export function reportOn(runs: readonly CheckedRun[]): RunsReport {
  return { ok: runs.every(({ verdict }) => verdict === "fine" || verdict === "skipped"), runs };
}

function checkOptions(options: CheckRunsOptions): void {
  const invalid = (message: string): ConfigError => new ConfigError("invalid_option", message);
  if (typeof options?.store?.getRun !== "function")
    throw invalid("checkRuns needs an open store, as in checkRuns({ store, programs }).");
  checkKeys("checkRuns", options, ["store", "programs", "deps", "depsFor", "status", "entersCode", "signal"]);
  const { programs, status = UNFINISHED } = options;
  const given = isRecord(programs) ? Object.values(programs) : [];
  if (given.length === 0 || !given.every((program) => typeof program?.start === "function"))
    throw invalid("programs must hold your agents and graphs by name, as in { support: agent }.");
  if (!Array.isArray(status) || status.length === 0 || !status.every((each) => UNFINISHED.includes(each)))
    throw invalid(`status must be a list of some of ${UNFINISHED.join(", ")}.`);
}
