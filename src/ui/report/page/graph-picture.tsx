/** A graph with the path that was taken. It scrolls when it is too large, and each node that ran is a button. */
import type { VNode } from "preact";
import { useId, useMemo } from "preact/hooks";
import type { GraphView } from "../model.ts";
import { captionOf, layOut } from "./graph-layout.ts";
import { Marked } from "./marked.tsx";

interface GraphPictureProps {
  readonly graph: GraphView;
  /** The name of the node that the selected step is in. */
  readonly current: string | undefined;
  readonly onSelect: (key: string) => void;
}

export function GraphPicture({ graph, current, onSelect }: GraphPictureProps): VNode {
  const id = useId();
  const shape = JSON.stringify([
    graph.nodes.map(({ name }) => name),
    graph.links.map(({ from, to, label }) => [from, to, label]),
  ]);
  const { width, height, boxes, arrows } = useMemo(() => layOut(graph), [shape]);
  // The keyboard goes through the nodes from left to right.
  const placed = graph.nodes.map((node, index) => ({ ...node, box: boxes[index]! }));
  placed.sort((a, b) => a.box.left - b.box.left);
  return (
    <div class="run-graph" role="group" aria-label="Graph" tabIndex={0}>
      <div class="graph-canvas" style={{ width: `${width}px`, height: `${height}px` }}>
        <svg width={width} height={height} aria-hidden="true">
          {["taken", "idle"].map((look) => (
            <marker
              id={`${id}-${look}`}
              class={look}
              refX={7}
              refY={4}
              markerWidth={8}
              markerHeight={8}
              markerUnits="userSpaceOnUse"
              orient="auto"
            >
              <polygon points="0,0 8,4 0,8" />
            </marker>
          ))}
          {arrows.map(({ from, to, path, labelAt }) => {
            const links = graph.links.filter((link) => link.from === from && link.to === to);
            const look = links.some(({ isTaken }) => isTaken) ? "taken" : "idle";
            const labelled = links.filter(({ label }) => label !== undefined);
            return (
              <g>
                <path class={look} d={path} marker-end={`url(#${id}-${look})`}>
                  <title>{`${from} → ${captionOf(to)}`}</title>
                </path>
                <text x={labelAt.x} y={labelAt.y}>
                  {labelled.map(({ label, isTaken }, index) => (
                    <tspan class={isTaken ? "taken" : "idle"}>{index > 0 ? `, ${label}` : label}</tspan>
                  ))}
                </text>
              </g>
            );
          })}
        </svg>
        {placed.map(({ name, visits, key, status = "done", box }) => {
          const style = Object.fromEntries(Object.entries(box).map(([side, px]) => [side, `${px}px`]));
          const look = visits > 0 ? `graph-node taken is-${status}` : "graph-node";
          const caption = (
            <span class="graph-caption">
              <Marked text={captionOf(name)} />
            </span>
          );
          return key === undefined ? (
            <span key={name} class={look} style={style} title={captionOf(name)}>
              {caption}
            </span>
          ) : (
            <button
              key={name}
              type="button"
              class={look}
              style={style}
              title={`${name}: ${status}`}
              aria-current={name === current}
              onClick={() => onSelect(key)}
            >
              {caption}
              {visits > 1 && <span class="graph-visits">×{visits}</span>}
            </button>
          );
        })}
      </div>
    </div>
  );
}
