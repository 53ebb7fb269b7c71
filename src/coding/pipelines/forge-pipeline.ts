import { resolve } from "node:path";
import type { Context } from "../../index.ts";
import { checkKeys, checkLimit } from "../../core/internal.ts";
import {
  parseRepository,
  type RepositoryName,
  repositoryUrl,
  whereabouts,
  type Whereabouts,
} from "../forge/internal.ts";
import { runIdFor, Runnable } from "../../runs/internal.ts";
import { skillsExtension } from "../../skills/internal.ts";
import type { Base } from "./base.ts";
import { Checkout, type RoundStart } from "./checkout.ts";
import { type ForgePipelineOptions, Job, type SentPost } from "./job.ts";
import { Pipeline, type PipelineDefinition } from "./pipeline.ts";
import type { PipelineProgress, Stage } from "./stage.ts";
import { builtInTemplate, render } from "./template.ts";

const OPTIONS = "provider models forges settings dryRun sandbox timeoutMs cwd workDir secrets passEnv logger".split(
  " ",
);

/** What the built-in pipelines have in their state. The first stage, `prepare`, fills in `base`. @internal */
export interface ForgeState {
  /** A full URL. */
  readonly target: string;
  readonly base: Base;
  readonly sent?: readonly SentPost[];
  readonly ending?: Ending;
}

/** How the work on a pull request stands, where what was sent does not tell. */
export type Ending =
  | "revised"
  | "nothing_new"
  | "merged"
  | "closed"
  /** The gate still fails, so the round's work was not pushed, or only to a draft. */
  | "gate_failed"
  /** The model reached a limit in the middle of a round. The next round has the same points. */
  | "cut_off"
  /** A point got no answer, so the next round has it again. */
  | "points_open"
  /** A check of the forge is red, and the round has changed nothing. */
  | "checks_red"
  /** There is nothing new, but the token cannot read the checks. */
  | "checks_unknown"
  /** The pull request conflicts with its base. */
  | "conflicts"
  | "round_limit"
  | "time_limit"
  /** The model's comment was about code that it had not opened, so it was not posted. */
  | "claim_unchecked";

export interface ForgeResult {
  readonly target: string;
  /** The stage that the run ended with. */
  readonly stage: string;
  readonly sent: readonly SentPost[];
  readonly ending?: Ending;
}

/** Gives the run's files, which are made when a stage first needs them. @internal */
export type OpenCheckout = (commit: string, context: Context, round?: RoundStart) => Promise<Checkout>;

/** What tells one built-in pipeline from another. @internal */
export interface Recipe<Input, State extends ForgeState> {
  readonly name: string;
  /** Checks the input, and gives it back with a target that means the same anywhere. */
  locate(input: Input, where: Whereabouts): { name: RepositoryName; input: Input; branch?: string };
  readonly defaults?: Partial<State>;
  stages(job: Job, open: OpenCheckout): Record<string, Stage<State>>;
}

/** A pipeline that works on a repository of a forge. Get one from `resolvePipeline`, `reviewPipeline` or `auditPipeline`. */
export class ForgePipeline<Input> extends Runnable<Input, ForgeResult> {}

/** @internal */
export function createForgePipeline<Input, State extends ForgeState>(
  recipe: Recipe<Input, State>,
  options: ForgePipelineOptions,
): ForgePipeline<Input> {
  checkKeys(`The ${recipe.name} pipeline`, options, OPTIONS);
  checkLimit("timeoutMs", options.timeoutMs);
  return new ForgePipeline(async (given, givenOptions) => {
    const runOptions = { ...givenOptions, runId: runIdFor(givenOptions) };
    const cwd = resolve(options.cwd ?? ".");
    const where = await whereabouts(cwd, options.forges);
    const { name, input, branch } = recipe.locate(given, where);
    const id = JSON.stringify([runOptions.runId, recipe.name, input]);
    const job = new Job(options, {
      id,
      name,
      branch,
      clone: isCloneOf(name, where) ? cwd : undefined,
      signal: runOptions.signal ?? new AbortController().signal,
    });
    let checkout: Checkout | undefined;
    const open: OpenCheckout = async (commit, context, round) => {
      if (!checkout || checkout.round !== round?.id)
        checkout = await Checkout.open(job, { start: commit, round }, context);
      return checkout;
    };
    const pipeline = new Pipeline(define(recipe, job, open));
    // `prepare` adds the rest of the state.
    const outcome = await pipeline.start(input as unknown as State, runOptions).outcome;

    const isDone = outcome.status === "done";
    const hasStopped = !isDone && outcome.status !== "paused";
    if (hasStopped) await job.reportStop();
    if (hasStopped && checkout && checkout.head !== checkout.inherited)
      job.logger.warn(`The work so far is in ${checkout.worktree.root}`);
    else job.cleanUp({ isDone });
    return isDone ? { ...outcome, answer: resultOf(outcome.answer) } : outcome;
  });
}

function resultOf({ target, previous: stage, sent = [], ending }: ForgeState & PipelineProgress): ForgeResult {
  return { target, stage, sent, ...(ending && { ending }) };
}

function define<Input, State extends ForgeState>(
  recipe: Recipe<Input, State>,
  job: Job,
  open: OpenCheckout,
): PipelineDefinition<State> {
  const { provider, models = {} } = job.options;
  return {
    name: recipe.name,
    provider,
    logger: job.logger,
    entry: "prepare",
    // The cap on rounds ends a run long before this.
    maxSteps: 10_000,
    defaults: recipe.defaults,
    stateToStore: resultOf,
    stages: recipe.stages(job, open),
    systemPrompt: (state: State & PipelineProgress) => render("system", builtInTemplate("system"), state),
    override(stage, { base }) {
      const stages: Readonly<Record<string, { model?: string; max_turns?: number } | undefined>> =
        base.settings.stages ?? {};
      const { model, max_turns: maxTurns } = stages[stage] ?? {};
      const template = base.templates[stage];
      return {
        wrapsUp: true,
        keepsPrefix: true,
        ...(template && { template }),
        ...(maxTurns && { maxTurns }),
        ...(model && { provider: models[model] }),
        ...(base.skills && { use: [skillsExtension(base.skills)] }),
      };
    },
  };
}

function isCloneOf(name: RepositoryName, where: Whereabouts): boolean {
  try {
    return repositoryUrl(parseRepository(undefined, where)).toLowerCase() === repositoryUrl(name).toLowerCase();
  } catch {
    return false;
  }
}
