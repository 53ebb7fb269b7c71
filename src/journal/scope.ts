import type { OnCrash } from "../core/context.ts";
import { AgentLiteError, ConfigError, describeStop, ReplayError } from "../core/errors.ts";
import type { EventBody, RunEvent } from "../core/event.ts";
import type { Reply } from "../core/message.ts";
import type { Decision, RunUsage, StopReason, Wait } from "../core/outcome.ts";
import type { ChatProvider } from "../core/provider.ts";
import type { Redactor } from "../core/redaction.ts";
import { addUsage, type BudgetLimits, type Meter } from "./budget.ts";
import type { Clock } from "./clock.ts";
import type { CallFacts, StepKind, StepStart } from "./entry.ts";
import type { Failures } from "./failures.ts";
import { Frame, type Halt } from "./frame.ts";
import type { Journal } from "./journal.ts";
import type { Referee } from "./referee.ts";
import { ReplayOrder } from "./replay-order.ts";
import type { TimeLimit } from "./time-limit.ts";
import type { Whose } from "./whose.ts";

/** A step, or a wait, which has no body. */
export type Intercepted = Omit<StepStart, "kind"> & { readonly kind: StepKind | "wait" };

/** Stands between each live step and its body. The test kit replays recordings and injects faults with it. */
export interface Interceptor {
  (step: Intercepted, scope: Scope, body: () => unknown): unknown;
  /** Set while a recording is replayed. It gives the step that the recording has next under a key. */
  readonly recorded?: (key: string) => Intercepted | undefined;
  /** Set in a simulation. It gives the model that answers in the place of another. */
  readonly standInFor?: (provider: ChatProvider) => ChatProvider;
  /** Set while a stored run is checked against new code. */
  readonly watcher?: ReplayWatcher;
}

/** The rules that hold for a step which can change the world. */
export interface Act {
  readonly onCrash: OnCrash | undefined;
  readonly alwaysNeedsApproval?: boolean;
}

/** Is told how the code follows its journal. A method that is given a scope may halt it, by throwing. */
export interface ReplayWatcher {
  /** The code has come to a step or a nested run that the journal has. */
  reached(key: string): void;
  /** A step is about to give its recorded result, or to be reported as uncertain, without its body being entered. */
  replaying(key: string, scope: Scope): void;
  /** The code has come to a wait that the journal has. */
  waiting(id: string, scope: Scope): void;
  /** A call that has its approval will not run, as its tool is gone or refuses the arguments. */
  refused(waitId: string, why: string): void;
  diverged(key: string): void;
}

/** What all the scopes of one outermost run share. */
export interface RunState extends Whose {
  readonly id: string;
  readonly session: string | undefined;
  readonly clock: Clock;
  readonly journal: Journal | undefined;
  readonly failures: Failures;
  readonly onWait: ((wait: Wait) => Decision | undefined | Promise<Decision | undefined>) | undefined;
  readonly intercept: Interceptor | undefined;
  /** The model that stands in for every agent's own. */
  readonly provider: ChatProvider | undefined;
  /** Set if the host will soon take the process away. */
  readonly timeLimit?: TimeLimit;
  /** Those of the races that are under way, by the key of each of their branches. */
  referees?: Map<string, Referee>;
}

/** What a scope hands down, until a nested run or a timeout replaces it. */
export interface Surroundings {
  readonly run: RunState;
  readonly signal: AbortSignal;
  readonly meter: Meter;
  readonly redactors: readonly Redactor[];
  /** The text of runs from this depth on is not shown, as a guard around them has not checked it. */
  readonly hidesTextFrom?: number;
  readonly sink: ((event: RunEvent) => void) | undefined;
  readonly source: string;
  readonly depth: number;
}

export interface StepOptions extends Partial<StepStart> {
  readonly onCrash?: OnCrash;
}

const NESTED_KINDS = ["agent", "generate", "graph"];

/** Thrown to unwind a halted body. What counts is the frame's `halt`, so catching this changes nothing. */
export class Halted extends AgentLiteError {}

/** A place in a run. It names the steps taken there, and carries their signal, budget and event sink. */
export class Scope {
  readonly env: Surroundings;
  readonly path: string;
  readonly frame: Frame;
  /** The scope that this is a `child` of. */
  readonly parent: Scope | undefined;
  /** What the step at this path has spent itself, not counting the steps inside it. */
  spent: RunUsage | undefined;
  /** Why the step at this path had to try again. */
  retries: string[] | undefined;
  /** The label that the edge of the node at this path gave. */
  route: string | undefined;
  /** What is known of the call at this path. */
  facts: CallFacts | undefined;
  /** The step at this path has stored its own result, in one transaction with other changes. */
  isRecorded = false;
  /** Set if the step at this path is code of the user's that can change the world. */
  act: Act | undefined;
  /** The step at this path may be tried again, so any step that it took itself would be done twice. */
  isRetried = false;
  /** In the scope of a hook, the keys of all the extensions that are in use. */
  extensionKeys: readonly string[] | undefined;
  /** Set by an interceptor on a model step, to answer in the provider's place. */
  standIn: (() => Reply) | undefined;
  /** The scope that holds the names used at this path. */
  readonly #home: Scope;
  #names: Set<string> | undefined;
  #order: ReplayOrder | undefined;
  #nested = 0;
  #numbered = 0;

  constructor(env: Surroundings, place: { path: string; frame?: Frame; home?: Scope; parent?: Scope }) {
    this.parent = place.parent;
    this.env = env;
    this.path = place.path;
    this.frame = place.frame ?? new Frame();
    this.#home = place.home ?? this;
  }

