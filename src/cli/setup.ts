import { resolve } from "node:path";
import type { Prompt } from "../agent/options.ts";
import type { Config } from "../config/config.ts";
import { ConfigError } from "../core/errors.ts";
import type { JsonObject } from "../core/json.ts";
import type { Store } from "../journal/store.ts";
import { connectMcp, type Mcp } from "../mcp/connect.ts";
import type { Flags } from "./flags.ts";
import { type Io, note } from "./io.ts";
import { Lines } from "./lines.ts";
import { loadModule, type Startable, type UserProgram } from "./load-module.ts";
import { withStore } from "./open-store.ts";

export interface Setup extends UserProgram {
  readonly flags: Flags;
  readonly io: Io;
  readonly store: Store;
  readonly lines: Lines;
}

/** Builds what the flags and the config describe, hands it to `use`, and then closes it. */
export async function withSetup(flags: Flags, io: Io, use: (setup: Setup) => Promise<number>): Promise<number> {
  const { mcp, ...user } = flags.module
    ? { ...(await loadModule(flags.module)), mcp: undefined }
    : await fromConfig(flags, io);
  const lines = new Lines(io);
  try {
    return await withStore(flags, { creates: true }, (store) => use({ ...user, flags, io, store, lines }));
  } finally {
    lines.close();
    await mcp?.close();
  }
}

/** The flags that `resume` needs to build the program again. A URL's query may hold a key, so it is left out. */
export function flagsToStore({
  model,
  baseUrl,
  config,
  agent,
  module,
  maxCost,
  maxTokens,
  maxIterations,
}: Flags): JsonObject {
  const paths = { config: config && resolve(config), module: module && resolve(module) };
  return {
    model,
    baseUrl: baseUrl?.replace(/\?(?!api-version=[\w-]+$).*/, ""),
    agent,
    maxCost,
    maxTokens,
    maxIterations,
    ...paths,
  };
}

async function fromConfig(flags: Flags, io: Io): Promise<UserProgram & { mcp: Mcp | undefined }> {
  const config = await (await import("../config/load.ts")).loadConfig(flags.config);
  const provider = config.createProvider(flags.model ?? config.agent(flags.agent).model, { baseUrl: flags.baseUrl });
  if (flags.maxCost !== undefined && !provider.prices) {
    const next = "Give it `prices` under `models` in agentlite.yaml, or use --max-tokens.";
    throw new ConfigError("prices_missing", `--max-cost needs the prices of ${provider.model}. ${next}`);
  }
  const mcp = await startMcp(config, io);
  const agent = config.createAgent(flags.agent, { provider, tools: mcp?.tools, maxIterations: flags.maxIterations });
  // The agent checks its prompt.
  const program: Startable = { start: (input, options) => agent.start(input as Prompt, options) };
  return { program, mcp };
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
