import { abandonable } from "../util/abort.ts";
import type { Context } from "../core/context.ts";
import { ConfigError } from "../core/errors.ts";
import { isRecord, type Json, whyNotJson } from "../util/json.ts";
import { checkKeys, checkLimit, checkName } from "../core/options.ts";
import type { Outcome } from "../core/outcome.ts";
import { createContext, scopeOf } from "../journal/context.ts";
import { answerOf, drive, failedToStart } from "../runs/drive.ts";
import { keyMissing } from "../journal/masking.ts";
import type { RunOptions } from "../runs/program.ts";
import { checkFormerNames } from "../runs/run-options.ts";
import { Runnable } from "../runs/runnable.ts";
import type { Scope } from "../journal/scope.ts";
import { type Edge, type GraphDefinition, isRouted, type NodeFunction, type EdgeTarget } from "./definition.ts";
import { checkedShape, invalid, type Shape, toMermaid } from "./shape.ts";
import { applyUpdate, frozenCopy, type Reducer, thawedCopy } from "./state.ts";
import { checkWayCame, type Traversal, walk, type Walked } from "./walk.ts";

const OPTIONS = ["name", "formerNames", "entry", "nodes", "edges", "reducers", "maxSteps", "stateToStore"];

/**
 * Nodes that change a state, and edges that say which comes next. Only the changes are stored.
 *
 * @example
 * const graph = new Graph({ entry: "add", nodes: { add: ({ n }: { n: number }) => ({ n: n + 1 }) }, edges: { add: END } });
 * const { n } = await graph.run({ n: 1 });
 */
export class Graph<State extends object, Deps = unknown, Name extends string = string> extends Runnable<
  State,
  State,
  Deps
