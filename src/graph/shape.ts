import { ConfigError } from "../core/errors.ts";
import { didYouMean } from "../util/text.ts";
import { END, type GraphDefinition, isRouted } from "./definition.ts";

export type Link = { readonly from: string; readonly to: string; readonly label?: string };

/** A graph without its code, as JSON. */
export type Shape = { readonly entry: string; readonly nodes: readonly string[]; readonly links: readonly Link[] };

/** Refuses a graph with a dangling edge, a node without a way on, or a node that cannot be reached. */
export function checkedShape<State extends object, Deps>({ entry, nodes, edges }: GraphDefinition<State, Deps>): Shape {
  const names = Object.keys(nodes ?? {});
  const checkNode = (name: unknown, role: string): void => {
    if (names.some((each) => each === name)) return;
    const hint = didYouMean(String(name), names) || ` The nodes are ${names.join(", ")}.`;
    throw invalid(`${role} ${JSON.stringify(name)}, which is not a node.${hint}`);
  };
  checkNode(entry, "The entry is");
  const links = Object.entries(edges ?? {}).flatMap(([from, edge]): Link[] => {
    checkNode(from, "An edge starts at");
    if (!isRouted(edge)) return [edge].flat().map((to) => ({ from, to }));
    if (typeof edge.route !== "function") throw invalid(`The route of "${from}" must be a function of the state.`);
    return Object.entries(edge.to ?? {}).flatMap(([label, target]) =>
      [target].flat().map((to) => ({ from, to, label })),
    );
  });
  for (const { from, to } of links) if (to !== END) checkNode(to, `The edge from "${from}" leads to`);
  const shape = { entry, nodes: names, links };
  const reached = reachable(shape, entry, new Set());
  for (const name of names) {
    if (name === END || !name) throw invalid(`A node cannot be named "${name}". Rename it.`);
    if (!reached.has(name))
      throw invalid(`No path leads from the entry to "${name}". Add an edge to it, or remove it.`);
    if (!links.some(({ from }) => from === name))
      throw invalid(`"${name}" has no edge. Give it one, to END if it is the last.`);
  }
  return shape;
}

export function invalid(message: string): ConfigError {
  return new ConfigError("invalid_graph", message);
}

/** `start`, and the nodes that it leads to without going through any of `stopAt`. */
export function reachable({ links }: Shape, start: string, stopAt: ReadonlySet<string>): Set<string> {
  const found = new Set([start]);
  for (const name of found) {
    if (!stopAt.has(name)) for (const { from, to } of links) if (from === name) found.add(to);
  }
  return found;
}

export function toMermaid({ entry, nodes, links }: Shape): string {
  const id = (name: string): string => (name === END ? "finish" : `n${nodes.indexOf(name)}`);
  const quoted = (text: string): string =>
    `"${text.replace(/[^\p{L}\p{N} _.-]/gu, (char) => `#${char.codePointAt(0)};`)}"`;
  return [
    "flowchart TD",
    ...nodes.map((name) => `${id(name)}[${quoted(name)}]`),
    `start([start]) --> ${id(entry)}`,
    ...links.map(
      ({ from, to, label }) => `${id(from)} ${label === undefined ? "-->" : `-.->|${quoted(label)}|`} ${id(to)}`,
    ),
    ...(links.some(({ to }) => to === END) ? ["finish([END])"] : []),
  ].join("\n  ");
}
