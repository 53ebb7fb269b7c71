import type { JsonObject } from "../index.ts";
import type { Config } from "../config/index.ts";
import { errorCode } from "../core/internal.ts";
import { isRecord, record, sleep } from "../util/index.ts";
import { parseRepository, parseTarget, whereabouts } from "../coding/forge/internal.ts";
import {
  auditPipeline,
  type Ending,
  type ForgePipeline,
  type ForgePipelineOptions,
  resolvePipeline,
  reviewPipeline,
  revisePipeline,
  type SentPost,
} from "../coding/pipelines/index.ts";
import { configFor } from "./config.ts";
import { budgetOf, type Flags } from "./flags.ts";
import { EXIT, type Io, note, printable, printJson } from "./io.ts";
import { withStore } from "./open-store.ts";
import { Printer } from "./printer.ts";
import { reportOutcome, usageLine } from "./report.ts";
import { flagsToStore, providerOf, retryBusyForMs } from "./setup.ts";

const PIPELINES = { resolve: resolvePipeline, revise: revisePipeline, review: reviewPipeline, audit: auditPipeline };

/** What is said of each ending that has missed the goal. */
const MISSES: Partial<Record<Ending, string>> = {
  cut_off: "The model reached a limit before it had answered. Run the command again to go on from what it pushed.",
  gate_failed: "The change did not pass the checks. The pull request has their output.",
  points_open: "The model did not answer every point. Run the command again to have it take up the rest.",
  checks_red: "A check of the pull request fails, and nothing was changed. Say what to do with --instruction.",
  checks_unknown: "There are no new reviews, but whether the checks pass is not known.",
  conflicts:
    "The pull request conflicts with its base. Run this again to have that resolved. If that does not help, merge the base yourself.",
  round_limit: "The pull request has had all of its rounds. Raise pipelines.max_rounds to go on.",
  time_limit: "The time to follow the pull request is up. Raise pipelines.follow.days, or run this again.",
  closed: "The pull request was closed without being merged.",
  claim_unchecked: "Nothing was posted. Try a larger --model, or name the file with --instruction.",
};

/** Each pipeline checks its own input. */
export async function buildPipeline(config: Config, flags: Flags, io: Io): Promise<ForgePipeline<JsonObject>> {
  const models = Object.keys(config.data.models).map((name) => [
    name,
    config.createProvider(name, { checksKey: false, retryBusyForMs: retryBusyForMs(flags, io) }),
  ]);
  const options: ForgePipelineOptions = {
    provider: await providerOf(config, flags, io),
    models: Object.fromEntries(models),
    forges: config.forges(),
    // A config that merely lies in this folder may be any branch's.
    settings: flags.config === undefined ? undefined : config.data.pipelines,
    dryRun: flags.dryRun,
    sandbox: flags.sandbox !== false,
    timeoutMs: flags.timeout && Math.ceil(flags.timeout * 1000),
    secrets: config.secrets(),
    passEnv: flags.passEnv,
    logger: { info: (message) => note(io, message), warn: (message) => note(io, message, "yellow") },
  };
  return PIPELINES[flags.pipeline!](options) as ForgePipeline<unknown>;
}

/** `runId` resumes a run. */
export async function runPipeline(input: unknown, flags: Flags, io: Io, runId?: string): Promise<number> {
  const config = await configFor(flags, io);
  if (flags.pipeline === "review" && record(input).target === undefined)
    return (await import("./review-local.ts")).reviewLocally({ config, input, runId }, flags, io);
  await checkTarget(input, config, flags);
  const pipeline = await buildPipeline(config, flags, io);
  const { onEvent } = new Printer(io, { showsText: false });
  const outcome = await withStore(flags, { creates: true }, async (store) => {
    const options = {
      store,
      runId,
      intent: runId === undefined ? ("start" as const) : ("resume" as const),
      signal: io.signal,
      budget: budgetOf(flags),
      metadata: flagsToStore(flags),
      onEvent,
    };
    // The input is the command's arguments, or was stored.
    let last = await pipeline.start((isRecord(input) ? input : {}) as JsonObject, options).outcome;
    // A run that follows a pull request pauses between its looks, and nobody else is there to wake it.
    while (last.status === "paused" && last.waits.every(({ kind }) => kind === "timer")) {
      const wakeAt = Math.min(...last.waits.map(({ deadline = 0 }) => deadline));
      if (
        !(await sleep(wakeAt - Date.now(), io.signal).then(
          () => true,
          () => false,
        ))
      )
        break;
      last = await pipeline.resumeRun(last.runId, { ...options, runId: undefined }).outcome;
    }
    return last;
  });
  if (outcome.status !== "done") {
    const exitCode = reportOutcome(outcome, flags, io);
    if (outcome.status === "failed" && errorCode(outcome.error) === "sandbox_unavailable")
      note(io, "To do that, pass --no-sandbox.");
    return io.signal.aborted ? EXIT.interrupted : exitCode;
  }

  const { answer, ...rest } = outcome;
  if (flags.json) printJson(io, { ...rest, ...answer, dryRun: flags.dryRun ?? false });
  else io.stdout.write(printable(answer.sent.map(describe).join("\n")));
  const miss = answer.ending && MISSES[answer.ending];
  if (miss) note(io, miss, "yellow");
  else if (answer.ending === "nothing_new") note(io, "There is nothing new on the pull request.");
  else if (answer.sent.length === 0) note(io, "There was nothing to post.");
  if (flags.dryRun && answer.sent.length > 0) note(io, "This was a dry run, so nothing was sent.", "yellow");
  note(io, usageLine(outcome.usage));
  const isDraft = answer.ending !== "merged" && answer.sent.some(({ kind }) => kind === "draft_pull_request");
  return miss || isDraft ? EXIT.goalMissed : EXIT.done;
}

/** A wrong argument is reported before a missing model is. */
async function checkTarget(input: unknown, config: Config, { pipeline }: Flags): Promise<void> {
  const target = isRecord(input) && typeof input.target === "string" ? input.target : undefined;
  (pipeline === "audit" ? parseRepository : parseTarget)(target, await whereabouts(".", config.forges()));
}

function describe({ kind, title, body, labels, comments = [], branch, diff, url }: SentPost): string {
  const head = `${kind.replaceAll("_", " ")}${title ? `: ${title}` : ""}`;
  if (url) return `${head}\n${url}\n`;
  const lines = comments.map((each) => `${each.path}:${each.line}: ${each.body}`);
  const parts = [
    head,
    branch && `branch: ${branch}`,
    labels?.length && `labels: ${labels.join(", ")}`,
    body,
    ...lines,
    diff,
  ];
  return `${parts.filter(Boolean).join("\n\n").trimEnd()}\n`;
}
