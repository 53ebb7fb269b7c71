/** `agentlite check`: builds the new code for each unfinished run, and says which runs it would fail or strand. */
import { ConfigError, type Store } from "../index.ts";
import { loadConfig } from "../config/index.ts";
import { plural, record } from "../util/index.ts";
import type { CheckableProgram, CheckedRun, CheckRunsOptions, RunsReport } from "../testing/index.ts";
import {
  checkRun,
  choosePrograms,
  notChecked,
  readRun,
  reportOn,
  type StoredRun,
  unfinishedRuns,
} from "../testing/internal.ts";
import { describeWait } from "./ask.ts";
import type { Flags } from "./flags.ts";
import { EXIT, type Io, printable, printJson } from "./io.ts";
import { loadModule, programsOf, type UserProgram } from "./load-module.ts";
import { withStoreUnchanged } from "./open-store.ts";
import { withPrograms } from "./served-programs.ts";
import { withProgram } from "./setup.ts";
import { isOurs, isServed, isSubmitted, withStoredFlags } from "./stored-flags.ts";

export interface CheckFlags extends Flags, Pick<CheckRunsOptions, "status"> {
  readonly enterCode?: boolean;
}

interface Code extends Pick<UserProgram, "deps" | "depsFor"> {
  programsFor(run: StoredRun): CheckableProgram[];
}

/** A way to build code. The runs whose sources have the same `key` share one build. */
interface Source {
  readonly key: string;
  build(use: (code: Code) => Promise<number>): Promise<number>;
}

const PIPELINES = ["resolve", "revise", "review", "audit"];

export async function check({ status, enterCode, ...flags }: CheckFlags, io: Io): Promise<number> {
  // A module that does not load is an error, whether or not there are runs.
  const user = flags.module ? await loadModule(flags.module) : undefined;
  const report = await withStoreUnchanged(flags, (store) => checkStore(store, { user, status, enterCode, flags, io }));
  if (flags.json) printJson(io, { status: report.ok ? "done" : "failed", runId: null, ...report });
  else io.stdout.write(printable(describeReport(report)));
  return report.ok ? EXIT.done : EXIT.goalMissed;
}

interface Checking extends Pick<CheckFlags, "status" | "enterCode"> {
  readonly user: UserProgram | undefined;
  readonly flags: Flags;
  readonly io: Io;
}

async function checkStore(store: Store, checking: Checking): Promise<RunsReport> {
  const { signal } = checking.io;
  const summaries = await unfinishedRuns(store, checking.status);
  const checked = new Map<string, CheckedRun>();
  const groups = new Map<string, { source: Source; runs: StoredRun[] }>();
  for (const summary of summaries) {
    const run = await readRun(store, summary);
    if ("verdict" in run) {
      checked.set(summary.id, run);
      continue;
    }
    const source = sourceOf(run, checking);
    if (!groups.has(source.key)) groups.set(source.key, { source, runs: [] });
    groups.get(source.key)?.runs.push(run);
  }
  for (const { source, runs } of groups.values()) {
    const giveUp = (some: readonly StoredRun[], error: unknown): void => {
      signal.throwIfAborted();
      for (const { summary } of some) if (!checked.has(summary.id)) checked.set(summary.id, notChecked(summary, error));
    };
    const checkAll = async (code: Code): Promise<number> => {
      for (const run of runs) {
        try {
          checked.set(
            run.summary.id,
            await checkRun(run, { ...code, programs: code.programsFor(run), entersCode: checking.enterCode, signal }),
          );
        } catch (error) {
          giveUp([run], error);
        }
      }
      return EXIT.done;
    };
    await source.build(checkAll).catch((error: unknown) => giveUp(runs, error));
  }
  return reportOn(summaries.flatMap(({ id }) => checked.get(id) ?? []));
}

