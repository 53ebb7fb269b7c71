import { sameJson } from "../util/json.ts";
import { askBeforeStep } from "../journal/ask-first.ts";
import { escapeKey } from "../journal/context.ts";
import { parallel } from "../journal/parallel.ts";
import type { Scope } from "../journal/scope.ts";
import { step } from "../journal/step.ts";
import { END, type EdgeTarget } from "./definition.ts";
import { type Link, reachable, type Shape } from "./shape.ts";

/** What a walk needs of a graph, for one run. */
export interface Traversal<State> {
  readonly shape: Shape;
  readonly maxSteps: number;
  /** Node visits so far, over all branches. */
  steps: number;
  runNode(name: string, state: State, scope: Scope): Promise<Partial<State> | undefined>;
  apply(state: State, update: Partial<State>): State;
  /** The label that a node's edge gives, if that is routed. */
  route(name: string, state: State): string | undefined;
  target(name: string, label: string | undefined): EdgeTarget;
}

export interface Walked<State> {
  readonly state: State;
  /** In the order in which they were applied. */
  readonly updates: Partial<State>[];
  /** The joins that it has arrived at, and not entered. */
  readonly next: readonly string[];
}

interface Start<State> {
  readonly node: string;
  readonly state: State;
  /** Where a branch stops, to wait for the others. */
  readonly joins: ReadonlySet<string>;
  /** An earlier process went on from the end of this branch, so nothing new may begin in it. */
  readonly hasEnded: boolean;
}

/** Edges ahead of a stored run may change. Behind it they may not, as its steps would get other keys and run again. */
export function checkWayCame(scope: Scope, shape: Shape): void {
  const past = scope.env.run.journal?.past;
  // A graph wrote this shape.
  const before = (scope.path ? past?.nested.get(scope.path) : past?.header)?.shape as Shape | undefined;
  if (!past || !before || sameJson(before, shape)) return;
  const linksFrom = ({ links }: Shape, node: unknown): Link[] => links.filter(({ from }) => from === node);
  const own = [...past.steps].filter(
    ([key]) => key.startsWith(scope.keyOf("")) && !/:\d+\//.test(key.slice(scope.path.length)),
  );
  if (own.length > 0 && before.entry !== shape.entry) throw scope.diverged(own[0]![0], "the graph has another entry");
  for (const [key, { start, end }] of own) {
    if (end?.type !== "finished" || keepsItsWays(linksFrom(before, start.name), linksFrom(shape, start.name))) continue;
    throw scope.diverged(key, "the edge that the run took from this node has changed");
  }
}

/** An edge may gain routes. The route that the run took is stored, and `walk` refuses any other way than it went. */
function keepsItsWays(before: readonly Link[], now: readonly Link[]): boolean {
  const [first] = before;
  if (before.length === 1 && first?.label === undefined && now.every(({ label }) => label !== undefined)) {
    return now.some(({ to }) => to === first?.to);
  }
  const oldLabels = new Set(before.map(({ label }) => label));
  return sameJson(
    before,
    now.filter(({ label }) => oldLabels.has(label)),
  );
}

/** Follows edges from a node until only END and joins are left. */
export async function walk<State>(
  scope: Scope,
  traversal: Traversal<State>,
  start: Start<State>,
): Promise<Walked<State>> {
  const { joins } = start;
  const updates: Partial<State>[] = [];
  const visits = new Map<string, number>();
  const arrived = new Set<string>();
  /** What an earlier process did here, and this one has yet to come to. Nothing new may begin before that. */
  const ahead = new Set(scope.env.run.journal?.past.namesUnder(scope.path));
  let { state, node: from } = start;
  for (let targets = [from], forks = 0; targets.length > 0; ) {
    let next: EdgeTarget;
    if (targets.length === 1) {
      from = targets[0]!;
      visits.set(from, (visits.get(from) ?? 0) + 1);
      const key = `${escapeKey(from)}:${visits.get(from)}`;
      if (!ahead.delete(key) && (ahead.size > 0 || start.hasEnded)) throw wentAnotherWay(scope, key);
      const visited = await visit(scope, traversal, { key, node: from, state });
      if (visited.update) updates.push(visited.update);
      state = visited.state;
      next = traversal.target(from, visited.label);
    } else {
      const name = `fork-${++forks}`;
      if (!ahead.delete(name) && (ahead.size > 0 || start.hasEnded)) throw wentAnotherWay(scope, name);
      const outer = new Set([...joins, from]);
      const hasEnded = start.hasEnded || ahead.size > 0;
      const forked = await fork(scope.child(name), traversal, { targets, state, outer, hasEnded });
      for (const update of forked.updates) {
        state = traversal.apply(state, update);
        updates.push(update);
      }
      next = forked.next;
    }
    targets = [];
    for (const name of typeof next === "string" ? [next] : next) {
      if (joins.has(name)) arrived.add(name);
      else if (name !== END && !targets.includes(name)) targets.push(name);
    }
  }
  for (const skipped of ahead) throw wentAnotherWay(scope, skipped);
  return { state, updates, next: [...arrived] };
}

