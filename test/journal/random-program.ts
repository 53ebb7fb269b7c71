import type { OnCrash } from "agentlite";
import fc from "fast-check";

/** An effect in a `context.step`. */
export interface StepPlan {
  kind: "step";
  id: string;
  onCrash: OnCrash;
  /** Its caller goes on when the step is reported as interrupted. */
  isOptional: boolean;
  /** What comes first. The step's key has the way that this went, so a replay that goes another way acts twice. */
  after?: "race" | "nested race" | "error" | "listed error" | "signal" | "timer";
  isRenamed?: boolean;
}

/** A tool does its actions, which may pause, and then has an effect of its own. */
export interface ToolPlan {
  kind: "tool";
  id: string;
  onCrash: OnCrash;
  needsApproval: boolean;
  actions: Action[];
  isTightened?: boolean;
  isRenamed?: boolean;
  isRemoved?: boolean;
}

interface Named {
  id: string;
  /** Without one it has the default name, and only its input tells it from others. */
  hasName: boolean;
  rename?: "declared" | "undeclared";
}

/** With members, it is a team. */
export interface AgentPlan extends Named {
  kind: "agent";
  /** The tools that its model calls, turn by turn. */
  turns: ToolPlan[][];
  /** Its model's first answer fits only the loose schema. */
  output: "loose" | "strict" | undefined;
  /** The tools that its model calls once an answer has been refused. */
  afterRefusal: ToolPlan[];
  maxConcurrent: number;
  members: AgentPlan[];
}

export interface NodePlan {
  kind: "node";
  id: string;
  actions: Action[];
}

/** A diamond: the first node, then the left one, the right one or both, then the last. */
export interface GraphPlan extends Named {
  kind: "graph";
  way: "left" | "right" | "both";
  nodes: Record<"first" | "left" | "right" | "last", NodePlan>;
}

export type ProgramPlan = AgentPlan | GraphPlan;
export type Action = StepPlan | ProgramPlan;
export type Part = Action | ToolPlan | NodePlan;

/** The part and all that is in it. */
export function partsOf(part: Part): Part[] {
  return [part, ...childrenOf(part).flatMap(partsOf)];
}

export function toolsOf({ turns, afterRefusal }: AgentPlan): ToolPlan[] {
  return [...turns.flat(), ...afterRefusal];
}

function childrenOf(part: Part): Part[] {
  if (part.kind === "agent") return [...toolsOf(part), ...part.members];
  if (part.kind === "graph") return Object.values(part.nodes);
  return part.kind === "step" ? [] : part.actions;
}

/** A copy that may be changed, in which each part has its own id, such as `tool3`. */
export function withIds<Plan extends Part>(plan: Plan, suffix = ""): Plan {
  const copy: Plan = JSON.parse(JSON.stringify(plan));
  for (const [index, part] of partsOf(copy).entries()) part.id = `${part.kind}${index}${suffix}`;
  return copy;
}

const id = fc.constant("");
const onCrash = fc.constantFrom<OnCrash>("report", "rerun", "ask");
const after = fc.constantFrom<StepPlan["after"]>(
  undefined,
  "race",
  "nested race",
  "error",
  "listed error",
  "signal",
  "timer",
);
const steps = fc.record<StepPlan>({ kind: fc.constant("step"), id, onCrash, isOptional: fc.boolean(), after });

function actionLists(depth: number): fc.Arbitrary<Action[]> {
  return fc.array(depth > 0 ? fc.oneof(steps, programs(depth - 1)) : steps, { maxLength: 2 });
}

function agents(depth: number, maxMembers = 2): fc.Arbitrary<AgentPlan> {
  const tools = fc.record<ToolPlan>({
    kind: fc.constant("tool"),
    id,
    onCrash,
    needsApproval: fc.boolean(),
    actions: actionLists(depth),
  });
  const nobody = fc.constant<AgentPlan[]>([]);
  return fc.record<AgentPlan>({
    kind: fc.constant("agent"),
    id,
    hasName: fc.boolean(),
    turns: fc.array(fc.array(tools, { minLength: 1, maxLength: depth + 1 }), { minLength: 1, maxLength: 2 }),
    output: fc.constantFrom(undefined, "loose", "strict"),
    afterRefusal: fc.array(tools, { maxLength: 1 }),
    maxConcurrent: fc.constantFrom(8, 1),
    members: maxMembers > 0 ? fc.oneof(nobody, fc.array(agents(0, 0), { maxLength: maxMembers })) : nobody,
  });
}

function graphs(depth: number): fc.Arbitrary<GraphPlan> {
  const node = fc.record<NodePlan>({ kind: fc.constant("node"), id, actions: actionLists(depth) });
  return fc.record<GraphPlan>({
    kind: fc.constant("graph"),
    id,
    hasName: fc.boolean(),
    way: fc.constantFrom("left", "right", "both"),
    nodes: fc.record({ first: node, left: node, right: node, last: node }),
  });
}

/** Plans with runs nested up to this depth. Their ids are empty until `withIds` gives them some. */
export function programs(depth: number): fc.Arbitrary<ProgramPlan> {
  return fc.oneof(agents(depth), graphs(depth));
}
