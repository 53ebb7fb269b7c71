import { resolve } from "node:path";
import { type ChatProvider, ConfigError, type JsonObject, type Prompt, type Store, Toolset } from "../index.ts";
import type { Config } from "../config/index.ts";
import { factsOf } from "../core/internal.ts";
import { connectMcp, type Mcp } from "../mcp/index.ts";
import { LocalProvider } from "../providers/local/index.ts";
import { type WorkspaceOptions, workspaceTools } from "../workspace/index.ts";
import { checkSandbox, Workspace } from "../workspace/internal.ts";
import { commandOptionsOf, type Flags } from "./flags.ts";
import { type Io, note } from "./io.ts";
import { Lines } from "./lines.ts";
import { loadModule, pickProgram, type Startable, type UserProgram } from "./load-module.ts";
import { withStore } from "./open-store.ts";

const UNATTENDED_PATIENCE_MS = 300_000;

/** What the flags and the config describe. */
interface Built extends UserProgram {
  /** Known unless the program is a module's. */
  readonly mainModel?: ChatProvider;
  readonly toolNames?: readonly string[];
}

/** What a chat wants to be told by the workspace tools. */
export type Watchers = Pick<WorkspaceOptions, "onOutput" | "onWrite" | "aroundCommand" | "mayBeNewer">;

export interface Setup extends Built {
  readonly flags: Flags;
  readonly io: Io;
  readonly store: Store;
  readonly lines: Lines;
  /** It stands in for the program's own models. */
  readonly provider: ChatProvider | undefined;
}

/** Builds what the flags and the config describe, hands it to `use`, and then closes it. */
export async function withSetup(
  flags: Flags,
  io: Io & { readonly watchers?: Watchers },
  use: (setup: Setup) => Promise<number>,
): Promise<number> {
  return withProgram(flags, io, async (user) => {
    const provider = await forkProviderOf(user, flags, io);
    const lines = new Lines(io);
    try {
      return await withStore(flags, { creates: true }, (store) => use({ ...user, flags, io, store, lines, provider }));
    } finally {
      lines.close();
    }
  });
}

/** The same, for the program alone. */
export async function withProgram<T>(flags: Flags, io: Io, use: (user: Built) => Promise<T>): Promise<T> {
  if (flags.module) {
    const user = await loadModule(flags.module);
    return use(flags.programName === undefined ? user : await pickProgram(user, flags.programName, flags));
  }
  const { mcp, ...user } = await fromConfig(flags, io);
  try {
    return await use(user);
  } finally {
    await mcp?.close();
  }
}

/** As a run's metadata, the flags that `resume` needs to build the program again. A URL's query may hold a key, so it is left out. */
export function flagsToStore({
  json: _json,
  trust: _trust,
  store: _store,
  session: _session,
  owner: _owner,
  tenant: _tenant,
  baseUrl,
  config,
  module,
  ...rest
}: Flags): JsonObject {
  const paths = { config: config && resolve(config), module: module && resolve(module) };
  return { agentlite: { ...rest, ...paths, baseUrl: baseUrl?.replace(/\?(?!api-version=[\w-]+$).*/, "") } };
}

/** Nobody is there to try an unattended command again, so it outwaits a server that is overloaded. */
export function retryBusyForMs(flags: Flags, io: Io): number | undefined {
  const isAttended = io.stdin.isTTY && !flags.command && !flags.pipeline && !flags.temporal;
  return isAttended ? undefined : UNATTENDED_PATIENCE_MS;
}

export async function providerOf(config: Config, flags: Flags, io: Io): Promise<ChatProvider> {
  const { baseUrl, maxOutputTokens, reasoning } = flags;
  const provider = config.createProvider(flags.model ?? config.agent(flags.agent).model, {
    baseUrl,
    settings: { ...(maxOutputTokens && { max_tokens: maxOutputTokens }), ...(reasoning && { reasoning }) },
    retryBusyForMs: retryBusyForMs(flags, io),
  });
  if (flags.maxCost === undefined) return provider;
  if ((await factsOf(provider, { signal: io.signal, mayAsk: false, onWarning() {} })).prices) return provider;
  const next = "Give it `prices` under `models` in agentlite.yaml, or use --max-tokens.";
  throw new ConfigError("prices_missing", `--max-cost needs the prices of ${provider.model}. ${next}`);
}

