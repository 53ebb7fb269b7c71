/** The keys of an agent's steps and waits. They are stored, and no other file makes or takes apart one of them. */

/** The steps that a turn has at most one of. `until` checks its answer, and `news` takes the messages that steer it. */
export const TURN_STEP = { input: "input", news: "news", check: "until" } as const;

export function turnName(number: number): string {
  return `turn-${number}`;
}

/** A turn asks again after the server has refused its request. */
export function modelName(attempt: number): string {
  return attempt === 1 ? "model" : `model-${attempt}`;
}

/** The shortening of the conversation that comes before the model call of the same number. */
export function compactionName(attempt: number): string {
  return attempt === 1 ? "compact" : `compact-${attempt}`;
}

export function callName(number: number): string {
  return `tool-${number}`;
}

export function approvalName(number: number): string {
  return `approval-${number}`;
}

/** The key of a turn's call, which are numbered from 1. */
export function callKey(turn: string, number: number): string {
  return `${turn}/${callName(number)}`;
}

/** The number of a turn, by the last part of its key, or nothing for any other name. */
export function turnNumber(name: string): number | undefined {
  const digits = /^turn-(\d+)$/.exec(name)?.[1];
  return digits === undefined ? undefined : Number(digits);
}

export function callNumber(name: string): number | undefined {
  const digits = /^tool-(\d+)$/.exec(name)?.[1];
  return digits === undefined ? undefined : Number(digits);
}

/** A step that stands directly in a turn. */
export interface TurnStep {
  /** The key of the turn. */
  readonly turn: string;
  /** The key of the nested run that the turn belongs to, or "" for the outermost agent. */
  readonly agent: string;
  /** Only runs of format 2 have the part `waiting`. */
  readonly part: "model" | "compact" | "tool" | "input" | "news" | "until" | "waiting";
}

const TURN_STEP_KEY = /^((?:(.*)\/)?turn-\d+)\/(model|compact|tool|input|news|until|waiting)(?:-\d+)?$/s;

export function turnStepOf(key: string): TurnStep | undefined {
  const [, turn, agent = "", part] = TURN_STEP_KEY.exec(key) ?? [];
  // The pattern lists the parts.
  return turn === undefined ? undefined : { turn, agent, part: part as TurnStep["part"] };
}

/** The step that an approval lets act, or that a `rerun` wait asks about. */
export function stepOfWait(waitId: string): string {
  return waitId.replace(/:(rerun-\d+|approval)$/, "").replace(/approval-(\d+)$/, "tool-$1");
}

/** The key of a `context.approve`, which must not look like that of a call's approval. */
export function ownApprovalName(key: string): string {
  return key.replace(/(approval)-(\d+)$/, "$1%2D$2");
}

/** Whether the code itself has asked for this approval, so that no call or step waits for it. */
export function isOwnApproval({ kind, id }: { readonly kind: string; readonly id: string }): boolean {
  return kind === "approval" && stepOfWait(id) === id;
}

/** The model's call that a step belongs to. A try that hooks have made is a step inside that call. */
export function callOfStep(key: string): string {
  return key.replace(/(tool-\d+)\/tool-\d+$/, "$1");
}

/** The id of the outermost team's child that a step or a wait is in. Such a child works beside its lead's calls. */
export function backgroundChildOf(key: string): string | undefined {
  return /^child-(a\d+)/.exec(key)?.[1];
}

/** The call of the outermost agent that a step or a wait is in, at any depth. */
export function outermostCallOf(key: string): string | undefined {
  const [, turn, number] = /^(turn-\d+)\/(?:tool|approval)-(\d+)/.exec(key) ?? [];
  return turn === undefined ? undefined : callKey(turn, Number(number));
}

/** The wait inside the step of a tool that runs on the client. */
export const CLIENT_WAIT = ":client";

export function callOfClientWait(waitId: string): string {
  return callOfStep(waitId.slice(0, -CLIENT_WAIT.length - 1));
}
