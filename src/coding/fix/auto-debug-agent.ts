import {
  type ChatProvider,
  ConfigError,
  type Context,
  type ModelSettings,
  type Outcome,
  type RunOptions,
} from "../../index.ts";
import type { Config } from "../../config/index.ts";
import { readConfig } from "../../config/internal.ts";
import { checkKeys, checkLimit, checkModelOptions } from "../../core/internal.ts";
import { isRecord } from "../../util/index.ts";
import { append, END, Graph, type NodeFunction } from "../../graph/index.ts";
import { Runnable, StoreInside } from "../../runs/internal.ts";
import { traitsOf } from "../../providers/internal.ts";
import { type Command, type CommandOptions, findRoot, Workspace } from "../../workspace/internal.ts";
import { analyzeError } from "./analyze.ts";
import { applyEdits } from "./edits.ts";
import { type FolderLock, lockFolder } from "./folder-lock.ts";
import { generateFix } from "./generate.ts";
import { GRAPH_NAME, recoverFiles, recoverFromFile } from "./recover.ts";
import { type FixState, type Job, type Logger, RERUN, type Validator } from "./state.ts";
import { validateFix } from "./validate.ts";

export interface AutoDebugOptions extends CommandOptions {
  /** A provider, or the name of one, such as "openai". @default the config's default model, else the embedded one */
  readonly provider?: ChatProvider | string;
  readonly model?: string;
  /** It is left out of requests to models that refuse it. @default 0.3 */
  readonly temperature?: number;
  readonly topP?: number;
  readonly maxTokens?: number;
  /** Any other setting of the model, such as `reasoning`. These win over the three above. */
  readonly settings?: ModelSettings;
  /** @default 3 */
  readonly maxFixAttempts?: number;
  /** What must pass: a program with its arguments, or a line for the shell. */
  readonly command?: Command;
  /** Judges a fix while its edits are on disk. */
  readonly validator?: Validator;
  /** Where the command runs. The root is the git top level around it. @default the current folder */
  readonly cwd?: string;
  readonly allowTestEdits?: boolean;
  /** Finds and verifies a fix, and leaves the files as they were. */
  readonly dryRun?: boolean;
  /** Gives the model one function to edit, and no tools. @default true for the embedded model */
  readonly smallModel?: boolean;
  readonly logger?: Logger;
}

const DEFAULT_TEMPERATURE = 0.3;

const OPTIONS =
  `provider model temperature topP maxTokens settings maxFixAttempts command validator cwd allowTestEdits dryRun
  smallModel logger timeoutMs sandbox secrets passEnv`.split(/\s+/);
const USUAL_MODELS: Readonly<Record<string, string>> = {
  openai: "gpt-5",
  "openai-responses": "gpt-5",
  anthropic: "claude-sonnet-5",
  local: "default",
};
const reducers = { messages: append, attemptedFixes: append };

/**
 * A failing command or an error in, a fix out. A run gives the final state, whose `result` says whether a fix was
 * found. Building one needs no key and contacts nothing.
 *
 * @example
 * const { result } = await new AutoDebugAgent({ provider: "openai", command: ["npm", "test"] }).run();
 */
export class AutoDebugAgent extends Runnable<FixState | void, FixState> {
  readonly options: AutoDebugOptions;
  readonly provider: ChatProvider;
  readonly model: string;
  readonly temperature: number;
  readonly maxFixAttempts: number;
  readonly graph: Graph<FixState>;
  readonly #job: Job;

