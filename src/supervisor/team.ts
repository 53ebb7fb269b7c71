import { chooseTools, toToolset } from "../agent/internal.ts";
import {
  Agent,
  type AgentOptions,
  ConfigError,
  type Extension,
  type FromDeps,
  type Hooks,
  type Schema,
  type Tool,
  Toolset,
} from "../index.ts";
import { checkLimit, ExtendedToolset } from "../core/internal.ts";
import { didYouMean } from "../util/index.ts";
import { createContext, type Scope } from "../runs/internal.ts";
import { TeamRun, scopeAround } from "./team-run.ts";
import { identity } from "./prompts.ts";
import { type Child, ROOT, Supervisor, type SupervisorLimits } from "./supervisor.ts";
import { ESCALATE, forMember, LEAD_TOOLS, MAIL_TOOLS, type Member, REPLY } from "./tools.ts";

/** An agent that can be spawned. It has nothing of its parent's but the provider, and that only if it names none. */
export interface MemberOptions<Deps = unknown>
  extends Partial<Omit<AgentOptions<Deps, Schema | undefined>, "store" | "name">> {
  /** The agents that it may spawn in turn. */
  readonly spawn?: readonly string[];
}

export interface TeamOptions<Deps = unknown, Output extends Schema | undefined = undefined>
  extends AgentOptions<Deps, Output>,
    SupervisorLimits {
  readonly agents: Readonly<Record<string, MemberOptions<Deps>>>;
  /** Those of `agents` that the root may spawn. @default all */
  readonly spawn?: readonly string[];
  /** @default 300000 */
  readonly escalationTimeoutMs?: number;
}

/**
 * An agent that runs others in the background, with mail, a task queue and escalation. It is used like any agent.
 *
 * @example
 * const team = new Team({ provider, agents: { reader: { description: "Reads the code.", tools: [read] } } });
 * await team.run("Compare the three parsers.", { store, runId: "parsers" });
 */
export class Team<Deps = unknown, Output extends Schema | undefined = undefined> extends Agent<Deps, Output> {
  constructor(options: TeamOptions<Deps, Output>) {
    const {
      agents,
      spawn = Object.keys(agents),
      maxChildren,
      maxDepth,
      escalationTimeoutMs = 300_000,
      ...root
    } = options;
    checkLimit("escalationTimeoutMs", escalationTimeoutMs);
    const guards = new Supervisor({ maxChildren, maxDepth });
    const limits = { maxChildren: guards.maxChildren, maxDepth: guards.maxDepth };
    const childAgent = (name: string, place?: { child: Child; teamRun: TeamRun }): Agent<Deps, Schema | undefined> => {
      const {
        spawn: own = [],
        provider = root.provider,
        systemPrompt,
        tools = [],
        use = [],
        ...rest
      } = definitionOf(agents, name);
      const teamTools = [...MAIL_TOOLS, ESCALATE, ...(own.length > 0 ? leadTools(agents, own) : [])];
      const member = place && { teamRun: place.teamRun, id: place.child.id, spawnable: own, escalationTimeoutMs };
      return new Agent({
        ...rest,
        name,
        provider,
        tools: extended(tools, teamTools),
        systemPrompt: async (deps) =>
          [typeof systemPrompt === "function" ? await systemPrompt(deps) : systemPrompt, place && identity(place.child)]
            .filter(Boolean)
            .join("\n\n"),
        use: member ? [{ name: "team", ...hooksOf(member, teamTools) }, ...use] : use,
      });
    };
    // Built once now, so that a wrong definition is refused here and not when it is first spawned.
    for (const name of Object.keys(agents)) childAgent(name);

    const teamTools = [...leadTools(agents, spawn), ...MAIL_TOOLS, REPLY];
    const tools = extended(root.tools, teamTools);
    const team: Extension<Deps> = {
      name: "team",
      run(next, context) {
        const launch = (child: Child, inner: Scope, teamRun: TeamRun): ReturnType<Agent["start"]> =>
          // These are the deps of this same team's run.
          (childAgent(child.name, { child, teamRun }) as Agent).start(child.prompt, createContext(inner, context.deps));
        const teamRun = new TeamRun(scopeAround(context), launch);
        const kept = teamTools.filter((each) => typeof tools === "function" || tools.get(each.name) === each);
        return teamRun.lead(limits, () =>
          next(hooksOf({ teamRun, id: ROOT, spawnable: spawn, escalationTimeoutMs }, kept)),
        );
      },
    };
    super({ ...root, tools, use: [team, ...(root.use ?? [])] });
  }
}

function hooksOf<Deps>(member: Member, teamTools: readonly Tool[]): Hooks<Deps> {
  return { ...member.teamRun.hooksFor(member.id), tools: teamTools.map((each) => forMember(each, member)) };
}

function extended<Deps>(
  own: AgentOptions<Deps>["tools"],
  teamTools: readonly Tool[],
): Toolset<Deps> | FromDeps<Deps, Toolset<Deps>> {
  if (typeof own === "function") return async (deps) => new ExtendedToolset(await chooseTools(own, deps), teamTools);
  return new ExtendedToolset(toToolset(own), teamTools);
}

function definitionOf<Deps>(agents: TeamOptions<Deps>["agents"], name: string): MemberOptions<Deps> {
  if (Object.hasOwn(agents, name)) return agents[name]!;
  throw new ConfigError(
    "unknown_agent",
    `The team has no agent "${name}".${didYouMean(name, Object.keys(agents)) || " Add it to `agents`."}`,
  );
}

function leadTools<Deps>(agents: TeamOptions<Deps>["agents"], spawnable: readonly string[]): Tool[] {
  const choices = spawnable
    .map((name) => `\n- ${name}: ${definitionOf(agents, name).description ?? "no description"}`)
    .join("");
  return LEAD_TOOLS.map((each) =>
    each.name === "agent__spawn" ? { ...each, description: `${each.description} The agents:${choices}` } : each,
  );
}