function wentAnotherWay(scope: Scope, name: string): Error {
  return scope.diverged(scope.keyOf(name), "the graph now takes another way than the run took");
}

interface Visited<State> {
  readonly update: Partial<State> | undefined;
  readonly state: State;
  /** The label that the node's edge gave, if that is routed. */
  readonly label: string | undefined;
}

/** The route that follows a node is stored with its result, so that it stands when the route's code changes. */
async function visit<State>(
  scope: Scope,
  traversal: Traversal<State>,
  { key, node, state }: { key: string; node: string; state: State },
): Promise<Visited<State>> {
  if (++traversal.steps > traversal.maxSteps && !scope.has(key)) throw scope.stop("max_steps");
  const end = scope.env.run.journal?.past.steps.get(scope.keyOf(key))?.end;
  const taken = end?.type === "finished" ? end.route : undefined;
  const goOn = (update: Partial<State> | undefined): Visited<State> => {
    const after = update ? traversal.apply(state, update) : state;
    return { update, state: after, label: taken ?? traversal.route(node, after) };
  };
  let visited: Visited<State> | undefined;
  const spec = { key, kind: "node", name: node, onCrash: "rerun", isUsers: true, mayAct: true } as const;
  if (scope.env.run.journal?.past.header.forkedFrom) await askBeforeStep(scope, spec);
  const update = await step(scope, spec, async (inner) => {
    const returned = await traversal.runNode(node, state, inner);
    try {
      visited = goOn(returned);
      inner.route = visited.label;
    } catch {
      // The node itself has finished. A reducer or a route that throws does so again below, and fails the run there.
    }
    return returned;
  });
  return visited ?? goOn(update);
}

/**
 * Runs each target as a branch with its own view of the state, up to the nodes that another branch can also reach.
 * Updates come back in the order of the targets, whichever branch ends first.
 */
async function fork<State>(
  scope: Scope,
  traversal: Traversal<State>,
  forking: { targets: readonly string[]; state: State; outer: ReadonlySet<string>; hasEnded: boolean },
): Promise<Omit<Walked<State>, "state">> {
  const { targets, state, outer, hasEnded } = forking;
  const reaches = targets.map((target) => reachable(traversal.shape, target, outer));
  const shared = traversal.shape.nodes.filter((name) => reaches.filter((each) => each.has(name)).length > 1);
  const joins = new Set([...outer, ...shared]);
  // A target that another branch leads to waits for it. If each leads to the others, the first goes ahead.
  const free = targets.filter((target) => !shared.includes(target));
  const starts = free.length > 0 ? free : targets.slice(0, 1);
  for (const begun of scope.env.run.journal?.past.namesUnder(scope.path) ?? []) {
    if (!starts.some((node) => escapeKey(node) === begun)) throw wentAnotherWay(scope, begun);
  }
  const branches = await parallel(
    scope,
    starts.map(
      (node) => (branch: Scope) => walk(branch.child(escapeKey(node)), traversal, { node, state, joins, hasEnded }),
    ),
  );
  return {
    updates: branches.flatMap((branch) => branch.updates),
    next: [...branches.flatMap((branch) => branch.next), ...targets.filter((target) => !starts.includes(target))],
  };
}
