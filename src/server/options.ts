import {
  Budget,
  type BudgetLimits,
  type ChatProvider,
  ConfigError,
  type Decision,
  type RunDetails,
  type RunSummary,
  type Store,
  type Wait,
} from "../index.ts";
import { checkKeys, checkLimit } from "../core/internal.ts";
import { isRecord } from "../util/index.ts";
import type { LogLine, Servable, Workers } from "../runner/internal.ts";

/** Who has sent a request. */
export interface Caller<Deps = unknown> {
  /** Whose chats and runs these are. */
  readonly owner: string;
  /** For the runs that this caller starts. */
  readonly deps?: Deps;
  /** An admin sees every owner's runs with their prompts and errors, and may approve, signal, resume and fork them. */
  readonly isAdmin?: boolean;
}

export interface WaitToAnswer<Who> {
  readonly caller: Who;
  readonly run: RunDetails;
  readonly wait: Wait;
  readonly decision: Decision;
}

export interface Limits {
  /** @default 10 MB */
  readonly maxBodyBytes?: number;
  /** How many runs and queued messages one owner may have under way. Paused runs do not count. @default 100 */
  readonly maxRunsPerOwner?: number;
  /** How many messages may wait for one chat's run. @default 10 */
  readonly maxQueuedPerChat?: number;
  /** Of each run. @default 200 model calls and 2,000,000 tokens */
  readonly budget?: BudgetLimits;
}

export interface HandlerOptions<Who extends Caller = Caller> {
  /** By the names that they have in the routes. With none, the handler only reads and answers runs. */
  readonly agents: Readonly<Record<string, Servable>>;
  readonly store: Store;
  /** Gives `undefined` to refuse the request. */
  readonly authenticate: (request: Request) => Who | undefined | Promise<Who | undefined>;
  /** The deps of a run that goes on without a request of its owner's: after a restart, a timer or another's approval. */
  readonly depsFor?: (owner: string | undefined) => unknown;
  /** @default an owner answers the questions of their own runs, and only an admin approves or denies */
  readonly mayAnswer?: (asked: WaitToAnswer<Who>) => boolean | Promise<boolean>;
  /** Which crashed and due runs it takes up by itself. @default all of its programs' */
  readonly resumes?: (run: RunSummary) => boolean;
  /** What a client is told of a failure, or of what a tool threw. By default it learns nothing. */
  readonly onError?: (error: Error) => string;
  /** Sends the model's reasoning to clients. @default false */
  readonly sendReasoning?: boolean;
  readonly limits?: Limits;
  /** More models that an admin may try a fork on, by name. Those of the agents are always on offer. */
  readonly models?: Readonly<Record<string, ChatProvider>>;
  /** Hands the runs to Temporal's workers, so that several servers can share them. */
  readonly temporal?: Workers;
  /** The prefix that the handler is mounted under. Without it, a route is known by the end of the path. */
  readonly basePath?: string;
  /** @default a line of JSON on standard error */
  readonly log?: (line: LogLine) => void;
}

const OPTIONS =
  "agents store authenticate depsFor mayAnswer resumes onError sendReasoning limits models temporal basePath log";

const DEFAULT_LIMITS: Required<Limits> = {
  maxBodyBytes: 10_000_000,
  maxRunsPerOwner: 100,
  maxQueuedPerChat: 10,
  budget: { maxModelCalls: 200, maxTokens: 2_000_000 },
};

export function checkOptions(options: HandlerOptions): void {
  const refuse = (what: string): ConfigError => new ConfigError("invalid_option", `createHandler needs ${what}.`);
  checkKeys("createHandler", options, OPTIONS.split(" "));
  const { agents, store, authenticate } = options ?? {};
  if (typeof authenticate !== "function") {
    throw refuse("`authenticate`: a function that gives { owner } for a request, or undefined to refuse it");
  }
  if (typeof store?.getRun !== "function") throw refuse("an open `store`. Await the function that opens it");
  if (!isRecord(agents)) throw refuse("`agents`, such as { support: agent }");
  for (const [name, agent] of Object.entries(agents)) {
    if (!/^\w[\w.-]{0,63}$/.test(name)) throw refuse(`names of letters, digits, "_", "." and "-". Rename "${name}"`);
    if (typeof agent?.resume !== "function") throw refuse(`an agent, a team or a graph as "${name}"`);
  }
}

/** The models that a fork can be tried on. Temporal's workers choose their own. */
export function modelsOf({ agents, models = {}, temporal }: HandlerOptions): ReadonlyMap<string, ChatProvider> {
  for (const [name, provider] of Object.entries(models)) {
    if (typeof provider?.chat === "function") continue;
    throw new ConfigError("invalid_option", `createHandler needs a provider as the model "${name}".`);
  }
  const own = Object.values(agents).flatMap(({ provider }) => (provider ? [[provider.model, provider] as const] : []));
  return new Map(temporal ? [] : [...own, ...Object.entries(models)]);
}

export function limitsOf(given: Limits = {}): Required<Limits> {
  checkKeys("limits", given, Object.keys(DEFAULT_LIMITS));
  const limits = {
    ...DEFAULT_LIMITS,
    ...Object.fromEntries(Object.entries(given).filter(([, each]) => each !== undefined)),
  };
  const { budget, ...counts } = limits;
  for (const [name, count] of Object.entries(counts)) checkLimit(`limits.${name}`, count);
  // This checks them.
  return { ...counts, budget: new Budget(budget).limits };
}
