/** Lets one agent pass a conversation to another, within one run. */
import { cannotAct } from "../core/cannot-act.ts";
import { ConfigError } from "../core/errors.ts";
import { ExtendedToolset } from "../core/extended-toolset.ts";
import type { ToolCall } from "../core/message.ts";
import { type Tool, tool } from "../core/tool.ts";
import { callName } from "../journal/keys.ts";
import type { Scope } from "../journal/scope.ts";
import { type RunHooks, type Used, withKeys } from "./hooks.ts";
import type { Definition, LoopState } from "./loop-state.ts";
import { handedOff, handoffDescription } from "./prompts.ts";

function handoffToolName({ name }: { readonly name: string }): string {
  return `transfer_to_${name.replace(/[^\w-]/g, "_")}`.slice(0, 64);
}

function handoffTool<Deps>(target: Definition<Deps>): Tool<Deps> {
  const description = handoffDescription(target.name, target.description);
  const run = cannotAct(() => handedOff(target.name));
  return tool({ name: handoffToolName(target), description, onCrash: "rerun", run });
}

export function handoffTarget<Deps>(from: Definition<Deps>, { name }: ToolCall): Definition<Deps> | undefined {
  return from.handoffs().find((each) => handoffToolName(each) === name);
}

/** If a reply has several handoffs, its first counts. */
export async function followHandoff<Deps>(
  turn: Scope,
  state: LoopState<Deps>,
  succeeded: readonly ToolCall[],
): Promise<void> {
  const from = state.agent;
  const [target] = succeeded.flatMap((call) => handoffTarget(from, call) ?? []);
  if (!target) return;
  Object.assign(state, await state.speakerFor(target));
  state.conversation.agent = target.name;
  const wasReplayed = succeeded.every((_, index) => turn.hasFinished(callName(index + 1)));
  if (!wasReplayed) turn.emit({ type: "handoff", from: from.name, to: target.name });
}

/** The agent itself, and all that a conversation can reach from it. */
export function reachableAgents<Deps>(first: Definition<Deps>): Definition<Deps>[] {
  if (first.handoffs().length === 0) return [first];
  const agents = new Set([first]);
  for (const agent of agents) for (const target of agent.handoffs()) agents.add(target);
  const names = new Set<string>();
  for (const agent of agents) {
    if (names.has(agent.name)) {
      throw new ConfigError(
        "invalid_option",
        `Two agents that hand off are named "${agent.name}". Give each its own name.`,
      );
    }
    names.add(agent.name);
    if (agent !== first && agent.extensions.some(({ extension }) => extension.run && !extension.runsForHandoffs)) {
      const why = `"${agent.name}" is a team or has a \`run\` hook, so it cannot take over half-way through a run.`;
      throw new ConfigError("invalid_option", `${why} Use it as a tool, with asTool().`);
    }
  }
  return [...agents];
}

/**
 * What the loop goes by while `speaker` is in charge. The run's first agent keeps its say on the limits and the answer,
 * and its extensions stay round the speaker's, so that no handoff gets past a guard.
 */
export function inCharge<Deps>(
  first: Definition<Deps>,
  speaker: Definition<Deps>,
  runHooks: RunHooks<Deps>,
): Definition<Deps> {
  const targets = speaker.handoffs();
  if (speaker === first && targets.length === 0 && first.extensions.length === 0) return first;
  const used = [...first.extensions, ...speaker.extensions].map(({ extension }) => extension);
  const extensions = withKeys(used.flatMap((extension) => [extension, runHooks.get(extension) ?? []].flat()));
  const added = [...extensions.flatMap(({ extension }) => extension.tools ?? []), ...targets.map(handoffTool)];
  const tools = added.length > 0 ? new ExtendedToolset(speaker.tools, added) : speaker.tools;
  const { maxIterations, output, maxOutputRetries, until, maxGoalChecks, maxHistory } = first;
  return { ...speaker, extensions, tools, maxIterations, output, maxOutputRetries, until, maxGoalChecks, maxHistory };
}

/** The extensions whose `run` hooks stand round a run that this agent begins. */
export function extensionsRoundRun<Deps>(first: Definition<Deps>): readonly Used<Deps>[] {
  if (first.handoffs().length === 0) return first.extensions;
  const ofTargets = reachableAgents(first).flatMap(({ extensions }) =>
    extensions.filter(({ extension }) => extension.runsForHandoffs),
  );
  return withKeys([...first.extensions, ...ofTargets].map(({ extension }) => extension));
}
