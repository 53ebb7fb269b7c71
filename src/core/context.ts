import type { Json } from "../util/json.ts";

/** What becomes of a step that started and was never seen to finish. */
export type OnCrash =
  /** Do not repeat it; say that it may have taken effect. */
  | "report"
  /** It is safe to repeat. */
  | "rerun"
  /** Pause, and let a person choose. */
  | "ask";

export interface StepOptions {
  /** @default "report", or "rerun" for a step that is `readOnly` */
  readonly onCrash?: OnCrash;
  /** It changes nothing, so it is safe to repeat, and neither a fork nor changed code has to ask before it. */
  readonly readOnly?: boolean;
  /** In a stored run, the errors of these classes keep their class and their JSON fields. */
  readonly errors?: readonly ErrorClass[];
  /** Tries the effect again when it throws, with the same `idempotencyKey`. It may then take no steps of its own. */
  readonly retry?: Retry;
}

export interface Retry {
  /** How many tries there are in all. */
  readonly attempts: number;
  /** The wait after the first failure. Each later one is twice as long, up to an hour. @default 1000 */
  readonly delayMs?: number;
  /** Whether an error is worth another try. @default every one is */
  readonly when?: (error: unknown) => boolean | Promise<boolean>;
}

/** How a `context.approve` has ended. One that nobody answered in time is not approved, and has no `by`. */
export interface Approval {
  readonly approved: boolean;
  readonly by?: string;
  /** Milliseconds since 1970. */
  readonly at: number;
  readonly reason?: string;
}

/** The name of the branch that has won, and what it gave. Switch on `name`. */
export type RaceResult<Branches> = {
  [Name in keyof Branches]: {
    readonly name: Name;
    readonly value: Branches[Name] extends (context: never) => infer Value ? Awaited<Value> : never;
  };
}[keyof Branches];

export type ErrorClass = abstract new (...args: never[]) => Error;

export interface Question {
  readonly question: string;
  /** The only answers that are accepted. */
  readonly options?: readonly string[];
  readonly timeoutMs?: number;
}

/**
 * Every value fits this, and `Found` is inferred only where it is or holds a `Date`. A constraint on the result would be
 * plainer, but would refuse a function of the user's that is generic in it.
 */
type NoticingDates<Found> = MaybeDate<Found> | PromiseLike<MaybeDate<Found>>;
type MaybeDate<Found> =
  { readonly getUTCDate: Found } | { readonly [field: string]: MaybeDate<Found> } | {} | null | undefined | void;

/** What a tool or a graph node is handed. Pass it as the last argument of a run to nest that run in this one. */
export interface Context<Deps = unknown> {
  readonly signal: AbortSignal;
  /** The caller's own object. It is never stored. */
  readonly deps: Deps;
  /** The id of the outermost run. */
  readonly runId: string;
  readonly session: string | undefined;
  /** Whose data the outermost run is. */
  readonly owner: string | undefined;
  readonly tenant: string | undefined;
  /** The id of the model's call, in a tool or a tool hook. */
  readonly toolCallId: string | undefined;
  /** The same on every attempt at this step of this run, and on no other. */
  readonly idempotencyKey: string;
  /**
   * Runs an effect once. When the run is resumed, a finished step gives its recorded result, which must be JSON.
   * `key` is unique within this context. `onCrash` is "report" unless set, which throws `step_interrupted`.
   */
  readonly step: <T, IsDate = never>(
    key: [IsDate] extends [never] ? string : "A step must return JSON. Return date.toISOString().",
    effect: ((context: Context<Deps>) => T | PromiseLike<T>) & ((context: Context<Deps>) => NoticingDates<IsDate>),
    options?: StepOptions,
  ) => Promise<T>;
  /** Pauses the run until a person answers; `undefined` means that the time ran out. */
  readonly ask: (key: string, question: Question) => Promise<string | undefined>;
  /** Pauses the run until a person says yes or no to `data`, or the time runs out. */
  readonly approve: (key: string, request?: { readonly data?: Json; readonly timeoutMs?: number }) => Promise<Approval>;
  /**
   * Does the work for each item, `concurrency` (10) at a time, and gives how each has ended, in order. An item that
   * pauses frees its place. One that is unfinished is entered again on resume, so its effects belong in `context.step`.
   */
  readonly map: <Item, T>(
    key: string,
    items: readonly Item[],
    work: (item: Item, context: Context<Deps>, index: number) => T | PromiseLike<T>,
    options?: { readonly concurrency?: number },
  ) => Promise<PromiseSettledResult<T>[]>;
  /** Gives the result of the branch that ends first, or throws its error. The others are aborted, and their waits end. */
  readonly race: <Branches extends Record<string, (context: Context<Deps>) => unknown>>(
    key: string,
    branches: Branches,
  ) => Promise<RaceResult<Branches>>;
  /** Under a minute it waits in place. For longer, the run pauses on a wait of kind "timer". */
  readonly sleep: (key: string, ms: number) => Promise<void>;
  /** The next value that `store.send` has sent to this run on the channel; `undefined` means that the time ran out. */
  readonly receive: (
    key: string,
    channel: string,
    options?: { readonly timeoutMs?: number },
  ) => Promise<Json | undefined>;
  /** Reports progress, as an event and to those who follow the stored run. */
  readonly emit: (name: string, data?: Json) => void;
}