export async function forkProviderOf(
  { models = {} }: UserProgram,
  flags: Flags,
  io: Io,
): Promise<ChatProvider | undefined> {
  const { forkModel: model } = flags;
  if (model === undefined) return undefined;
  if (Object.hasOwn(models, model)) return models[model];
  const config = await (await import("./config.ts")).configFor(flags, io);
  return providerOf(config, { ...flags, model }, io);
}

async function fromConfig(
  flags: Flags,
  io: Io & { readonly watchers?: Watchers },
): Promise<Built & { mcp: Mcp | undefined }> {
  const config = await (await import("./config.ts")).configFor(flags, io);
  const provider = await providerOf(config, flags, io);
  if (flags.sandbox) checkSandbox();
  const settings = config.agent(flags.agent);
  // The embedded model is too small to choose among six tools that it was not asked to use.
  const names = flags.tools ?? settings.tools ?? (provider instanceof LocalProvider ? [] : undefined);
  const workspace = { needsApproval: !flags.yes, ...commandOptionsOf(flags, config.secrets()), ...io.watchers };
  const own = workspaceTools({ ...workspace, tools: names, notesFor: notesOnTheWay(new Workspace(".")) });
  const notes = own.length > 0 ? new Workspace(".").instructions() : undefined;
  const forChat = flags.isTerminalChat ? await (await import("./chat/defaults.ts")).chatDefaults(own, io) : undefined;
  const systemPrompt =
    [settings.system_prompt ?? forChat?.systemPrompt, notes, forChat?.surroundings].filter(Boolean).join("\n\n") ||
    undefined;
  const mcp = await startMcp(config, io);
  const tools = own.reduce((set, each) => set.add(each), mcp?.tools ?? new Toolset());
  const agent = config.createAgent(
    flags.agent,
    { provider, tools, systemPrompt, use: forChat?.use, maxIterations: flags.maxIterations },
    workspace,
  );
  // The agent checks its prompt.
  const program: Startable = {
    start: (input, options) => agent.start(input as Prompt, options),
    resume: (runId, options) => agent.resume(runId, options),
  };
  return { program, mcp, mainModel: provider, toolNames: tools.list().map(({ name }) => name) };
}

/** Gives the AGENTS.md of each folder on the way to a file, the first time that one of its files is read. */
function notesOnTheWay(workspace: Workspace): (path: string) => string {
  const given = new Set<string>();
  return (path) => {
    const folders = [...path.matchAll(/\//g)]
      .map(({ index }) => path.slice(0, index))
      .filter((each) => !given.has(each));
    for (const folder of folders) given.add(folder);
    const notes = folders.map((folder) => [folder, workspace.notesIn(folder)]).filter(([, text]) => text);
    return notes.map(([folder, text]) => `\n\n[The project's notes for agents on ${folder}/:]\n${text}`).join("");
  };
}

export async function startMcp(config: Config, io: Io): Promise<Mcp | undefined> {
  const servers = config.mcpServers();
  const leftOut = Object.keys(config.data.mcp_servers).filter((name) => !Object.hasOwn(servers, name));
  if (leftOut.length > 0)
    note(io, `MCP servers that are disabled, have no address, or need OAuth are left out: ${leftOut.join(", ")}`);
  if (Object.keys(servers).length === 0) return undefined;
  note(io, `Connecting to MCP servers: ${Object.keys(servers).join(", ")}`);
  return connectMcp(servers, {
    signal: io.signal,
    onWarning: (message) => note(io, message, "yellow"),
    onProgress: ({ tool, progress, total, message = "" }) =>
      note(io, `  ${tool}: ${progress}${total ? `/${total}` : ""} ${message}`),
  });
}