  get signal(): AbortSignal {
    return this.env.signal;
  }

  /** The order in which the user's code at this path gets its results. A run without a store needs none. */
  get order(): ReplayOrder | undefined {
    const { journal, intercept } = this.env.run;
    const isCheck = intercept?.watcher !== undefined;
    return journal && (this.#home.#order ??= new ReplayOrder(journal.past, { path: this.path, isCheck }));
  }

  keyOf(name: string): string {
    return this.path ? `${this.path}/${name}` : name;
  }

  /** Reserves a name in this scope, and returns its key in the run. */
  claim(name: string): string {
    if (this.#home.isRetried) {
      const next = "Take `retry` from it, and give that to the steps inside.";
      throw new ConfigError("invalid_step", `Step "${this.path}" is retried, so it cannot take steps or wait. ${next}`);
    }
    const names = (this.#home.#names ??= new Set());
    if (names.has(name)) {
      throw new ConfigError("duplicate_step", `Step "${this.keyOf(name)}" was used twice. Give each step its own key.`);
    }
    names.add(name);
    return this.keyOf(name);
  }

  /** A key for something that has no name of its own, by the order of the calls. */
  claimNumbered(prefix: string): string {
    return this.keyOf(`${prefix}${++this.#home.#numbered}`);
  }

  get hasNestedRuns(): boolean {
    return this.#home.#nested > 0;
  }

  /** Names a nested run by the order of the calls: `agent-1`, `graph-2`. */
  claimNested(kind: string): string {
    const number = ++this.#home.#nested;
    // Under a new key, what was done at this place would be done again.
    const past = this.env.run.journal?.past;
    const other = NESTED_KINDS.find((each) => each !== kind && past?.nested.has(this.keyOf(`${each}-${number}`)));
    if (other) throw this.diverged(this.keyOf(`${other}-${number}`), `the code now starts a run of kind "${kind}"`);
    return this.claim(`${kind}-${number}`);
  }

  /** Whether an earlier process began this step or wait. Limits and rules that may have changed since do not apply. */
  has(name: string): boolean {
    const past = this.env.run.journal?.past;
    return past !== undefined && (past.steps.has(this.keyOf(name)) || past.waits.has(this.keyOf(name)));
  }

  hasFinished(name: string): boolean {
    return this.env.run.journal?.past.steps.get(this.keyOf(name))?.end?.type === "finished";
  }

  /** A longer path within the same body. After a handoff, its events come from another `source`. */
  child(name: string, source = this.env.source): Scope {
    const env = source === this.env.source ? this.env : { ...this.env, source };
    return new Scope(env, { path: this.keyOf(name), frame: this.frame, parent: this });
  }

  /** The same place, for a body that runs beside others or under another signal. */
  branch(frame: Frame, signal = this.signal): Scope {
    const env = signal === this.signal ? this.env : { ...this.env, signal };
    return new Scope(env, { path: this.path, frame, home: this.#home });
  }

  emit(body: EventBody): void {
    const { sink, run, source, depth } = this.env;
    const isHidden = depth >= (this.env.hidesTextFrom ?? Infinity);
    if (isHidden && (body.type === "text" || body.type === "reasoning")) return;
    const shown =
      isHidden && body.type === "turn_end" && body.reply ? { ...body, reply: { ...body.reply, content: [] } } : body;
    sink?.({ ...shown, runId: run.id, owner: run.owner, tenant: run.tenant, path: this.path, source, depth });
  }

  spend(usage: RunUsage): void {
    this.spent = this.spent ? addUsage(this.spent, usage) : usage;
    this.env.meter.charge(usage);
  }

  /** Whether a budget or a quota of the run has this limit. */
  hasLimit(limit: keyof BudgetLimits): boolean {
    const { meter, run } = this.env;
    return meter.limits(limit) || run.journal?.past.quotas.some((quota) => quota[limit] !== undefined) === true;
  }

  /** Halts this body. Throw what it returns. */
  raise(halt: Halt): Error {
    this.frame.raise(halt);
    return unwind(halt);
  }

  /** Ends the nearest run as `stopped`. Throw what it returns. */
  stop(reason: StopReason, why: { cause?: unknown; detail?: string } = {}): Error {
    return this.raise({ status: "stopped", reason, meter: this.env.meter, ...why });
  }

  /** Fails the whole run because the code no longer follows its journal. Throw what it returns. */
  diverged(key: string, difference: string): Error {
    this.env.run.intercept?.watcher?.diverged(key);
    return this.raise({ status: "failed", error: programChanged(this.env.run.id, `at ${key}, ${difference}`) });
  }

  /** Throws unless something new may start here. */
  checkLive(key: string): void {
    const { frame, signal, env } = this;
    if (frame.halt) throw unwind(frame.halt);
    if (signal.aborted) {
      frame.interrupted = true;
      throw signal.reason;
    }
    if (frame.closed) {
      throw new ConfigError("step_too_late", `Step "${key}" began after the code around it had returned. Await it.`);
    }
    if (env.run.journal?.isReadOnly) throw this.diverged(key, "it takes a step that the finished run did not");
  }
}

export function programChanged(runId: string, difference: string, otherWay = "start a new run"): ReplayError {
  const next = `Resume it with the code that started it, or ${otherWay}.`;
  return new ReplayError("program_changed", `Run ${runId} cannot be continued by this code: ${difference}. ${next}`);
}

function unwind(halt: Halt): Error {
  if (halt.status === "failed") return halt.error;
  if (halt.status === "stopped") return new Halted("run_stopped", describeStop(halt.reason));
  return new Halted("run_paused", "The run is pausing, and will enter this code again when it resumes.");
}
