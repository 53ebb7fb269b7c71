/** Builds the programs that `serve` offers, from a module or from the config. */
import { ExtendedToolset } from "../core/internal.ts";
import type { HandlerOptions, Servable } from "../server/index.ts";
import { checkSandbox } from "../workspace/internal.ts";
import { workspaceTools } from "../workspace/index.ts";
import { configFor } from "./config.ts";
import { commandOptionsOf, type Flags } from "./flags.ts";
import type { Io } from "./io.ts";
import { loadModule, programsOf } from "./load-module.ts";
import { providerOf, startMcp } from "./setup.ts";

export type Served = Pick<HandlerOptions, "agents" | "depsFor" | "models">;

export async function withPrograms(flags: Flags, io: Io, use: (served: Served) => Promise<number>): Promise<number> {
  if (flags.module) {
    const user = await loadModule(flags.module);
    // The handler checks that each can be run and resumed.
    const agents = programsOf(user) as unknown as Record<string, Servable>;
    const named = flags.model && { [flags.model]: await providerOf(await configFor(flags, io), flags, io) };
    const models = { ...user.models, ...named };
    return use({ agents, depsFor: user.depsFor ?? ((): unknown => user.deps), models });
  }
  const config = await configFor(flags, io);
  if (flags.sandbox) checkSandbox();
  const workspace = { needsApproval: !flags.yes, ...commandOptionsOf(flags, config.secrets()) };
  const configured = flags.agent ? [flags.agent] : Object.keys(config.data.agents);
  const mcp = await startMcp(config, io);
  try {
    const agents: Record<string, Servable> = {};
    for (const agent of configured.length > 0 ? configured : [undefined]) {
      const provider = await providerOf(config, { ...flags, agent }, io);
      // Unlike at a terminal, an agent has only the workspace tools that are named.
      const own = workspaceTools({ ...workspace, tools: flags.tools ?? config.agent(agent).tools ?? [] });
      const tools = mcp ? new ExtendedToolset(mcp.tools, own) : own;
      agents[agent ?? "default"] = config.createAgent(
        agent,
        { provider, tools, maxIterations: flags.maxIterations },
        workspace,
      );
    }
    return await use({ agents });
  } finally {
    await mcp?.close();
  }
}
