import { sameJson } from "../core/json.ts";
import { escapeKey } from "../journal/context.ts";
import { parallel } from "../journal/parallel.ts";
import type { Scope } from "../journal/scope.ts";
import { step } from "../journal/step.ts";
import { END, type Target } from "./definition.ts";
import { reachable, type Shape } from "./shape.ts";

/** What a walk needs of a graph, for one run. */
export interface Course<State> {
  readonly shape: Shape;
  readonly maxSteps: number;
  /** Node visits so far, over all branches. */
  steps: number;
  runNode(name: string, state: State, scope: Scope): Promise<Partial<State> | undefined>;
  apply(state: State, update: Partial<State>): State;
  next(name: string, state: State): Target;
}

export interface Walked<State> {
  readonly state: State;
  /** In the order in which they were applied. */
  readonly updates: Partial<State>[];
  /** The walls that it has arrived at, and not entered. */
  readonly next: readonly string[];
}

interface Start<State> {
  readonly node: string;
  readonly state: State;
  /** Where a branch stops, to wait for the others. */
  readonly walls: ReadonlySet<string>;
}

/** Edges ahead of a stored run may change. Behind it they may not, as its steps would get other keys and run again. */
export function checkWayCame(scope: Scope, shape: Shape): void {
  const past = scope.env.run.journal?.past;
  // A graph wrote this shape.
  const before = (scope.path ? past?.nested.get(scope.path) : past?.header)?.shape as Shape | undefined;
  if (!past || !before || sameJson(before, shape)) return;
  const linksFrom = ({ links }: Shape, node: unknown): unknown => links.filter(({ from }) => from === node);
  const own = [...past.steps].filter(
    ([key]) => key.startsWith(scope.keyOf("")) && !/:\d+\//.test(key.slice(scope.path.length)),
  );
  if (own.length > 0 && before.entry !== shape.entry) throw scope.diverged(own[0]![0], "the graph has another entry");
  for (const [key, { start, end }] of own) {
    if (end?.type !== "finished" || sameJson(linksFrom(before, start.name), linksFrom(shape, start.name))) continue;
    throw scope.diverged(key, "the edge that the run took from this node has changed");
  }
}

/** Follows edges from a node until only END and walls are left. */
export async function walk<State>(scope: Scope, course: Course<State>, start: Start<State>): Promise<Walked<State>> {
  const { walls } = start;
  const updates: Partial<State>[] = [];
  const visits = new Map<string, number>();
  const arrived = new Set<string>();
  let { state, node: from } = start;
  for (let targets = [from], forks = 0; targets.length > 0; ) {
    let changes: readonly (Partial<State> | undefined)[];
    let next: readonly string[] | undefined;
    if (targets.length === 1) {
      from = targets[0]!;
      visits.set(from, (visits.get(from) ?? 0) + 1);
      changes = [await visit(scope, course, { node: from, state, count: visits.get(from)! })];
    } else {
      const outer = new Set([...walls, from]);
      ({ updates: changes, next } = await fork(scope.child(`fork-${++forks}`), course, { targets, state, outer }));
    }
    for (const update of changes) {
      if (!update) continue;
      state = course.apply(state, update);
      updates.push(update);
    }
    targets = [];
    const target = next ?? course.next(from, state);
    for (const name of typeof target === "string" ? [target] : target) {
      if (walls.has(name)) arrived.add(name);
      else if (name !== END && !targets.includes(name)) targets.push(name);
    }
  }
  return { state, updates, next: [...arrived] };
}

function visit<State>(
  scope: Scope,
  course: Course<State>,
  { node, state, count }: { node: string; state: State; count: number },
): Promise<Partial<State> | undefined> {
  const key = `${escapeKey(node)}:${count}`;
  if (++course.steps > course.maxSteps && !scope.has(key)) throw scope.stop("max_steps");
  return step(scope, { key, kind: "node", name: node, onCrash: "rerun" }, (inner) =>
    course.runNode(node, state, inner),
  );
}

/**
 * Runs each target as a branch with its own view of the state, up to the nodes that another branch can also reach.
 * Updates come back in the order of the targets, whichever branch ends first.
 */
async function fork<State>(
  scope: Scope,
  course: Course<State>,
  { targets, state, outer }: { targets: readonly string[]; state: State; outer: ReadonlySet<string> },
): Promise<Omit<Walked<State>, "state">> {
  const reaches = targets.map((target) => reachable(course.shape, target, outer));
  const joins = course.shape.nodes.filter((name) => reaches.filter((each) => each.has(name)).length > 1);
  const walls = new Set([...outer, ...joins]);
  // A target that another branch leads to waits for it. If each leads to the others, the first goes ahead.
  const free = targets.filter((target) => !joins.includes(target));
  const starts = free.length > 0 ? free : targets.slice(0, 1);
  const branches = await parallel(
    scope,
    starts.map((node) => (branch: Scope) => walk(branch.child(escapeKey(node)), course, { node, state, walls })),
  );
  return {
    updates: branches.flatMap((branch) => branch.updates),
    next: [...branches.flatMap((branch) => branch.next), ...targets.filter((target) => !starts.includes(target))],
  };
}
