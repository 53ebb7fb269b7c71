import { Agent, AgentLiteError, type Context, type Outcome, type RunOptions, tool } from "agentlite";
import { END, Graph } from "agentlite/graph";
import { Team } from "agentlite/supervisor";
import { z } from "zod";
import { plannedModel, toolName } from "./planned-model.ts";
import {
  type Action,
  type AgentPlan,
  type GraphPlan,
  type NodePlan,
  type ProgramPlan,
  type StepPlan,
  type ToolPlan,
  toolsOf,
} from "./random-program.ts";
import type { Witness } from "./witness.ts";

export const HOUR = 3_600_000;
const INPUT = z.object({ amount: z.number() });
const TIGHT_INPUT = INPUT.extend({ currency: z.string() });
const OUTPUTS = { loose: z.object({ total: z.number() }), strict: z.object({ total: z.number(), note: z.string() }) };

/** Builds the program anew, as a new process would, and starts or resumes it. */
export function startProgram(plan: ProgramPlan, witness: Witness, options: RunOptions): Promise<Outcome<unknown>> {
  if (plan.kind === "agent") return buildAgent(plan, witness).start(plan.id, options).outcome;
  return buildGraph(plan, witness).start({ id: plan.id }, options).outcome;
}

async function perform(actions: readonly Action[], witness: Witness, context: Context): Promise<void> {
  for (const action of actions) {
    if (action.kind === "step") await takeStep(action, witness, context);
    else if (action.kind === "agent") await buildAgent(action, witness).run(action.id, context);
    else await buildGraph(action, witness).run({ id: action.id }, context);
  }
}

class Declined extends Error {
  declineCode = "no_funds";
}

/** Does what comes before a step, and says which way that went. */
async function wayTo({ id, after }: StepPlan, witness: Witness, context: Context): Promise<string> {
  const slow = () => new Promise<string>((resolve) => setTimeout(resolve, 2, "slow"));
  const decline = () => Promise.reject(new Declined("Declined."));
  const safe = { onCrash: "rerun" } as const;
  const nested = (name, work) =>
    new Graph<{ way?: string }>({
      name,
      entry: "a",
      nodes: { a: async () => ({ way: await work() }) },
      edges: { a: END },
    })
      .run({}, context)
      .then(({ way }) => way!);
  switch (after) {
    case "race":
      return Promise.race([context.step(`${id}_1`, slow, safe), context.step(`${id}_2`, () => "quick", safe)]);
    case "nested race":
      return Promise.race([nested(`${id}_1`, slow), nested(`${id}_2`, () => "quick")]);
    case "error":
    case "listed error": {
      const errors = after === "error" ? [] : [Declined];
      return context.step(`${id}_1`, decline, { ...safe, errors }).catch((error) => {
        if (error instanceof AgentLiteError || context.signal.aborted) throw error;
        if (error instanceof Declined !== errors.length > 0) witness.faults.push(`an error has the wrong class: ${id}`);
        return `${error instanceof Declined}-${error.declineCode}`;
      });
    }
    case "signal": {
      const value = await context.receive(`${id}_1`, id, { timeoutMs: HOUR });
      if (value === "late") witness.faults.push(`a signal was taken after its deadline: ${id}`);
      return value === undefined ? "expired" : "received";
    }
    default:
      await context.sleep(`${id}_1`, HOUR);
      return "woken";
  }
}

async function takeStep(plan: StepPlan, witness: Witness, context: Context): Promise<void> {
  const effect = () => {
    witness.entered(plan.id);
    witness.effect(plan);
  };
  const way = plan.after && witness.takesDetours ? `_${await wayTo(plan, witness, context)}` : "";
  try {
    await context.step(`${plan.id}${way}${plan.isRenamed ? "_v2" : ""}`, effect, { onCrash: plan.onCrash });
  } catch (error) {
    const wasInterrupted = error instanceof AgentLiteError && error.code === "step_interrupted";
    if (!wasInterrupted || !plan.isOptional) throw error;
  }
}

function buildTool(plan: ToolPlan, witness: Witness) {
  const { id, onCrash, needsApproval } = plan;
  return tool({
    name: toolName(plan),
    description: id,
    input: plan.isTightened ? TIGHT_INPUT : INPUT,
    onCrash,
    needsApproval,
    async run(_, context) {
      witness.entered(id, { needsApproval });
      await perform(plan.actions, witness, context);
      witness.effect(plan);
      return "ok";
    },
  });
}

function agentOptions(plan: AgentPlan, witness: Witness) {
  const tools = toolsOf(plan).filter(({ isRemoved }) => !isRemoved);
  return {
    provider: plannedModel(plan, witness),
    tools: tools.map((each) => buildTool(each, witness)),
    toolLimits: { maxConcurrent: plan.maxConcurrent },
    output: plan.output && OUTPUTS[plan.output],
    ...witness.optionsFor?.(plan),
  };
}

function buildAgent(plan: AgentPlan, witness: Witness) {
  const options = { ...names(plan), ...agentOptions(plan, witness) };
  if (plan.members.length === 0) return new Agent(options);
  const agents = Object.fromEntries(plan.members.map((member) => [member.id, agentOptions(member, witness)]));
  return new Team({ ...options, agents });
}

function buildGraph(plan: GraphPlan, witness: Witness) {
  const { first, left, right, last } = plan.nodes;
  const isRouted = plan.way !== "both";
  const node = (own: NodePlan, rival?: NodePlan) => (_, context: Context) => {
    witness.activity.push(plan.id);
    witness.entered(own.id, { rival: isRouted ? rival?.id : undefined });
    return perform(own.actions, witness, context);
  };
  return new Graph<{ id: string }>({
    ...names(plan),
    entry: "first",
    nodes: { first: node(first), left: node(left, right), right: node(right, left), last: node(last) },
    edges: {
      first: isRouted ? { route: () => plan.way, to: { left: "left", right: "right" } } : ["left", "right"],
      left: "last",
      right: "last",
      last: END,
    },
  });
}

function names({ kind, id, hasName, rename }: ProgramPlan): { name: string; formerNames?: string[] } {
  const name = hasName ? id : kind;
  if (!rename) return { name };
  return rename === "declared" ? { name: `${name}_v2`, formerNames: [name] } : { name: `${name}_v2` };
}
