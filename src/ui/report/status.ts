/** The statuses that no record states: those of scopes, of most nested runs, and of work that was left behind. */
import type { Decision, StopReason } from "../../index.ts";
import { list, record } from "../../util/index.ts";
import { END } from "../../graph/index.ts";
import type { Shape } from "../../graph/internal.ts";
import { TURN_STEP } from "../../views/internal.ts";
import { childNamed, modelCallsOf, nameOf, pathTo, turnsOf } from "./find.ts";
import type { Item, Status } from "./model.ts";

interface Known {
  /** The nested runs whose status is from a record. */
  readonly ended: ReadonlySet<Item>;
  readonly shapes: ReadonlyMap<Item, Shape>;
}

interface Place extends Known {
  readonly root: Item;
  /** That of the nearest step or run around it whose status is known. */
  readonly outer: Status;
  /** Something around it has ended for good, so it will not be entered again. */
  readonly isLeftBehind: boolean;
}

const UNFINISHED: readonly Status[] = ["running", "crashed", "paused"];

export function statusOfEnd({ status, reason }: { status: Status; reason?: StopReason }): Status {
  return reason === "cancelled" ? "cancelled" : status;
}

/** An approval that has expired counts as denied, as its call does not run. */
export function statusOfWait({ input }: Item, decision: Decision | undefined): Status {
  const { kind } = record(input);
  if (kind !== "approval" && kind !== "rerun") return "done";
  return !decision || record(decision).approved === false ? "denied" : "done";
}

/** The root must have the run's status already. */
export function settleStatuses(root: Item, known: Known): void {
  for (const child of root.children)
    settle(child, { ...known, root, outer: root.status, isLeftBehind: root.status === "done" });
}

function settle(item: Item, place: Place): void {
  // A recording has the steps of a nested run, and no line for the run itself.
  if (item.kind === "group" && /^(agent|generate)-\d+$/.test(nameOf(item)) && turnsOf(item).length > 0)
    item.kind = "run";
  const isScope = item.kind === "group" || (item.kind === "run" && !place.ended.has(item));
  const isDoneRun = isScope && item.kind === "run" && hasReachedItsEnd(item, place);
  if (isDoneRun) item.status = "done";
  const isKnown = !isScope || isDoneRun;
  if (isKnown && item.status === "paused") Object.assign(item, whatBecameOfPause(item, place));

  const isAbandoned = isAbandonedMember(item, place);
  // A call that a crash cut short is given a result without being entered again.
  const own = item.attempts?.at(-1)?.status === "crashed" ? "crashed" : item.status;
  const outer = isAbandoned ? "cancelled" : isKnown ? own : place.outer;
  const isLeftBehind = place.isLeftBehind || isAbandoned || (isKnown && item.status === "done");
  for (const child of item.children) settle(child, { ...place, outer, isLeftBehind });
  if (!isKnown) item.status = item.kind === "run" ? statusOfUnendedRun(item, outer) : statusOfGroup(item);
  if (item.kind === "tool" && record(item.value).isError === true) item.status = wasDenied(item) ? "denied" : "failed";
}

function whatBecameOfPause(item: Item, { isLeftBehind, root }: Place): Partial<Item> {
  if (isLeftBehind) return { status: "cancelled" };
  // Format 1 does not say what suspended a step, but a request to a model cannot pause.
  const isRequest = item.kind === "model" && !item.isHooked;
  return isRequest ? { status: "failed", error: root.error } : {};
}

/** A member of a team that is cancelled while it waits is not running, so only the team's move tells of it. */
function isAbandonedMember(item: Item, { root }: Place): boolean {
  if (item.kind !== "group" || !nameOf(item).startsWith("child-")) return false;
  const id = nameOf(item).slice("child-".length);
  const hasCancelled = ({ kind, value, children }: Item): boolean => {
    if (kind === "note") return record(value).type === "cancel" && record(value).id === id;
    return kind !== "run" && children.some(hasCancelled);
  };
  return pathTo(root, item.key).at(-2)?.children.some(hasCancelled) ?? false;
}

/** Hooks round a call give the model an error when a person has denied it. */
function wasDenied({ isHooked, children }: Item): boolean {
  return isHooked === true && children.findLast(({ kind }) => kind === "wait" || kind === "tool")?.status === "denied";
}

function hasReachedItsEnd(run: Item, { shapes, outer }: Place): boolean {
  const turn = turnsOf(run).at(-1);
  if (!turn) return isGraphAtEnd(run, shapes.get(run));
  const reply = modelCallsOf(turn).at(-1);
  const check = childNamed(turn, TURN_STEP.check);
  if (reply?.status !== "done" || (check && check.value !== true)) return false;
  if (turn.children.some(({ kind, status }) => kind === "tool" || kind === "wait" || status !== "done")) return false;
  // The calls of a last reply are not run if the agent was told to wrap up, or was only asked to generate.
  return list(record(reply.value).toolCalls).length === 0 || outer === "done" || nameOf(run).startsWith("generate-");
}

/** Whether each branch has finished a node that leads only to the end. */
function isGraphAtEnd(branch: Item, shape: Shape | undefined): boolean {
  const last = branch.children.at(-1);
  if (!last || !shape) return false;
  if (last.kind === "group") return last.children.every((each) => isGraphAtEnd(each, shape));
  const links = shape.links.filter(({ from, label }) => from === last.label && label === last.route);
  return last.status === "done" && links.length > 0 && links.every(({ to }) => to === END);
}

/** It is as its unfinished part is. Between two steps, it is as the work around it. */
function statusOfUnendedRun(run: Item, outer: Status): Status {
  const own = statusOfGroup(run);
  if (own === "interrupted") return "cancelled";
  if (UNFINISHED.includes(outer) && !UNFINISHED.includes(own) && own !== "failed") return outer;
  // A reply that is cut off fails its step, and stops the agent.
  const lastTurn = turnsOf(run).at(-1);
  if (own === "failed" && lastTurn && modelCallsOf(lastTurn).at(-1)?.reply) return "stopped";
  if (own !== "done") return own;
  if (outer === "cancelled") return "cancelled";
  // Format 1 and recordings do not say that an agent stopped, but it has left no answer.
  return turnsOf(run).length > 0 ? "stopped" : "done";
}

/** A scope is as its unfinished part is, or else as its last. A call that failed or was denied ends no turn. */
function statusOfGroup(group: Item): Status {
  const parts = group.children.filter((each) => each.kind !== "note" && !isAskedAbout(each, group));
  const unfinished = UNFINISHED.find((each) => parts.some(({ status }) => status === each));
  if (unfinished) return unfinished;
  const isAnswer = ({ kind, status, value }: Item): boolean => status === "denied" || (kind === "tool" && !!value);
  const isParallel = nameOf(group).startsWith("fork-") || parts.some(({ kind }) => kind === "tool");
  const deciding = isParallel ? parts.filter(({ kind }) => kind !== "model" && kind !== "step") : parts.slice(-1);
  return deciding.find((each) => each.status !== "done" && !isAnswer(each))?.status ?? "done";
}

/** Once a person has been asked whether a crashed step may run again, that wait tells how the work stands. */
function isAskedAbout(step: Item, group: Item): boolean {
  if (step.status !== "crashed") return false;
  return group.children.some(({ key, status }) => status === "paused" && key.startsWith(`${step.key}:rerun-`));
}
