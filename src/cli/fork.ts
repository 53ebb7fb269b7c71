/** `agentlite fork`: tries a run again from one step, as a new run that belongs to the command. */
import { ConfigError, type Json } from "../index.ts";
import { excerpt, record, tryParseJson } from "../util/index.ts";
import { type Header, StoreInside } from "../runs/internal.ts";
import type { Flags } from "./flags.ts";
import { type Io, note } from "./io.ts";
import { loadModule, programsOf } from "./load-module.ts";
import { withStore } from "./open-store.ts";
import { runAndReport } from "./run.ts";
import { flagsToStore, withSetup } from "./setup.ts";
import { isOurs, isServed, isSubmitted, withStoredFlags } from "./stored-flags.ts";

export interface ForkFlags extends Flags {
  readonly at: string;
  readonly value?: string;
}

export async function fork(runId: string, { at, value: text, ...given }: ForkFlags, io: Io): Promise<number> {
  const value = text === undefined ? undefined : parseValue(text);
  const header = await withStore(given, { creates: false }, (store) => new StoreInside(store).header(runId));
  checkCanFork(runId, header, given);
  // A fork has the limits that the original began with.
  return withStoredFlags({ header, hasStoredLimits: header.budget !== undefined }, given, async (stored) => {
    const programName = stored.programName ?? (await programNameOf(header, stored));
    const forkModel = stored.module ? (given.model ?? forkModelOf(header)) : undefined;
    const flags = { ...stored, programName, forkModel };
    // The program is built first, so that a wrong flag leaves no fork behind.
    return withSetup(flags, io, async (setup) => {
      const metadata = { ...header.metadata, ...flagsToStore(flags) };
      const forkId = await setup.store.forkRun(runId, { at, value, asksFirst: !given.yes, metadata });
      note(io, `Forked ${runId} at ${at} as ${forkId}.`);
      return runAndReport(header.input, setup, { runId: forkId });
    });
  });
}

/** A fork of a fork keeps its model, whether the command or a server made it. */
function forkModelOf({ options }: Header): string | undefined {
  const { forkModel } = record(options);
  return typeof forkModel === "string" ? forkModel : undefined;
}

function parseValue(text: string): Json {
  const value = tryParseJson(text);
  // It was parsed from JSON.
  if (value !== undefined) return value as Json;
  const next = `Text needs its quotes, as in --value '"sold out"'.`;
  throw new ConfigError("invalid_option", `--value must be JSON, but is ${excerpt(text, 80)}. ${next}`);
}

function checkCanFork(runId: string, header: Header, given: Flags): void {
  const stored = record(header.options);
  if (stored.command || stored.pipeline) {
    const why = `Run ${runId} is a fix or a pipeline, and a fork cannot put its files back as they were.`;
    throw new ConfigError("invalid_option", `${why} Start a new run.`);
  }
  const isCommands = isOurs(header) && !isServed(header) && !isSubmitted(header);
  if (!isCommands && !given.module) {
    const why = `Run ${runId} was started by a server, a worker or a program of your own.`;
    throw new ConfigError("module_needed", `${why} Name its code with --module FILE.`);
  }
}

/** Which of a module's `programs` began the run, unless that was its default export. */
async function programNameOf(header: Header, { module }: Flags): Promise<string | undefined> {
  const { served, submitted, module: storedModule } = record(header.options);
  const key = served ?? submitted;
  if (typeof key === "string") return key;
  if (!module || storedModule) return undefined;
  const user = await loadModule(module);
  if (user.program.name === header.name) return undefined;
  return Object.entries(programsOf(user)).find(([, { name }]) => name === header.name)?.[0];
}
