import {
  Agent,
  type AgentOptions,
  type ChatProvider,
  ConfigError,
  type Handoff,
  type HandoffTarget,
  type Schema,
} from "../index.ts";
import type { Embed } from "../memory/index.ts";
import { didYouMean } from "../util/index.ts";
import { fallback } from "../extensions/index.ts";
import type { McpServer } from "../mcp/index.ts";
import type { ForgeOptions } from "../coding/pipelines/index.ts";
import { Limiter } from "../providers/internal.ts";
import { Team } from "../supervisor/index.ts";
import { type WorkspaceOptions, workspaceTools } from "../workspace/index.ts";
import { createEmbedder, createProvider } from "./create-provider.ts";
import { toMcpServers } from "./mcp.ts";
import type { Reading } from "./normalize.ts";
import { PROVIDER_TYPES, toProviderType } from "./presets.ts";
import { recallOf } from "./recall.ts";
import type { AgentConfig, ConfigData, ModelConfig, ProviderConfig } from "./types.ts";

const NO_MODEL = `No model is named. Pass --model, or set default_model in agentlite.yaml. The choices:
  local            a small model inside this process; needs no key, and downloads up to 6.2 GB once
  PROVIDER/MODEL   where PROVIDER is ${PROVIDER_TYPES.filter((type) => type !== "local").join(", ")}
  openai/MODEL with --base-url URL, for any compatible server`;

export interface ProviderOverrides {
  readonly baseUrl?: string;
  /** @internal With `false`, a missing key is an error only at the first call. */
  readonly checksKey?: boolean;
  /** @internal In place of the model's own. */
  readonly settings?: Pick<ModelConfig, "max_tokens" | "reasoning">;
  /** @internal */
  readonly retryBusyForMs?: number;
}

/** A checked config, and the providers and agents that it describes. */
export class Config {
  /** The settings under the names that they have in the file. */
  readonly data: ConfigData;
  readonly #env: Reading["env"];
  readonly #limiters = new Map<string, Limiter>();
  #embedder: Promise<Embed> | undefined;

  /** @internal */
  constructor(data: ConfigData, env: Reading["env"]) {
    this.data = data;
    this.#env = env;
  }

  /** By its name under `models`, as `PROVIDER/MODEL`, or `local`. Without a name, the default, or else the only one. */
  model(name = this.defaultModel): ModelConfig {
    const { models } = this.data;
    if (name === undefined)
      throw new ConfigError("model_missing", NO_MODEL + listOf("\n  or from the config: ", models));
    if (Object.hasOwn(models, name)) return models[name]!;
    if (name.toLowerCase() === "local") return { provider: "local", model: "default" };
    const [, provider, model] = /^([^/]+)\/(.+)$/.exec(name) ?? [];
    if (provider && model) return { provider, model };
    const hint = didYouMean(name, [...Object.keys(models), "local"]) || listOf(" The config has: ", models);
    throw new ConfigError(
      "unknown_model",
      `"${name}" is not a model. Write PROVIDER/MODEL, such as openai/gpt-5, or local.${hint}`,
    );
  }

  get defaultModel(): string | undefined {
    const names = Object.keys(this.data.models).filter((name) => name !== this.data.embedder);
    return this.data.default_model ?? (names.length === 1 ? names[0] : undefined);
  }

  /** By its name under `providers`, or its type. Without a name, the default model's. */
  provider(name = this.model().provider): ProviderConfig {
    const { providers } = this.data;
    if (Object.hasOwn(providers, name)) return providers[name]!;
    const type = toProviderType(name);
    if (type) return { type };
    const known = [...Object.keys(providers), ...PROVIDER_TYPES];
    throw new ConfigError(
      "unknown_provider",
      `"${name}" is not a provider.${didYouMean(name, known)} The providers are ${known.join(", ")}.`,
    );
  }

  /** Without a name, the agent called `default`, or else one with no settings. */
  agent(name?: string): AgentConfig {
    const { agents } = this.data;
    if (name === undefined) return agents.default ?? {};
    if (Object.hasOwn(agents, name)) return agents[name]!;
    const hint = didYouMean(name, Object.keys(agents)) || listOf(" It has: ", agents) || " Define it under `agents`.";
    throw new ConfigError("unknown_agent", `The config has no agent "${name}".${hint}`);
  }

  /** @internal The keys and tokens, which commands must not inherit under any name. */
  secrets(): string[] {
    const keys = Object.values(this.data.providers).map(({ api_key: key }) => key);
    const tokens = Object.values(this.data.forges).map(({ token, app }) => token ?? app?.private_key);
    return [...keys, ...tokens].flatMap((secret) => secret?.reveal().trim() || []);
  }

