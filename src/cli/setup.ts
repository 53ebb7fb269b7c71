import type { Agent } from "../agent/agent.ts";
import { loadConfig } from "../config/load.ts";
import { ConfigError } from "../core/errors.ts";
import type { BudgetLimits } from "../journal/budget.ts";
import { DEFAULT_MAX_TOKENS, type Flags } from "./flags.ts";

export interface Setup {
  readonly agent: Agent;
  readonly budget: BudgetLimits;
}

/** Builds what the flags and the config describe. Nothing is contacted yet. */
export async function setUp(flags: Flags): Promise<Setup> {
  const config = await loadConfig(flags.config);
  const provider = config.createProvider(flags.model ?? config.agent(flags.agent).model, { baseUrl: flags.baseUrl });
  if (flags.maxCost !== undefined && !provider.prices) {
    const next = "Give it `prices` under `models` in agentlite.yaml, or use --max-tokens.";
    throw new ConfigError("prices_missing", `--max-cost needs the prices of ${provider.model}. ${next}`);
  }
  const agent = config.createAgent(flags.agent, { provider, maxIterations: flags.maxIterations });
  return { agent, budget: { maxTokens: flags.maxTokens ?? DEFAULT_MAX_TOKENS, maxCostUsd: flags.maxCost } };
}
