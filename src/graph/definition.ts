import type { Context } from "../core/context.ts";
import type { Graph } from "./graph.ts";

/** The target of an edge that ends the graph, or one branch of it. */
export const END = "__end__";

/** A node, `END`, or several nodes that run side by side. */
export type EdgeTarget<Name extends string = string> = Name | typeof END | readonly (Name | typeof END)[];

export interface RoutedEdge<State, Name extends string = string> {
  /** A pure function of the state that gives one of the labels in `to`. */
  readonly route: (state: Readonly<State>) => string;
  readonly to: Readonly<Record<string, EdgeTarget<Name>>>;
}

export type Edge<State, Name extends string = string> = EdgeTarget<Name> | RoutedEdge<State, Name>;

/** What changes, as JSON. A field that is `undefined` stays as it is. */
export type Update<State> = Partial<State> | undefined | void;

/** It runs again after a crash or a pause, so an effect that must not be repeated belongs in `context.step`. */
export type NodeFunction<State, Deps = unknown> = (
  state: Readonly<State>,
  context: Context<Deps>,
) => Update<State> | Promise<Update<State>>;

export type Reducers<State> = {
  readonly [Field in keyof State]?: (current: State[Field], update: NonNullable<State[Field]>) => State[Field];
};

/** The nodes of a graph, and the edges that say which node runs next. `Name` is the names of its nodes. */
export interface GraphDefinition<State extends object, Deps = unknown, Name extends string = string> {
  /** Labels its events and stored runs. @default "graph" */
  readonly name?: string;
  /** Names that it had before, whose stored runs it may resume. */
  readonly formerNames?: readonly string[];
  readonly entry: NoInfer<Name>;
  readonly nodes: Readonly<Record<string, NodeFunction<State, Deps> | Graph<State, Deps>>> &
    Readonly<Record<Name, unknown>>;
  /** One for each node. */
  readonly edges: Readonly<Record<NoInfer<Name>, Edge<State, NoInfer<Name>>>>;
  /** How an update joins a field's value. Other fields are replaced. */
  readonly reducers?: Reducers<State>;
  /** The most node visits in one run. @default 100 */
  readonly maxSteps?: number;
  /** What a run with `storeState` stores of the final state. @default all of it */
  readonly stateToStore?: (state: NoInfer<State>) => object;
}

/** The reducer that adds an update's items to a list. */
export function append<T>(current: readonly T[] | undefined, update: readonly T[]): T[] {
  return (current ?? []).concat(update);
}

export function isRouted<State>(edge: Edge<State>): edge is RoutedEdge<State> {
  return typeof edge === "object" && "route" in edge;
}
