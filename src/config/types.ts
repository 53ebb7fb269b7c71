/** What a config holds once it is parsed. These are written out, so that a user's compiler does not need zod. */
import type { ReasoningEffort } from "../index.ts";
import type { TOOL_NAMES } from "../workspace/internal.ts";
import type { PROVIDER_TYPES } from "./presets.ts";
import type { Secret } from "./secret.ts";
import type { STAGE_NAMES } from "./stage-names.ts";

/** An entry of `providers`: a model server, and how to call it. */
export type ProviderConfig = {
  type: (typeof PROVIDER_TYPES)[number];
  base_url?: string | undefined;
  api_key?: Secret | undefined;
  headers?: Record<string, Secret> | undefined;
  timeout_ms?: number | undefined;
  first_byte_timeout_ms?: number | undefined;
  idle_timeout_ms?: number | undefined;
  max_retries?: number | undefined;
  max_concurrent_requests?: number | undefined;
  requests_per_minute?: number | undefined;
};

type Prices = { input: number; output: number; cached_input?: number | undefined; cache_write?: number | undefined };

/** An entry of `models`: one of a provider's models, with its settings. */
export type ModelConfig = {
  provider: string;
  model: string;
  temperature?: number | undefined;
  top_p?: number | undefined;
  max_tokens?: number | undefined;
  reasoning?: ReasoningEffort | undefined;
  stop?: string[] | undefined;
  seed?: number | undefined;
  context_tokens?: number | undefined;
  prices?: Prices | undefined;
  extra_body?: Record<string, ConfigValue> | undefined;
};

type ConfigValue = string | number | boolean | null | ConfigValue[] | { [key: string]: ConfigValue };

/** An entry of `agents`. */
export type AgentConfig = {
  description?: string | undefined;
  former_names?: string[] | undefined;
  system_prompt?: string | undefined;
  model?: string | undefined;
  fallback_models?: string[] | undefined;
  handoffs?: string[] | undefined;
  tools?: (typeof TOOL_NAMES)[number][] | undefined;
  spawn?: string[] | undefined;
  max_iterations?: number | undefined;
  max_history?: number | undefined;
  tool_mode?: "native" | "text" | undefined;
  memory?: boolean | undefined;
  documents?: string[] | undefined;
};

type McpServerConfig = {
  command?: string | undefined;
  args?: string[] | undefined;
  env?: Record<string, Secret> | undefined;
  cwd?: string | undefined;
  url?: string | undefined;
  type?: "stdio" | "http" | "sse" | undefined;
  headers?: Record<string, Secret> | undefined;
  timeout_ms?: number | undefined;
  tools?: string[] | undefined;
  needs_approval?: boolean | undefined;
  trusts_read_only_hints?: boolean | undefined;
  disabled?: boolean | undefined;
};

type ForgeConfig = {
  type?: "github" | "gitea" | "forgejo" | undefined;
  url: string;
  api_url?: string | undefined;
  token?: Secret | undefined;
  app?: { id: string; private_key: Secret; installation_id?: number | undefined } | undefined;
};

type StageSettings = { model?: string | undefined; max_turns?: number | undefined };

/** The config's `pipelines`. */
export type PipelineSettings = {
  setup?: string | false | undefined;
  gate?: Record<string, string> | undefined;
  allow_workflow_changes?: boolean | undefined;
  drafts_skip_hooks?: boolean | undefined;
  max_rounds?: number | undefined;
  follow?: { days?: number | undefined; every_seconds?: number | undefined } | undefined;
  decisions_file?: string | undefined;
  templates?: string | undefined;
  stages?: { [Name in (typeof STAGE_NAMES)[number]]?: StageSettings | undefined } | undefined;
  audit?: { max_issues?: number | undefined; labels?: string[] | undefined } | undefined;
};

type ToolLimits = {
  timeout_ms?: number | undefined;
  max_output_chars?: number | undefined;
  max_concurrent?: number | undefined;
};

/** The whole of `agentlite.yaml`. */
export type ConfigData = {
  $schema?: string | undefined;
  providers: Record<string, ProviderConfig>;
  models: Record<string, ModelConfig>;
  default_model?: string | undefined;
  agents: Record<string, AgentConfig>;
  mcp_servers: Record<string, McpServerConfig>;
  forges: Record<string, ForgeConfig>;
  embedder?: string | undefined;
  documents?: Record<string, { folder: string; url?: string | undefined }> | undefined;
  pipelines?: PipelineSettings | undefined;
  tool_limits?: ToolLimits | undefined;
};
