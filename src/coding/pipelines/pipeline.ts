import { type ChatProvider, ConfigError, type Context, type Outcome, type RunOptions } from "../../index.ts";
import { checkKeys, checkLimit } from "../../core/internal.ts";
import { isRecord } from "../../util/index.ts";
import { append, Graph, type NodeFunction } from "../../graph/index.ts";
import { Runnable } from "../../runs/internal.ts";
import { ask } from "./ask.ts";
import { Sessions, type SessionPart } from "./sessions.ts";
import { type AgentStage, DEFAULT_LOGGER, type PipelineLogger, type PipelineProgress, type Stage } from "./stage.ts";

export interface PipelineDefinition<State> {
  /** @default "pipeline" */
  readonly name?: string;
  readonly provider: ChatProvider;
  readonly systemPrompt?: string | ((state: State & PipelineProgress) => string);
  readonly entry: string;
  readonly stages: Readonly<Record<string, Stage<State>>>;
  /** The most stage visits in one run. @default 100 */
  readonly maxSteps?: number;
  readonly logger?: PipelineLogger;
  /** What a run with `storeState` stores of the final state. @default all of it */
  readonly stateToStore?: (state: NoInfer<State> & PipelineProgress) => object;
  /** @internal Settings of a stage that are known only once the run has begun. */
  readonly override?: (stage: string, state: State) => Partial<AgentStage<State>>;
  /** @internal What the state has until a stage sets it, also in a run of an earlier release. */
  readonly defaults?: Partial<State>;
}

/** The graph's state: the pipeline's, and the parts of its conversations. Stored runs have those under `talks`. */
type Inner<State> = State & PipelineProgress & { readonly talks?: readonly SessionPart[] };

const STAGE_KEYS = `template output tools use attachments settings maxTurns wrapsUp keepsPrefix session provider after
  salvage next`.split(/\s+/);
const RESERVED = ["previous", "visits", "talks"];

/**
 * Stages in which an agent fills in a form, or code acts. Only code routes, and each output joins the state under its
 * stage's name.
 *
 * @example
 * const stages = { label: { template: "Label this: {{ text }}", output: z.object({ label: z.string() }), next: END } };
 * const { label } = await new Pipeline({ provider, entry: "label", stages }).run({ text });
 */
export class Pipeline<State extends object = Record<string, unknown>> extends Runnable<
  State,
  State & PipelineProgress
> {
  readonly #definition: PipelineDefinition<State>;

  constructor(definition: PipelineDefinition<State>) {
    super((state, options) => this.#launch(state, options));
    checkKeys("A Pipeline", definition, [
      "name",
      "provider",
      "systemPrompt",
      "entry",
      "stages",
      "maxSteps",
      "logger",
      "override",
      "defaults",
      "stateToStore",
    ]);
    for (const [name, stage] of Object.entries(definition.stages ?? {})) checkStage(name, stage);
    this.#definition = definition;
    // A graph checks its edges when it is built.
    this.#graph();
  }

  toMermaid(): string {
    return this.#graph().toMermaid();
  }

  async #launch(state: State, options: RunOptions): Promise<Outcome<State & PipelineProgress>> {
    // Each node fills in the progress before anything reads it.
    const outcome = await this.#graph().start(state as Inner<State>, options).outcome;
    return outcome.status === "done" ? { ...outcome, answer: this.#outer(outcome.answer) } : outcome;
  }

  /** One for each run, as it holds that run's conversations. */
  #graph(): Graph<Inner<State>> {
    const { name = "pipeline", entry, stages, maxSteps, stateToStore = (state): object => state } = this.#definition;
    const sessions = new Sessions();
    const each = <T>(make: (name: string, stage: Stage<State>) => T): Record<string, T> =>
      Object.fromEntries(Object.entries(stages ?? {}).map(([key, stage]) => [key, make(key, stage)]));
    return new Graph<Inner<State>>({
      name,
      entry,
      maxSteps,
      stateToStore: (inner) => stateToStore(this.#outer(inner)),
      // `talks` is a list whatever the state is.
      reducers: { talks: append } as object,
      nodes: each(
        (key): NodeFunction<Inner<State>> =>
          (state, context) =>
            this.#visit(key, { inner: state, sessions }, context),
      ),
      edges: each((_, stage) => stage.next),
    });
  }

  async #visit(
    name: string,
    { inner, sessions }: { inner: Inner<State>; sessions: Sessions },
    context: Context,
  ): Promise<Partial<Inner<State>>> {
    const { stages, provider, systemPrompt, override, logger = DEFAULT_LOGGER } = this.#definition;
    const state = this.#outer(inner);
    const progress = { previous: name, visits: { ...state.visits, [name]: state.visits[name]! + 1 } };
    const defined = stages[name]!;
    // The fields below are the state's own, or the progress.
    if ("run" in defined) return { ...(await defined.run(state, context)), ...progress } as Partial<Inner<State>>;

    const stage = { ...defined, ...override?.(name, state) };
    const prompt = typeof systemPrompt === "function" ? systemPrompt(state) : systemPrompt;
    const visit = { name, stage, state, provider: stage.provider ?? provider, systemPrompt: prompt, sessions, logger };
    const { output, parts, conversation } = await ask({ ...visit, earlierParts: inner.talks ?? [] }, context);
    const changes = await stage.after?.({ ...state, [name]: output }, context, conversation);
    return { [name]: output, ...changes, ...progress, talks: parts } as Partial<Inner<State>>;
  }

  #outer({ talks: _parts, ...state }: Inner<State>): State & PipelineProgress {
    const visits = Object.fromEntries(Object.keys(this.#definition.stages).map((name) => [name, 0]));
    // It is the state less `talks`.
    return Object.assign({ previous: "", visits }, this.#definition.defaults, state) as unknown as State &
      PipelineProgress;
  }
}

function checkStage<State>(name: string, stage: Stage<State>): void {
  const refuse = (why: string): ConfigError => new ConfigError("invalid_option", `Stage "${name}" ${why}.`);
  if (RESERVED.includes(name)) throw refuse("has the name of a field that the pipeline keeps. Choose another");
  if (!isRecord(stage) || !stage.next) throw refuse("needs `next`: a stage, END, or { route, to }");
  if (Array.isArray(stage.next)) throw refuse("leads to several stages, but stages run one at a time. Use a Graph");
  checkKeys(`Stage "${name}"`, stage, "run" in stage ? ["run", "next"] : STAGE_KEYS);
  if ("run" in stage) return;
  if (typeof stage.template !== "string" || !stage.output) throw refuse("needs a `template` and an `output`, or `run`");
  checkLimit(`The maxTurns of stage "${name}"`, stage.maxTurns);
}
