export type { Config } from "./config.ts";
export { type ConfigOptions, loadConfig, parseConfig } from "./load.ts";
export type { AgentConfig, ModelConfig, ProviderConfig } from "./schema.ts";
export type { Secret } from "./secret.ts";
