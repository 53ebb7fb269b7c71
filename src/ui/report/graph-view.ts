import { END } from "../../graph/index.ts";
import type { Link, Shape } from "../../graph/internal.ts";
import type { GraphView, Item } from "./model.ts";

interface Walk {
  readonly visits: Item[];
  /** `from` and `to`, as JSON. */
  readonly moves: Set<string>;
}

/** A run's graph with the path that it took. Without a stored shape, as in a recording, the path is the graph. */
export function viewGraph(run: Item, stored: Shape | undefined): GraphView | undefined {
  const walk: Walk = { visits: [], moves: new Set() };
  const last = follow(run.children, [], walk);
  if (run.status === "done") for (const from of last) walk.moves.add(JSON.stringify([from, END]));
  const [first] = walk.visits;
  if (!first) return undefined;
  const moves = Array.from(walk.moves, (move): Link => {
    const [from, to] = JSON.parse(move);
    return { from, to };
  });
  const shape = stored ?? {
    entry: first.label,
    nodes: [...new Set(walk.visits.map(({ label }) => label))],
    links: moves,
  };
  const taken = new Set(stored ? walk.visits.flatMap((visit) => linksTaken(visit, stored, walk.moves)) : moves);
  const names = shape.links.some(({ to }) => to === END) ? [...shape.nodes, END] : shape.nodes;
  return {
    entry: shape.entry,
    nodes: names.map((name) => {
      const visits = walk.visits.filter(({ label }) => label === name);
      const isReached = name === END && run.status === "done";
      return { name, visits: isReached ? 1 : visits.length, key: visits.at(-1)?.key, status: visits.at(-1)?.status };
    }),
    links: shape.links.map((link) => ({ ...link, isTaken: taken.has(link) })),
  };
}

/** Format 1 has no routes. There a label counts only if no other leads to the nodes that came next. */
function linksTaken({ label: name, status, route }: Item, shape: Shape, moves: ReadonlySet<string>): Link[] {
  if (status !== "done") return [];
  const links = shape.links.filter(({ from }) => from === name);
  const routed = links.filter(({ label }) => label === route);
  if (routed.length > 0) return routed;
  const followed = links.filter(({ from, to }) => moves.has(JSON.stringify([from, to])));
  return followed.filter(({ to }) => followed.filter((other) => other.to === to).length === 1);
}

/** Goes through one branch, which was entered from `from`, and gives the nodes that it ended at. */
function follow(items: readonly Item[], from: readonly string[], walk: Walk): readonly string[] {
  let last = from;
  for (const item of items) {
    if (item.kind === "node") {
      walk.visits.push(item);
      for (const name of last) walk.moves.add(JSON.stringify([name, item.label]));
      last = [item.label];
    } else if (item.kind === "group" && item.label.startsWith("fork-")) {
      const before = last;
      last = item.children.flatMap((branch) => follow(branch.children, before, walk));
    }
  }
  return last;
}
