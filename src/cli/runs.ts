import { writeFileSync } from "node:fs";
import { ConfigError, type EraseTarget, type RunDetails, type RunSummary } from "../index.ts";
import { errorMessage, mapStrings } from "../core/internal.ts";
import { excerpt, plural, sameJson } from "../util/index.ts";
import { StoreInside } from "../runs/internal.ts";
import { taskOf } from "../ui/report/internal.ts";
import { exportRun, formatRecording, scrubber } from "../testing/internal.ts";
import type { Flags } from "./flags.ts";
import { EXIT, type Io, note, printable, printJson } from "./io.ts";
import { whichStore, withStore } from "./open-store.ts";

export interface RunsFlags extends Flags {
  readonly status?: RunSummary["status"];
  readonly after?: string;
  readonly limit: number;
}

export function list(flags: RunsFlags, io: Io): Promise<number> {
  return withStore(flags, { creates: false }, async (store) => {
    const { status, session, owner, tenant, after, limit } = flags;
    const found = await store.listRuns({ status, session, owner, tenant, after, limit: limit + 1 });
    const summaries = found.slice(0, limit);
    const next = found.length > limit ? summaries.at(-1)?.id : undefined;
    const runs = (await Promise.all(summaries.map(({ id }) => store.getRun(id)))).filter((run) => run !== undefined);
    if (flags.json) printJson(io, { status: "done", runId: null, runs, next });
    else if (runs.length === 0) note(io, `No runs.${whichStore(flags)}`);
    else {
      const rowOf = (run: RunDetails): string[] => {
        const task = sameJson(run.input, {}) ? taskOf(run) : run.input;
        const input = typeof task === "string" ? task : JSON.stringify(task);
        return [
          run.id,
          run.status,
          new Date(run.createdAt).toLocaleString("sv").slice(0, 16),
          run.name,
          run.session ?? "-",
          excerpt(input, 40),
        ];
      };
      const rows = runs.map(rowOf);
      io.stdout.write(printable(table([["ID", "STATUS", "STARTED", "PROGRAM", "SESSION", "INPUT"], ...rows])));
      if (next !== undefined) note(io, `There are more. Raise --limit, or go on with --after ${next}.`);
    }
    return EXIT.done;
  });
}

export function prune(flags: Flags & { olderThan: number }, io: Io): Promise<number> {
  return withStore(flags, { creates: false }, async (store) => {
    const deleted = await store.prune({ olderThanMs: flags.olderThan * 86_400_000 });
    if (flags.json) printJson(io, { status: "done", runId: null, deleted });
    else io.stdout.write(`Deleted ${plural(deleted.length, "run")}.\n`);
    return EXIT.done;
  });
}

export async function erase(flags: Flags & { run?: string }, io: Io): Promise<number> {
  const { owner, tenant, session, run: runId } = flags;
  const targets: EraseTarget[] = [];
  if (owner !== undefined) targets.push(tenant === undefined ? { owner } : { owner, tenant });
  else if (tenant !== undefined) targets.push({ tenant });
  if (session !== undefined) targets.push({ session });
  if (runId !== undefined) targets.push({ runId });
  const [target] = targets;
  if (!target || targets.length > 1) {
    throw new ConfigError(
      "invalid_option",
      "Say what to erase, with exactly one of --tenant, --owner, --session and --run.",
    );
  }
  const { runs, sessions } = await withStore(flags, { creates: false }, (store) => store.erase(target));
  if (flags.json) printJson(io, { status: "done", runId: null, runs, sessions });
  else if (runs.length + sessions.length === 0)
    io.stdout.write(`The store has nothing of that, so nothing was erased.${whichStore(flags)}\n`);
  else io.stdout.write(`Erased ${plural(runs.length, "run")} and ${plural(sessions.length, "session")}.\n`);
  return EXIT.done;
}

/** Whichever process has the run notices, so this needs neither its code nor Temporal. */
export function cancel(runId: string, flags: Flags, io: Io): Promise<number> {
  return withStore(flags, { creates: false }, async (store) => {
    const before = await store.getRun(runId);
    await store.cancel(runId);
    const { status = "stopped" } = (await store.getRun(runId)) ?? {};
    if (flags.json) printJson(io, { status: "done", runId });
    const wasStopped = status === "stopped" && before?.status !== "stopped";
    note(
      io,
      wasStopped ? `Run ${runId} has stopped.` : `Run ${runId} had ended already (${status}), and stays as it is.`,
    );
    return EXIT.done;
  });
}

export function exportRecording(runId: string, flags: Flags & { out?: string }, io: Io): Promise<number> {
  return withStore(flags, { creates: false }, async (store) => {
    const { cwd } = await new StoreInside(store).header(runId);
    const recording = formatRecording([mapStrings(await exportRun(store, runId), scrubber(cwd).hide)]);
    if (flags.out !== undefined) save(flags.out, recording, "--out");
    if (flags.json) printJson(io, { status: "done", runId, ...(flags.out ? { file: flags.out } : { recording }) });
    else if (flags.out === undefined)
      for (const line of recording.trimEnd().split("\n")) printJson(io, JSON.parse(line));
    return EXIT.done;
  });
}

export async function exportCase(runId: string, flags: Flags & { out?: string }, io: Io): Promise<number> {
  const { appendCase, caseOfRun } = await import("../evals/internal.ts");
  const made = await withStore(flags, { creates: false }, (store) => caseOfRun(store, runId));
  const { out: file } = flags;
  if (file === undefined) {
    printJson(io, flags.json ? { status: "done", runId, case: made } : made);
    return EXIT.done;
  }
  const added = await appendCase(file, made);
  if (flags.json) printJson(io, { status: "done", runId, file, added });
  else if (added) note(io, `Added the case ${made.id} to ${file}. Write the right answer there as "expected".`);
  else note(io, `${file} already has the case ${made.id}, so it is unchanged.`);
  return EXIT.done;
}

export function save(path: string, text: string, flag: string): void {
  try {
    writeFileSync(path, text);
  } catch (cause) {
    throw new ConfigError("invalid_option", `Cannot write ${path} (${errorMessage(cause)}). Check ${flag}.`, { cause });
  }
}

function table(rows: readonly (readonly string[])[]): string {
  const widths = rows[0]!.map((_, column) => Math.max(...rows.map((row) => row[column]!.length)));
  return rows
    .map(
      (row) =>
        `${row
          .map((cell, column) => cell.padEnd(widths[column]!))
          .join("  ")
          .trimEnd()}\n`,
    )
    .join("");
}