function sourceOf({ past: { header }, isQueued }: StoredRun, checking: Checking): Source {
  const { user, flags, io } = checking;
  const stored = record(header.options);
  const isForWorker = isSubmitted(header) || (isQueued && !isServed(header) && header.whenBusy === undefined);
  const isCommands = isOurs(header) && !isServed(header) && !isForWorker;
  const isWorkersPipeline =
    isForWorker && !user && PIPELINES.some((name) => name === (stored.submitted ?? header.name));
  if (stored.command || stored.pipeline || isWorkersPipeline) {
    const why = "It is a fix or a pipeline, whose stages work on files, so a check does not enter it.";
    const error = new ConfigError("not_checkable", `${why} Let it finish, or erase it.`);
    return { key: "pipeline", build: () => Promise.reject(error) };
  }
  if (isCommands && !(user && stored.module)) {
    const given = { trust: true, ...(flags.config && { config: flags.config }) };
    const build: Source["build"] = (use) =>
      withStoredFlags({ header, hasStoredLimits: true }, given, (all) =>
        withProgram(all, io, ({ program, deps }) => use({ deps, programsFor: () => [program] })),
      );
    return { key: JSON.stringify([header.cwd, stored, stored.programName && [header.owner, header.tenant]]), build };
  }
  if (user) {
    const programs = { default: user.program, ...programsOf(user) };
    const { deps, depsFor } = user;
    return {
      key: "module",
      build: (use) => use({ deps, depsFor, programsFor: (run) => choosePrograms(run, programs) }),
    };
  }
  if (stored.served === "default") return { key: "served", build: (use) => withConfigAgents(checking, use) };
  if (!isForWorker) return { key: "config", build: (use) => withConfigAgents(checking, use, { mustBeNamed: true }) };
  const build: Source["build"] = (use) =>
    withProgram(flags, io, ({ program }) => use({ programsFor: (run) => choosePrograms(run, { default: program }) }));
  return { key: "worker", build };
}

/** A run that no agent of the config answers to may be a module's, so the check cannot say that its program is gone. */
async function withConfigAgents(
  { flags, io }: Checking,
  use: (code: Code) => Promise<number>,
  { mustBeNamed = false } = {},
): Promise<number> {
  const names = Object.keys((await loadConfig(flags.config)).data.agents);
  const moduleNeeded = new ConfigError("module_needed", "No agent of the config has its name. Pass --module FILE.");
  if (mustBeNamed && names.length === 0) throw moduleNeeded;
  return withPrograms(flags, io, ({ agents }) =>
    use({
      programsFor(run) {
        const { served } = record(run.past.header.options);
        const isKnown = typeof served === "string" ? Object.hasOwn(agents, served) : names.includes(run.summary.name);
        if (!isKnown) throw moduleNeeded;
        // The config's agents are `Agent`s.
        return choosePrograms(run, agents as unknown as Record<string, CheckableProgram>);
      },
    }),
  );
}

const HEADINGS = { fails: "would fail", stranded: "would be stranded", unchecked: "could not be checked" } as const;

function describeReport({ runs }: RunsReport): string {
  const lines: string[] = [];
  for (const { runId, name, status, verdict, step, reason, stranded } of runs) {
    if (verdict === "fine" || verdict === "skipped") continue;
    lines.push(`${runId} (${name}, ${status}) ${HEADINGS[verdict]}${step ? ` at ${step}` : ""}`);
    if (reason) lines.push(indented(reason, 2));
    for (const each of stranded)
      lines.push(indented(`${each.wait.id}: ${describeWait(each.wait)}`, 2), indented(each.reason, 4));
  }
  const notEntered = runs.flatMap(({ runId, notEntered: keys = [] }) => keys.map((key) => `  ${runId}: ${key}`));
  if (notEntered.length > 0) {
    lines.push(
      "These can act, so they were not entered. With deps that cannot write, pass --enter-code.",
      ...notEntered,
    );
  }
  const counts = Object.entries({ fine: "fine", ...HEADINGS, skipped: "already over" }).flatMap(([verdict, words]) => {
    const count = runs.filter((run) => run.verdict === verdict).length;
    return count > 0 ? [`${count} ${words}`] : [];
  });
  const total = `${plural(runs.length, "unfinished run")}: ${counts.join(", ")}.`;
  return `${[...lines, runs.length > 0 ? total : "There are no unfinished runs to check."].join("\n")}\n`;
}

function indented(text: string, width: number): string {
  return text.replace(/^/gm, " ".repeat(width));
}