> {
  readonly name: string;
  readonly entry: string;
  /** Each as a function that a test can call alone. */
  readonly nodes: Readonly<Record<string, NodeFunction<State, Deps>>>;
  readonly edges: Readonly<Record<string, Edge<State>>>;
  readonly #reducers: Readonly<Record<string, Reducer | undefined>>;
  readonly #formerNames: readonly string[] | undefined;
  readonly #stateToStore: (state: State) => object;
  readonly #maxSteps: number;
  readonly #shape: Shape;

  constructor(named: GraphDefinition<State, Deps, Name>) {
    super((state, options) => this.#launch(state, options, { answer: finalState }));
    const definition: GraphDefinition<State, Deps> = named;
    checkKeys("A Graph", definition, OPTIONS);
    this.#stateToStore = definition.stateToStore ?? ((state) => state);
    checkLimit("maxSteps", definition.maxSteps);
    this.#shape = checkedShape(definition);
    this.name = definition.name ?? "graph";
    checkFormerNames(definition.formerNames);
    this.#formerNames = definition.formerNames;
    this.entry = definition.entry;
    this.edges = definition.edges;
    this.#maxSteps = definition.maxSteps ?? 100;
    // Without a prototype, so that a field named `constructor` has no reducer.
    this.#reducers = Object.assign(Object.create(null), definition.reducers);
    const functions = Object.entries(definition.nodes).map(([name, node]): [string, NodeFunction<State, Deps>] => {
      if (node instanceof Graph) return [name, (state, context) => node.#changes(state, context)];
      if (typeof node === "function") return [name, node];
      throw invalid(
        `Node "${name}" must be a function or a Graph. For an agent, write (state, context) => agent.run(…, context).`,
      );
    });
    this.nodes = Object.fromEntries(functions);
  }

  /** The label that a node's routed edge gives for a state. */
  route(node: string, state: State): string {
    const edge = this.edges[node];
    if (edge === undefined || !isRouted(edge)) throw invalid(`"${node}" has no routed edge.`);
    const label = edge.route(state);
    if (typeof label === "string" && Object.hasOwn(edge.to, label)) return label;
    throw invalid(
      `The route of "${node}" gave ${JSON.stringify(label)}; its labels are ${Object.keys(edge.to).join(", ")}.`,
    );
  }

  toMermaid(): string {
    return toMermaid(this.#shape);
  }

  /** As a node: all its updates as one, for the outer graph's reducers. */
  async #changes(state: State, context: Context<Deps>): Promise<Partial<State>> {
    const combine = (sum: Record<string, unknown>, update: Partial<State>): Record<string, unknown> => {
      const firsts = Object.entries(update).filter(([field]) => sum[field] === undefined);
      const rest = Object.entries(update).filter(([field]) => sum[field] !== undefined);
      return { ...this.#apply(sum, Object.fromEntries(rest)), ...Object.fromEntries(firsts) };
    };
    // It has only fields that updates had.
    const changes = ({ updates }: Walked<State>): Partial<State> => updates.reduce(combine, {}) as Partial<State>;
    return answerOf(await this.#launch(state, context, { answer: changes, isNode: true }));
  }

  async #launch<Answer>(
    state: State,
    options: RunOptions<Deps>,
    { answer, isNode = false }: { answer: (walked: Walked<State>) => Answer; isNode?: boolean },
  ): Promise<Outcome<Answer>> {
    // A nested graph's first state follows from its caller's journal, so it is not stored again.
    const isNested = scopeOf(options) !== undefined;
    const why = !isRecord(state) ? " is not an object" : isNested ? undefined : whyNotJson(state);
    if (why)
      return failedToStart(
        new ConfigError("not_json", `A graph's state must be a JSON object, but state${why}.`),
        options,
      );
    // `whyNotJson` has passed it.
    const input = isNested ? null : (state as Json);
    const session = isNested ? undefined : options.session;
    if (session !== undefined) checkName("session", session);
    const header = { kind: "graph", name: this.name, input, session, shape: this.#shape };
    let stored: Json | undefined;
    const body = async (scope: Scope): Promise<Answer> => {
      checkWayCame(scope, this.#shape);
      const first = frozenCopy({ ...(isNested ? state : firstState(scope, state)) });
      const start = { node: this.entry, state: first, joins: new Set<string>(), hasEnded: false };
      // A caller whose nodes have deps passes them.
      const walked = await walk(scope, this.#traversal(options.deps as Deps), start);
      if (options.storeState) stored = storable(this.#stateToStore(walked.state));
      return answer(walked);
    };
    // A node's key says which run this is. Code that starts several runs may have put another in this one's place.
    const unstoredInput = isNested && !isNode ? state : undefined;
    const formerNames = this.#formerNames;
    return drive({ header, formerNames, unstoredInput, body, closing: () => ({ answer: stored }) }, options);
  }

  #traversal(deps: Deps): Traversal<State> {
    return {
      shape: this.#shape,
      maxSteps: this.#maxSteps,
      steps: 0,
      apply: (state, update) => this.#apply(state, update),
      runNode: async (name, state, scope) => {
        scope.emit({ type: "node_start", node: name });
        const update =
          (await abandonable(this.nodes[name]!(state, createContext(scope, deps)), scope.signal)) ?? undefined;
        if (update !== undefined && (typeof update !== "object" || Array.isArray(update)))
          throw invalid(`Node "${name}" must return an object of the fields that change, or nothing.`);
        scope.emit({ type: "node_end", node: name });
        return update;
      },
      route: (name, state) => (isRouted(this.edges[name]!) ? this.route(name, state) : undefined),
      target: (name, label): EdgeTarget => {
        const edge = this.edges[name]!;
        return isRouted(edge) ? edge.to[label!]! : edge;
      },
    };
  }

  #apply<Fields extends object>(state: Fields, update: object): Fields {
    return applyUpdate(state, update, this.#reducers);
  }
}

/** A caller that read the state from the store has it with its keys masked. The run's header has them put back. */
function firstState<State>(scope: Scope, given: State): State {
  const header = scope.env.run.journal?.past.header;
  if (!header) return given;
  const error = keyMissing(header, "The first state");
  if (error) throw scope.raise({ status: "failed", error });
  // Opening the run has checked that it is the same as `given`.
  return header.input as State;
}

function finalState<State>({ state }: Walked<State>): State {
  return thawedCopy(state);
}

function storable(state: object): Json {
  const why = whyNotJson(state);
  if (why) throw new ConfigError("not_json", `The final state must be JSON, but state${why}. Check the reducers.`);
  // `whyNotJson` has passed it.
  return state as Json;
}
