/** A run as the terminal and the page show it. The page imports this file, so it is plain data and pure functions. */
import type { Json, JsonObject, Message, RunDetails, RunUsage, Wait } from "../../index.ts";

/** An `interrupted` step was cut short and may have taken effect. What is `cancelled` was called off from outside. */
export type Status = RunDetails["status"] | "interrupted" | "cancelled" | "denied";

/** Times are in milliseconds since the run began, without the time when no process had it. */
export interface Attempt {
  readonly start: number;
  end: number;
  status: Status;
  error?: string;
}

/** A step, a wait, a nested run, or a scope that only holds others. */
export interface Item {
  readonly key: string;
  kind: "run" | "group" | "model" | "tool" | "node" | "step" | "wait" | "note" | "resume";
  label: string;
  /** Its outcome in a few words. */
  summary: string;
  status: Status;
  /** The worst status of anything inside it that went wrong. */
  problem?: Status;
  start: number;
  end: number;
  /** With that of those inside it. */
  usage?: RunUsage;
  input?: Json;
  value?: Json;
  error?: string;
  /** What a model had said when the token limit or a filter cut it off. */
  reply?: Message;
  /** The last value that a graph's nodes gave to each field, before any reducer. */
  updates?: JsonObject;
  /** Who has given an answer or a rating, and when, in milliseconds since 1970. */
  given?: { readonly by?: string; readonly at: number };
  /** The label that a node's edge gave. */
  route?: string;
  /** For the note that a run has come back: what the model was then told. */
  returned?: { readonly seq: number; readonly messages: readonly Message[]; readonly hasHistory?: true };
  /** It stands for the extensions' hooks round a call. The calls that they made are inside it. */
  isHooked?: true;
  /** What `requestOf` needs of a model call beside its input. */
  sent?: JsonObject;
  /** The attachments that a model call was refused for, each by the index of its message and its own. */
  refusedParts?: readonly (readonly [number, number])[];
  /** A check that has kept the text of its turn's reply out of the conversation. */
  isWithheld?: true;
  attempts?: Attempt[];
  /** The errors after which a model call started over. */
  retries?: readonly string[];
  diffs?: readonly string[];
  graph?: GraphView;
  readonly children: Item[];
}

export interface GraphView {
  readonly entry: string;
  readonly nodes: readonly {
    readonly name: string;
    readonly visits: number;
    readonly key?: string;
    readonly status?: Status;
  }[];
  readonly links: readonly {
    readonly from: string;
    readonly to: string;
    readonly label?: string;
    readonly isTaken: boolean;
  }[];
}

export type OpenWait = Wait & {
  /** The name of the agent or the graph that asks. */
  readonly agent: string;
};

/** A command that takes the run further. */
export interface NextCommand {
  /** What it does, such as "Approve". */
  readonly label: string;
  /** It is quoted for a POSIX shell. */
  readonly command: string;
  /** The wait that it answers. */
  readonly waitId?: string;
}

export interface Report {
  readonly id: string;
  /** A recording has no times. */
  readonly isRecording: boolean;
  /** Since 1970. */
  readonly startedAt: number;
  /** Why it ended, or what it waits for. */
  readonly ending: readonly string[];
  /** The conversation that it started from. */
  readonly history: readonly Message[];
  /** The conversations that it went on from when it came back, by the `seq` of each such record. */
  readonly laterHistories?: Readonly<Record<number, readonly Message[]>>;
  readonly root: Item;
  /** A recording has none. This status is the store's, where a `fix` that found nothing is done. */
  readonly run?: Pick<RunDetails, "status" | "owner" | "tenant" | "session"> & {
    readonly forkedFrom?: { readonly runId: string; readonly at: string };
  };
  readonly waits: readonly OpenWait[];
  /** The key of the first item that went wrong, and has nothing inside it that did. The root's is "". */
  readonly firstProblem?: string;
  readonly next: readonly NextCommand[];
}

export function formatDuration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  return ms < 3_600_000 ? `${(ms / 60_000).toFixed(1)} min` : `${(ms / 3_600_000).toFixed(1)} h`;
}

export function formatUsage(usage: RunUsage | undefined): string {
  if (!usage?.totalTokens) return "";
  const cost = usage.costUsd ? `, ${usage.isCostPartial ? "at least " : ""}$${usage.costUsd.toFixed(4)}` : "";
  return `${usage.inputTokens.toLocaleString("en")} in, ${usage.outputTokens.toLocaleString("en")} out${cost}`;
}

/** How often a step was started over. To go on after a pause is not that. */
export function restarts({ attempts = [] }: Item): number {
  return attempts.slice(0, -1).filter(({ status }) => status !== "paused").length;
}
