/** Places a graph's nodes and links from left to right. */
import { type EdgeLabel, Graph, type GraphLabel, layout, type NodeLabel, type Point } from "@dagrejs/dagre";
import type { GraphView } from "../model.ts";

/** A little more than a character's width in the font of the graph. */
const CHAR_PX = 7.4;
const NODE_HEIGHT_PX = 30;
const LABEL_HEIGHT_PX = 16;
const PADDING_PX = 26;
const MAX_NODE_WIDTH_PX = 360;

export interface GraphLayout {
  readonly width: number;
  readonly height: number;
  /** In the order of the graph's nodes. */
  readonly boxes: readonly { left: number; top: number; width: number; height: number }[];
  readonly arrows: readonly Arrow[];
}

/** All the links from one node to another. */
interface Arrow {
  readonly from: string;
  readonly to: string;
  readonly path: string;
  readonly labelAt: Point;
}

export function captionOf(name: string): string {
  return name === "__end__" ? "END" : name;
}

export function layOut({ nodes, links }: GraphView): GraphLayout {
  const graph = new Graph<GraphLabel, NodeLabel, EdgeLabel>();
  graph.setGraph({ rankdir: "LR", nodesep: 14, ranksep: 36, edgesep: 14, marginx: 16, marginy: 14 });
  // The library keeps nodes in plain objects, where a name such as `constructor` would not be safe.
  const ids = new Map(nodes.map(({ name }, index) => [name, `node-${index}`]));
  for (const [name, id] of ids) {
    const width = Math.min(MAX_NODE_WIDTH_PX, captionOf(name).length * CHAR_PX + PADDING_PX);
    graph.setNode(id, { width, height: NODE_HEIGHT_PX });
  }
  const drawable = links.filter(({ from, to }) => ids.has(from) && ids.has(to));
  const pairs = [...Map.groupBy(drawable, ({ from, to }) => JSON.stringify([from, to])).values()].map((same) => {
    const { from, to } = same[0]!;
    const caption = same.flatMap(({ label }) => label ?? []).join(", ");
    const size = caption ? { width: caption.length * CHAR_PX, height: LABEL_HEIGHT_PX } : {};
    graph.setEdge(ids.get(from)!, ids.get(to)!, { ...size, labelpos: "c" });
    return { from, to };
  });
  layout(graph);

  const boxes = [...ids.values()].map((id) => {
    const { x = 0, y = 0, width, height } = graph.node(id);
    return { left: x - width / 2, top: y - height / 2, width, height };
  });
  const arrows = pairs.map(({ from, to }) => {
    const { points = [], x = 0, y = 0 } = graph.edge(ids.get(from)!, ids.get(to)!);
    return { from, to, path: curveThrough(points), labelAt: { x, y } };
  });
  const { width = 0, height = 0 } = graph.graph();
  return { width, height, boxes, arrows };
}

/** A line from the first point to the last, rounded at those between. */
function curveThrough(points: readonly Point[]): string {
  const pieces = points.map(({ x, y }, index) => {
    const next = points[index + 1];
    if (index === 0) return `M${x},${y}`;
    return next ? `Q${x},${y} ${(x + next.x) / 2},${(y + next.y) / 2}` : `L${x},${y}`;
  });
  return pieces.join(" ");
}
