import type { Agent } from "../agent/agent.ts";
import type { Config } from "../config/config.ts";
import { loadConfig } from "../config/load.ts";
import { ConfigError } from "../core/errors.ts";
import type { BudgetLimits } from "../journal/budget.ts";
import { connectMcp, type Mcp } from "../mcp/connect.ts";
import { DEFAULT_MAX_TOKENS, type Flags } from "./flags.ts";
import { type Io, note } from "./io.ts";

export interface Setup {
  readonly agent: Agent;
  readonly budget: BudgetLimits;
}

/** Builds what the flags and the config describe, hands it to `use`, and then closes it. */
export async function withSetup(flags: Flags, io: Io, use: (setup: Setup) => Promise<number>): Promise<number> {
  const config = await loadConfig(flags.config);
  const provider = config.createProvider(flags.model ?? config.agent(flags.agent).model, { baseUrl: flags.baseUrl });
  if (flags.maxCost !== undefined && !provider.prices) {
    const next = "Give it `prices` under `models` in agentlite.yaml, or use --max-tokens.";
    throw new ConfigError("prices_missing", `--max-cost needs the prices of ${provider.model}. ${next}`);
  }
  const mcp = await startMcp(config, io);
  try {
    const agent = config.createAgent(flags.agent, { provider, tools: mcp?.tools, maxIterations: flags.maxIterations });
    return await use({
      agent,
      budget: { maxTokens: flags.maxTokens ?? DEFAULT_MAX_TOKENS, maxCostUsd: flags.maxCost },
    });
  } finally {
    await mcp?.close();
  }
}

async function startMcp(config: Config, io: Io): Promise<Mcp | undefined> {
  const servers = config.mcpServers();
  if (Object.keys(servers).length === 0) return undefined;
  note(io, `Connecting to MCP servers: ${Object.keys(servers).join(", ")}`);
  return connectMcp(servers, {
    signal: io.signal,
    onWarning: (message) => note(io, message, "yellow"),
    onProgress: ({ tool, progress, total, message = "" }) =>
      note(io, `  ${tool}: ${progress}${total ? `/${total}` : ""} ${message}`),
  });
}
