import type { GraphView } from "../model.ts";
import { svg } from "./dom.ts";

const [HEIGHT, ROW, GAP, MARGIN, CHAR] = [26, 44, 44, 26, 7];

interface Box {
  readonly x: number;
  readonly y: number;
  readonly width: number;
}

/** The graph from left to right, with the path that was taken. */
export function drawGraph(graph: GraphView, onPick: (key: string) => void): SVGElement {
  const captionOf = ({ name, visits }: GraphView["nodes"][number]): string =>
    (name === "__end__" ? "END" : name.slice(0, 24)) + (visits > 1 ? ` ×${visits}` : "");
  const depths = depthsOf(graph);
  const boxes = new Map<string, Box>();
  let [x, tallest] = [4, 1];
  for (let depth = 0; depth <= Math.max(...depths.values()); depth++) {
    // The path that was taken runs along the top.
    const column = graph.nodes
      .filter(({ name }) => depths.get(name) === depth)
      .sort((a, b) => Math.sign(b.visits) - Math.sign(a.visits));
    const width = Math.max(0, ...column.map((node) => captionOf(node).length * CHAR + 18));
    // Staggered, so that a link which skips a column does not run through the node that it skips.
    const drop = column.some(({ visits }) => visits > 0) ? 0 : 1;
    column.forEach(({ name }, row) => boxes.set(name, { x, y: MARGIN + (row + drop) * ROW, width }));
    [x, tallest] = [x + width + GAP, Math.max(tallest, column.length + drop)];
  }
  const links = graph.links
    .toSorted((a, b) => Number(a.isTaken) - Number(b.isTaken))
    .flatMap(({ from, to, label, isTaken }) => {
      const [a, b] = [boxes.get(from), boxes.get(to)];
      const look = { class: isTaken ? "taken" : "", "marker-end": `url(#${isTaken ? "taken" : "idle"})` };
      return a && b
        ? [svg("path", { d: curve(a, b), ...look }, svg("title", {}, `${from} → ${to}${label ? `: ${label}` : ""}`))]
        : [];
    });
  const nodes = graph.nodes.flatMap((node) => {
    const box = boxes.get(node.name);
    if (!box) return [];
    const caption = svg("text", { x: box.x + box.width / 2, y: box.y + 17 }, captionOf(node));
    const element = svg(
      "g",
      { class: node.visits ? `taken ${node.status ?? ""}` : "" },
      svg("rect", { ...box, height: HEIGHT, rx: 6 }),
      caption,
    );
    element.onclick = () => node.key && onPick(node.key);
    return [element];
  });
  const heads = ["taken", "idle"].map((id) =>
    svg(
      "marker",
      {
        id,
        class: id,
        refX: 7,
        refY: 4,
        markerWidth: 8,
        markerHeight: 8,
        markerUnits: "userSpaceOnUse",
        orient: "auto",
      },
      svg("polygon", { points: "0,0 8,4 0,8" }),
    ),
  );
  const [width, height] = [x - GAP + 4, MARGIN + tallest * ROW - 8];
  return svg(
    "svg",
    { width, viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "The graph" },
    ...heads,
    ...links,
    ...nodes,
  );
}

/** Each node's column: the longest way to it, over the links that do not lead back. */
function depthsOf({ entry, links }: GraphView): Map<string, number> {
  const order: string[] = [];
  const seen = new Set<string>();
  const visit = (name: string): void => {
    seen.add(name);
    for (const { from, to } of links) if (from === name && !seen.has(to)) visit(to);
    order.unshift(name);
  };
  visit(entry);
  const depths = new Map<string, number>();
  for (const name of order) {
    const before = links.filter(({ to }) => to === name).map(({ from }) => (depths.get(from) ?? -1) + 1);
    depths.set(name, Math.max(0, ...before));
  }
  return depths;
}

function curve(a: Box, b: Box): string {
  const middle = HEIGHT / 2;
  if (b.x <= a.x) {
    const [from, to, top] = [a.x + a.width / 2 + 10, b.x + b.width / 2 - 10, Math.min(a.y, b.y) - MARGIN];
    return `M${from},${a.y} C${from},${top} ${to},${top} ${to},${b.y}`;
  }
  const [from, sag] = [a.x + a.width, b.x - a.x - a.width > GAP && a.y === b.y ? ROW * 0.7 : 0];
  return `M${from},${a.y + middle} C${from + GAP * 0.7},${a.y + middle + sag} ${b.x - GAP * 0.7},${b.y + middle + sag} ${b.x},${b.y + middle}`;
}
