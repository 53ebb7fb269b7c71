import { setTimeout as sleep } from "node:timers/promises";
import { ConfigError, type Json, type RunEvent, type Store } from "../index.ts";
import { excerpt, tryParseJson } from "../util/index.ts";
import { StoreInside } from "../runs/internal.ts";
import {
  connectTemporal,
  type Runnable,
  runWorker,
  type TemporalClient,
  type TemporalOptions,
} from "../runner/temporal/index.ts";
import { configFor } from "./config.ts";
import { budgetOf, type Flags } from "./flags.ts";
import { EXIT, type Io, note, printable, printJson } from "./io.ts";
import { programsOf } from "./load-module.ts";
import { withStore } from "./open-store.ts";
import { readPipedInput } from "./piped-input.ts";
import { Printer } from "./printer.ts";
import { reportOutcome } from "./report.ts";
import { withSetup } from "./setup.ts";

const STEPS_POLL_MS = 200;

export interface SubmitFlags extends Flags {
  readonly program: string;
  readonly id?: string;
  readonly input?: string;
  readonly follow?: boolean;
}

export function worker(flags: Flags & { concurrency?: number }, io: Io): Promise<number> {
  checkNamed(flags);
  if (flags.maxCost ?? flags.maxTokens)
    throw new ConfigError("invalid_option", "A budget belongs to a run. Give --max-cost or --max-tokens to submit.");
  return withSetup(flags, io, async (setup) => {
    const { program, deps, depsFor, store } = setup;
    const all = { default: program, ...(flags.module ? programsOf(setup) : await pipelines(flags, io)) };
    const onEvent = (event: RunEvent): void =>
      event.type === "run_end" && event.depth === 0
        ? note(io, `${event.runId}: ${event.status}${event.code ? ` (${event.code})` : ""}`)
        : undefined;
    const onReady = (): void => note(io, `Ready to run: ${Object.keys(all).join(", ")}`, "green");
    const { concurrency } = flags;
    await runWorker({
      ...connectionOf(flags, store),
      programs: all,
      deps,
      depsFor,
      concurrency,
      signal: io.signal,
      onEvent,
      onReady,
      ownsProcess: true,
    });
    return EXIT.done;
  });
}

export async function submit(words: readonly string[], flags: SubmitFlags, io: Io): Promise<number> {
  const typed = words.join(" ").trim();
  const text =
    flags.input ??
    [typed, await readPipedInput(io, { isOptional: typed !== "" || flags.id !== undefined })]
      .filter(Boolean)
      .join("\n\n");
  // It was parsed from JSON, or is text.
  const input = (flags.input === undefined ? text : tryParseJson(text)) as Json | undefined;
  if (input === undefined)
    throw new ConfigError("invalid_option", `--input must be JSON, but is ${excerpt(text, 80)}.`);
  const noPrompt = new ConfigError(
    "invalid_prompt",
    'There is no prompt. Write agentlite submit "your question", or pass --input JSON.',
  );
  if (input === "" && flags.id === undefined) throw noPrompt;
  return withClient(flags, async (client, store) => {
    // A run that is resumed has its input.
    const earlier = flags.id === undefined ? undefined : await store.getRun(flags.id);
    if (input === "" && !earlier) throw noPrompt;
    const hasStoredLimits =
      earlier !== undefined && (await new StoreInside(store).past(earlier.id)).limits !== undefined;
    const budget = budgetOf({ ...flags, hasStoredLimits });
    const { program, id, session, owner, tenant } = flags;
    const resumed = input === "" ? earlier?.id : undefined;
    if (resumed !== undefined) await client.resume(resumed, { budget });
    const runId = resumed ?? (await client.submit(program, input, { runId: id, session, owner, tenant, budget }));
    if (flags.follow) return (note(io, `Submitted ${runId}`), followAndReport({ client, store }, runId, flags, io));
    if (flags.json) printJson(io, { status: "submitted", runId });
    else io.stdout.write(`${printable(runId)}\n`);
    return EXIT.done;
  });
}

export function follow(runId: string, flags: Flags, io: Io): Promise<number> {
  return withClient(flags, (client, store) => followAndReport({ client, store }, runId, flags, io));
}

export function withClient<T>(flags: Flags, use: (client: TemporalClient, store: Store) => Promise<T>): Promise<T> {
  checkNamed(flags);
  return withStore(flags, { creates: true }, async (store) => {
    const client = await connectTemporal(connectionOf(flags, store));
    return use(client, store).finally(() => client.close());
  });
}

async function followAndReport(
  { client, store }: { client: TemporalClient; store: Store },
  runId: string,
  flags: Flags,
  io: Io,
): Promise<number> {
  const following = client.follow(runId, { signal: io.signal });
  let isOver = false;
  const ended = following.catch(() => {}).finally(() => (isOver = true));
  for (let after = 0, isLast = false; !isLast; await Promise.race([ended, sleep(STEPS_POLL_MS)])) {
    isLast = isOver;
    // If the store fails, `following` says so or outlasts it.
    for (const record of (await store.getRecords(runId, { after }).catch(() => [])) ?? []) {
      after = record.seq;
      if (record.type === "step_start") note(io, `${record.key} ${record.name ?? ""}`.trim());
    }
  }
  const outcome = await following;
  if (outcome.status === "done") new Printer(io, { showsText: !flags.json }).answer(outcome.answer);
  return reportOutcome(outcome, flags, io);
}

async function pipelines(flags: Flags, io: Io): Promise<Record<string, Runnable>> {
  const [{ buildPipeline }, config] = await Promise.all([import("./pipeline.ts"), configFor(flags, io)]);
  const names = ["resolve", "revise", "review", "audit"] as const;
  const built = names.map(async (pipeline) => [pipeline, await buildPipeline(config, { ...flags, pipeline }, io)]);
  return Object.fromEntries(await Promise.all(built));
}

function checkNamed({ temporal }: Flags): void {
  if (!temporal)
    throw new ConfigError("invalid_option", "Name the server with --temporal HOST:PORT, or TEMPORAL_ADDRESS.");
}

function connectionOf({ temporal: address = "", namespace, queue }: Flags, store: Store): TemporalOptions {
  return { address, namespace, queue, store, apiKey: process.env.TEMPORAL_API_KEY || undefined };
}