  constructor(options: AutoDebugOptions = {}) {
    super((state, runOptions) => this.#launch(state ?? {}, runOptions));
    checkKeys("AutoDebugAgent", options, OPTIONS);
    const {
      temperature = DEFAULT_TEMPERATURE,
      topP,
      maxTokens,
      maxFixAttempts = 3,
      command,
      validator,
      timeoutMs,
      sandbox,
      secrets,
    } = options;
    checkLimit("maxFixAttempts", maxFixAttempts);
    checkLimit("timeoutMs", timeoutMs);
    checkModelOptions({ temperature, topP, maxTokens, ...options.settings });
    if (command?.length === 0)
      throw new ConfigError("invalid_option", 'The command is empty. Give one such as ["npm", "test"].');
    this.options = options;
    this.provider =
      typeof options.provider === "object"
        ? options.provider
        : providerByName(readConfig(), options.provider, options.model);
    this.model = this.provider.model;
    this.temperature = temperature;
    this.maxFixAttempts = maxFixAttempts;
    const keepsOwnSampling = options.temperature === undefined && traitsOf(this.model).sampling === "best left alone";
    const cwd = new Workspace(options.cwd ?? ".").root;
    const job: Job = (this.#job = {
      provider: this.provider,
      settings: { temperature: keepsOwnSampling ? undefined : temperature, topP, maxTokens, ...options.settings },
      isSmallModel: options.smallModel ?? /^local(\/|$)/.test(this.model),
      workspace: new Workspace(findRoot(cwd)),
      cwd,
      command,
      commandOptions: { timeoutMs, sandbox, secrets, passEnv: options.passEnv },
      validator,
      allowTestEdits: options.allowTestEdits ?? false,
      dryRun: options.dryRun ?? false,
      logger: options.logger ?? { info() {} },
    });
    this.graph = new Graph<FixState>({
      name: GRAPH_NAME,
      entry: "analyze_error",
      reducers,
      nodes: {
        analyze_error: (state, context) => analyzeError(job, state, context),
        generate_fix: (state, context) => generateFix(job, state, context),
        validate_fix: (state, context) => validateFix(job, state, context),
        finalize: (state, context) => finalize(job, state, context),
      },
      edges: {
        analyze_error: "generate_fix",
        generate_fix: "validate_fix",
        validate_fix: { route: (state) => this.shouldRetry(state), to: { retry: "generate_fix", done: "finalize" } },
        finalize: END,
      },
      maxSteps: maxFixAttempts * 2 + 2,
    });
  }

  /** Runs one step alone, and gives the state after it. */
  async step(
    name: "analyze_error" | "generate_fix" | "validate_fix" | "finalize",
    state: FixState = {},
  ): Promise<FixState> {
    const node: NodeFunction<FixState> = this.graph.nodes[name]!;
    return new Graph<FixState>({ entry: name, reducers, nodes: { [name]: node }, edges: { [name]: END } }).run(state);
  }

  shouldRetry({ fixValidated, findings, attemptedFixes = [] }: FixState): "retry" | "done" {
    return !fixValidated && !findings?.isFlaky && attemptedFixes.length < this.maxFixAttempts ? "retry" : "done";
  }

  async #launch(state: FixState, options: RunOptions): Promise<Outcome<FixState>> {
    const { workspace, command } = this.#job;
    let lock: FolderLock | undefined;
    try {
      if (command === undefined && !state.errorMessage)
        throw new ConfigError("invalid_option", "There is nothing to fix. Give a `command`, or an `errorMessage`.");
      if (command !== undefined || !state.codeContext)
        lock = await lockFolder(workspace.root, options.store && new StoreInside(options.store).file);
      if (lock?.abandonedStore) await recoverFromFile(lock.abandonedStore, this.#job, options.runId);
      if (lock && options.store) await recoverFiles(options.store, this.#job, options.runId);
      const ours = options.metadata?.agentlite;
      const metadata = { ...options.metadata, agentlite: { ...(isRecord(ours) && ours), root: workspace.root } };
      return await this.graph.start(state, { ...options, metadata }).outcome;
    } finally {
      lock?.release();
    }
  }
}

async function finalize(job: Job, state: FixState, { step }: Context): Promise<FixState> {
  job.logger.info("Finalizing auto-debug results");
  const { fixValidated: success = false, currentFix, attemptedFixes = [], findings } = state;
  const fix = success ? (currentFix ?? null) : null;
  const edits = job.dryRun ? undefined : fix?.edits;
  // Without a command or a validator, only a model has vouched for the edits, so they are handed back unwritten.
  const verified = success && !findings?.alreadyPasses && (job.command !== undefined || job.validator !== undefined);
  if (verified && edits?.length) await step("apply", () => applyEdits(job.workspace, edits), RERUN);
  return { result: { success, verified, fix, attempts: attemptedFixes.length } };
}

function providerByName(config: Config, name: string | undefined, model: string | undefined): ChatProvider {
  const create = (spec: string): ChatProvider => config.createProvider(spec, { checksKey: false });
  if (name === undefined) {
    const isWhole =
      model === undefined || model.includes("/") || model === "local" || Object.hasOwn(config.data.models, model);
    return create(
      isWhole
        ? (model ?? config.defaultModel ?? "local")
        : `${config.defaultModel ? config.model().provider : "openai"}/${model}`,
    );
  }
  const configured = Object.entries(config.data.models).find(
    ([, each]) => each.provider === name && each.model === (model ?? each.model),
  )?.[0];
  const chosen = model ?? USUAL_MODELS[config.provider(name).type];
  if (configured ?? chosen) return create(configured ?? `${name}/${chosen}`);
  throw new ConfigError("model_missing", `Provider "${name}" has no usual model. Name one with \`model\`.`);
}