  /** As the pipelines take them. */
  forges(): ForgeOptions[] {
    return Object.values(this.data.forges).map(({ type, url, api_url: apiUrl, token, app }) => ({
      type,
      url,
      apiUrl,
      token: token?.reveal(),
      app: app && { id: app.id, privateKey: app.private_key.reveal(), installationId: app.installation_id },
    }));
  }

  /** The servers that are not disabled, as `connectMcp` takes them. */
  mcpServers(): Record<string, McpServer> {
    return toMcpServers(this.data.mcp_servers);
  }

  /** Contacts nothing. Models of one provider share its limits on requests. */
  createProvider(name?: string, overrides: ProviderOverrides = {}): ChatProvider {
    const { baseUrl, checksKey = true, settings, retryBusyForMs } = overrides;
    const model = { ...this.model(name), ...settings };
    const provider = this.provider(model.provider);
    const limiter =
      this.#limiters.get(model.provider) ?? new Limiter(provider.max_concurrent_requests, provider.requests_per_minute);
    this.#limiters.set(model.provider, limiter);
    return createProvider(model, { provider, limiter, env: this.#env, baseUrl, checksKey, retryBusyForMs });
  }

  /** That which `embedder` names, if it is set. It contacts nothing until it is called. */
  async createEmbedder(): Promise<Embed | undefined> {
    if (this.data.embedder === undefined) return undefined;
    const model = this.model(this.data.embedder);
    const connection = { provider: this.provider(model.provider), limiter: new Limiter(), env: this.#env };
    return (this.#embedder ??= createEmbedder(model, {
      ...connection,
      checksKey: true,
      baseUrl: undefined,
      retryBusyForMs: undefined,
    }));
  }

  /** `options` add to the config's, and win over them. An agent with `spawn` is a `Team`. */
  createAgent<Deps = unknown, Output extends Schema | undefined = undefined>(
    name?: string,
    options: Partial<AgentOptions<Deps, Output>> = {},
    workspace: WorkspaceOptions = {},
  ): Agent<Deps, Output> {
    const agent = this.agent(name);
    // Agents may hand off to each other, so each is made once.
    const made = new Map<string, HandoffTarget<Deps>>();
    const handoffsOf = ({ handoffs }: AgentConfig): Handoff<Deps>[] | undefined =>
      handoffs?.map((target) => () => {
        const config = this.agent(target);
        const provider = (!config.model && options.provider) || undefined;
        const known =
          made.get(target) ??
          new Agent<Deps>({
            name: target,
            ...this.#optionsOf(config, workspace),
            provider: provider ?? this.createProvider(config.model),
            handoffs: handoffsOf(config),
          });
        made.set(target, known);
        return known;
      });
    const configured = this.#optionsOf(agent, workspace);
    const own = {
      name,
      ...configured,
      handoffs: handoffsOf(agent),
      ...options,
      use: [...(options.use ?? []), ...(configured.use ?? [])],
      maxIterations: options.maxIterations ?? agent.max_iterations,
      provider: options.provider ?? this.createProvider(agent.model),
    };
    const first = agent.spawn?.length ? this.#createTeam(own, agent, workspace) : new Agent(own);
    made.set(name ?? "default", first);
    return first;
  }

  #createTeam<Deps, Output extends Schema | undefined>(
    own: AgentOptions<Deps, Output>,
    agent: AgentConfig,
    workspace: WorkspaceOptions,
  ): Agent<Deps, Output> {
    const names = new Set(agent.spawn);
    for (const each of names) for (const next of this.agent(each).spawn ?? []) names.add(next);
    const members = Array.from(names, (each) => {
      const member = this.agent(each);
      return [
        each,
        {
          ...this.#optionsOf(member, workspace),
          spawn: member.spawn,
          provider: member.model ? this.createProvider(member.model) : undefined,
        },
      ];
    });
    return new Team({ ...own, spawn: agent.spawn, agents: Object.fromEntries(members) });
  }

  #optionsOf(agent: AgentConfig, workspace: WorkspaceOptions): Omit<AgentOptions, "provider" | "output" | "until"> {
    const limits = this.data.tool_limits;
    return {
      formerNames: agent.former_names,
      description: agent.description,
      systemPrompt: agent.system_prompt,
      maxIterations: agent.max_iterations,
      maxHistory: agent.max_history,
      toolMode: agent.tool_mode,
      use: [
        ...recallOf(agent, () => this.createEmbedder()),
        ...(agent.fallback_models ? [fallback(agent.fallback_models.map((model) => this.createProvider(model)))] : []),
      ],
      tools: agent.tools && workspaceTools({ secrets: this.secrets(), ...workspace, tools: agent.tools }),
      toolLimits: {
        timeoutMs: limits?.timeout_ms,
        maxOutputChars: limits?.max_output_chars,
        maxConcurrent: limits?.max_concurrent,
      },
    };
  }
}

function listOf(lead: string, named: object): string {
  const names = Object.keys(named);
  return names.length ? lead + names.join(", ") : "";
}
