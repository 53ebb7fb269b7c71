export { append, type Edge, END, type GraphDefinition, type NodeFunction } from "./definition.ts";
export { Graph } from "./graph.ts";
