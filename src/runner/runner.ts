/** What takes up the runs that the store says can go on: this process, or Temporal's workers. */
import { errorCode } from "../core/errors.ts";
import type { RunUsage } from "../core/outcome.ts";
import type { ChatProvider } from "../core/provider.ts";
import type { Whose } from "../journal/whose.ts";
import type { ResumeWish } from "../sessions/endings.ts";
import { isRecord, type JsonObject } from "../util/json.ts";
import type { RunDetails } from "../runs/store.ts";
import type { Posted, PostOptions } from "../sessions/mailbox.ts";

/** An agent, a team, a graph or a pipeline. */
export interface Servable {
  readonly name?: string;
  readonly description?: string | undefined;
  readonly provider?: ChatProvider;
  run(input: never, options: never): Promise<unknown>;
  resume(runId: string, options: never): Promise<unknown>;
}

/** One for each time that a run ends or pauses, and one for each fault of the server's own. */
export interface LogLine {
  readonly event: "run" | "error";
  readonly runId?: string;
  readonly agent?: string;
  readonly schedule?: string;
  readonly owner?: string;
  readonly tenant?: string;
  readonly status?: string;
  /** The reason for a stop, or the code of an error. */
  readonly code?: string;
  readonly error?: string;
  readonly durationMs?: number;
  readonly usage?: RunUsage;
}

export interface Submission extends Pick<PostOptions, "room" | "alongWith"> {
  readonly runId: string;
  /** The key of its program among the runner's. */
  readonly key: string;
  readonly message: Omit<Posted, "options">;
  /** Those of the request that sent it, for its first attempt. */
  readonly deps?: unknown;
}

/** The time that a host gives to one `tick`. */
export interface TickTime {
  /** No step begins from this time on, so that those under way can end. */
  readonly lastStepAt: number;
  /** Aborts when the time is up. */
  readonly signal: AbortSignal;
}

/** The store has all that a runner needs, so whatever one of these calls leaves undone is done by some runner later. */
export interface Runner {
  /** Those of the runs that are its own. */
  readonly routes: readonly string[];
  /** What it notes with a run of this program that no request has begun, so that it finds the run. */
  optionsFor(key: string): JsonObject;
  /** Looks for due runs by itself, until `stopLooking` or `close`. */
  startLooking(): void;
  stopLooking(): Promise<void>;
  /** Drives what is due, until nothing is or the time is up. */
  tick(time: TickTime): Promise<void>;
  /** Is told that a request is waiting for this run's next news. */
  attend(runId: string): Promise<void> | undefined;
  /** Stores a message in the mailbox, and has it begun if it is its turn. */
  submit(submission: Submission): Promise<"stored" | "repeated" | "refused">;
  /** Says that a run may be able to go on, so that it need not wait for the next look at the store. */
  wake(runId: string): Promise<void>;
  /** Takes up a run that has failed or stopped, or a fork. */
  resume(runId: string, options?: ResumeWish): Promise<void>;
  /** Whether it has the program of a stored run. */
  canRun(run: RunDetails): boolean;
  /** Is told of each caller, whose runs may be waiting for their deps. */
  meet(caller: Whose & { readonly deps?: unknown }): void;
  close(timeoutMs: number): Promise<void>;
}

/** A graph or a pipeline takes a state, and has no conversation. */
export function isAgent(program: object): boolean {
  return "generate" in program;
}

/** What the command, a worker or a server has noted with a run that it began. */
export function ourMetadata({ metadata }: Pick<RunDetails, "metadata">): JsonObject | undefined {
  return isRecord(metadata?.agentlite) ? metadata.agentlite : undefined;
}

/** Whether the store itself has failed, as on a full disk or in an outage. */
export function isStoreFault(error: unknown): boolean {
  return /^store_(full|failed|locked|corrupt)$/.test(errorCode(error) ?? "");
}
