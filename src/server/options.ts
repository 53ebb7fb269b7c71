import { CHOSEN_BY_RUN } from "../agent/internal.ts";
import {
  Budget,
  type BudgetLimits,
  type ChatProvider,
  ConfigError,
  type Decision,
  type DepsFor,
  type Quota,
  type RunDetails,
  type RunEvent,
  type RunSummary,
  type Store,
  type Wait,
} from "../index.ts";
import { checkKeys, checkLimit } from "../core/internal.ts";
import { isRecord } from "../util/index.ts";
import type { LogLine, ScheduleOptions, Servable, Workers } from "../runner/internal.ts";
import type { AllowedClientTools } from "./client-extras.ts";
import type { OAuthOptions } from "./cross-origin.ts";

/** Who has sent a request. */
export interface Caller<Deps = unknown> {
  /** Whose chats and runs these are. */
  readonly owner: string;
  /** The customer that they belong to. The same `owner` in another tenant is another person. */
  readonly tenant?: string;
  /** These two are for the runs that this caller starts. */
  readonly quota?: Quota | readonly Quota[];
  readonly deps?: Deps;
  /**
   * An admin sees every owner's runs with their prompts and errors, and may approve, signal, resume and fork them. One
   * with a `tenant` has that tenant's runs only.
   */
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

/** A wait on a person, as `notify` is told of it. */
export interface WaitNotice {
  readonly run: RunDetails;
  readonly wait: Wait;
  /** Gives a link with which its holder can answer this wait, who is then on record as `by`. It needs `links`. */
  readonly link: (by: string) => string;
}

export interface LinkOptions {
  /** Where people reach the handler, such as "https://example.com/api/agents". */
  readonly url: string;
  /** At least 32 random characters, the same on every server. Changing it ends all links. */
  readonly secret: string;
  /** @default three days */
  readonly expiresInMs?: number;
}

type Programs = Readonly<Record<string, Servable>>;

/** The deps that fit every one of these programs. */
type DepsOf<Agents extends Programs> = {
  [Name in keyof Agents]: (deps: DepsIn<NonNullable<Parameters<Agents[Name]["resume"]>[1]>>) => void;
}[keyof Agents] extends (deps: infer Deps) => void
  ? Deps
  : unknown;

type DepsIn<Options> = [Options] extends [{ readonly deps?: infer Deps }]
  ? [Options] extends [never]
    ? unknown
    : Deps
  : unknown;

/** A caller whose deps are of a known type must have those that the programs need. */
type WithDeps<Who extends Caller, Deps> = unknown extends Who["deps"] ? unknown : Caller<Deps>;

/** A run of your own code may have no owner, so a field that is made from the owner may be `undefined`. */
type WithoutOwner<Deps> = unknown extends Deps
  ? unknown
  : { [Field in keyof Deps]: Deps[Field] | (Deps[Field] extends string ? undefined : never) };

export interface HandlerOptions<Who extends Caller = Caller, Agents extends Programs = Programs> {
  /** By the names that they have in the routes. With none, the handler only reads and answers runs. */
  readonly agents: Agents;
  readonly store: Store;
  /** Gives `undefined` to refuse the request. */
  readonly authenticate: (request: Request) => MaybePromise<(Who & NoInfer<WithDeps<Who, DepsOf<Agents>>>) | undefined>;
  /** The deps of a run that goes on without a request of its owner's: after a restart, a timer or another's approval. */
  readonly depsFor?: DepsFor<NoInfer<WithoutOwner<DepsOf<Agents>>>>;
  /** Whether a caller may send to, or start, the program with this name. @default every caller may */
  readonly mayStart?: (asked: { readonly caller: Who; readonly name: keyof Agents & string }) => MaybePromise<boolean>;
  /** @default an owner answers the questions of their own runs, and only an admin approves or denies */
  readonly mayAnswer?: (asked: WaitToAnswer<Who>) => boolean | Promise<boolean>;
  /** Is called for each wait on a person, at least once, and again later if it throws. */
  readonly notify?: (notice: WaitNotice) => unknown;
  /** Lets a wait be answered by a signed link, with no sign-in. */
  readonly links?: LinkOptions;
  /** Runs to make at set times, by names of your choice. */
  readonly schedules?: Readonly<Record<string, ScheduleOptions<NoInfer<keyof Agents & string>>>>;
  /** With `false` it sets no timers, and runs go on only during a `tick` or while a request reads them. @default true */
  readonly background?: boolean;
  /** Gets the events of the runs that it drives. What it throws goes to the log. */
  readonly onEvent?: (event: RunEvent) => unknown;
  /** Which crashed and due runs it takes up by itself. @default all of its programs' */
  readonly resumes?: (run: RunSummary) => boolean;
  /** What a client is told of a failure, or of what a tool threw. By default it learns nothing. */
  readonly onError?: (error: Error) => string;
  /** Lets a chat's client bring tools that run in the browser: any, or those with these names. @default false */
  readonly clientTools?: AllowedClientTools;
  /** The other sites whose pages may call it, such as "https://app.example.com". */
  readonly allowOrigins?: readonly string[];
  /** Tells MCP clients where to sign in. */
  readonly oauth?: OAuthOptions;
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

type MaybePromise<T> = T | Promise<T>;

const FUNCTIONS = ["depsFor", "mayStart", "mayAnswer", "notify", "onEvent", "resumes", "onError", "log"] as const;
const OTHER_OPTIONS =
  "agents store authenticate links schedules background sendReasoning limits models temporal basePath clientTools allowOrigins oauth";

const DEFAULT_LIMITS: Required<Limits> = {
  maxBodyBytes: 10_000_000,
  maxRunsPerOwner: 100,
  maxQueuedPerChat: 10,
  budget: { maxModelCalls: 200, maxTokens: 2_000_000 },
};

export function checkOptions(options: HandlerOptions): void {
  const refuse = (what: string): ConfigError => new ConfigError("invalid_option", `createHandler needs ${what}.`);
  checkKeys("createHandler", options, [...OTHER_OPTIONS.split(" "), ...FUNCTIONS]);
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
  for (const name of FUNCTIONS)
    if (options[name] !== undefined && typeof options[name] !== "function") throw refuse(`a function as \`${name}\``);
  if (![true, false, undefined].includes(options.background)) throw refuse("true or false as `background`");
  const { clientTools = false } = options;
  if (typeof clientTools !== "boolean" && !Array.isArray(clientTools))
    throw refuse("true, false or a list of names as `clientTools`");
  if (options.temporal && options.onEvent)
    throw refuse("no `onEvent` beside `temporal`. Give it to runWorker, which drives the runs");
}

/** The models that a fork can be tried on. Temporal's workers choose their own. */
export function modelsOf({ agents, models = {}, temporal }: HandlerOptions): ReadonlyMap<string, ChatProvider> {
  for (const [name, provider] of Object.entries(models)) {
    if (typeof provider?.chat === "function") continue;
    throw new ConfigError("invalid_option", `createHandler needs a provider as the model "${name}".`);
  }
  const own = Object.values(agents).flatMap(({ provider }) =>
    provider && provider !== CHOSEN_BY_RUN ? [[provider.model, provider] as const] : [],
  );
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
