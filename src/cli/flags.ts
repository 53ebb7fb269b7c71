import { type Command, InvalidArgumentError, Option } from "commander";
import type { BudgetLimits, ReasoningEffort } from "../index.ts";
import { REASONING_EFFORTS } from "../core/internal.ts";
import { type CommandOptions, TOOL_NAMES, type ToolName } from "../workspace/internal.ts";

/** Input that is read from a cache does not count, as a long task reads its whole history again at each turn. */
const DEFAULT_MAX_UNCACHED_TOKENS = 1_000_000;

export const PASS_ENV = [
  "--pass-env <name>",
  "a variable that commands get though they are confined; repeatable",
  repeated(String),
] as const;

export interface Flags {
  readonly model?: string;
  readonly baseUrl?: string;
  readonly config?: string;
  /** The folder's config is used without asking. */
  readonly trust?: boolean;
  readonly passEnv?: readonly string[];
  readonly agent?: string;
  readonly maxCost?: number;
  readonly maxTokens?: number;
  /** The run is resumed, and has limits of its own in the store. */
  readonly hasStoredLimits?: boolean;
  readonly owner?: string;
  readonly tenant?: string;
  readonly maxOutputTokens?: number;
  readonly reasoning?: ReasoningEffort;
  readonly maxIterations?: number;
  readonly module?: string;
  /** For a fork, which of the module's `programs` the original belonged to. */
  readonly programName?: string;
  /** For a fork of a module's run, the model that stands in for the module's own. */
  readonly forkModel?: string;
  readonly session?: string;
  readonly store?: string;
  readonly yes?: boolean;
  /** The workspace tools, in place of those that the config lists. */
  readonly tools?: readonly ToolName[];
  /** The run is a reply in `agentlite chat`, whose agent has a system prompt and skills. */
  readonly isTerminalChat?: boolean;
  readonly timeout?: number;
  readonly sandbox?: boolean;
  readonly allowNetwork?: boolean;
  /** What `fix` must make pass. */
  readonly command?: readonly string[];
  readonly pipeline?: "resolve" | "revise" | "review" | "audit";
  readonly attempts?: number;
  readonly dryRun?: boolean;
  readonly allowTestEdits?: boolean;
  readonly smallModel?: boolean;
  readonly json?: boolean;
  readonly temporal?: string;
  readonly namespace?: string;
  readonly queue?: string;
}

export function withStoreFlags(command: Command): Command {
  return command
    .addOption(
      new Option("--store <path|url>", "a file, or a postgres:// URL (default: .agentlite/runs.db)").env(
        "AGENTLITE_STORE",
      ),
    )
    .option("--json", "print one JSON object");
}

/** The flags of every command that calls a model. */
export function withModelFlags(command: Command): Command {
  return withModelChoice(withBudgetFlags(withStoreFlags(command)))
    .option("--max-output-tokens <n>", "the most tokens in one reply of the model", count)
    .addOption(new Option("--reasoning <effort>", "how hard the model thinks").choices(REASONING_EFFORTS));
}

export function withModelChoice(command: Command): Command {
  return command
    .option("-m, --model <provider/model>", "such as openai/gpt-5, ollama/qwen3 or local; or a name from the config")
    .option("--base-url <url>", "the model server's URL, usually ending in /v1; it gets the provider's key", httpUrl)
    .option("--config <file>", "default: agentlite.yaml, if there is one")
    .option("--trust", "let this folder's config start programs, read variables and name hosts, without asking");
}

export function withBudgetFlags(command: Command): Command {
  return command
    .option("--max-cost <usd>", "stop at this cost; a model with no published prices needs them in the config", amount)
    .option(
      "--max-tokens <n>",
      `stop at this many tokens, over all calls (default: ${DEFAULT_MAX_UNCACHED_TOKENS}, not counting cached input)`,
      count,
    );
}

/** The flags of the commands that work in this folder. */
export function withWorkspaceFlags(command: Command): Command {
  return withModelFlags(command)
    .option("--timeout <seconds>", "for each command that is run (default: 300)", amount)
    .option("--sandbox", "run commands under bubblewrap: no home folder, no network, no writing outside the project")
    .option(...PASS_ENV)
    .addOption(new Option("--allow-network", "the same, with the network").implies({ sandbox: true }));
}

/** The flags of the commands that run an agent. With `yes`, that flag has this other meaning, also for a module. */
export function withAgentFlags(command: Command, { yes }: { yes?: string } = {}): Command {
  const fromModule = new Option("--module <file>", "a module whose default export is your own agent or graph");
  return withWorkspaceFlags(command)
    .option("--agent <name>", "an agent from the config")
    .option("--tools <names>", `the tools it gets, with commas, of ${TOOL_NAMES.join(", ")}`, toolNames)
    .option("--max-iterations <n>", "stop after this many turns (default: 50)", count)
    .option("-y, --yes", yes ?? "write files and run commands without asking")
    .addOption(
      fromModule.conflicts([
        "model",
        "baseUrl",
        "config",
        "agent",
        "tools",
        "maxIterations",
        "maxOutputTokens",
        "reasoning",
        ...(yes ? [] : ["yes"]),
        "timeout",
        "sandbox",
      ]),
    );
}

export function withTemporalFlags(command: Command): Command {
  return command
    .addOption(new Option("--temporal <host:port>", "the Temporal server").env("TEMPORAL_ADDRESS"))
    .addOption(new Option("--namespace <name>", "Temporal's (default: default)").env("TEMPORAL_NAMESPACE"));
}

/** The flags of the commands that listen on a port. */
export function withServerFlags(command: Command, defaults: { port: number }): Command {
  return withTemporalFlags(withAgentFlags(command))
    .option("--queue <name>", "Temporal's task queue (default: agentlite)")
    .option("--port <n>", "0 takes any that is free", port, defaults.port)
    .option("--host <address>", "0.0.0.0 lets other machines in", "127.0.0.1")
    .option("--allow-host <name>", "a name that the server goes by, besides localhost", repeated(String))
    .option("--drain <seconds>", "how long runs get to end when the server is stopped", seconds, 8);
}

export function budgetOf({ maxTokens, maxCost, hasStoredLimits }: Flags): BudgetLimits {
  const byDefault = hasStoredLimits ? undefined : DEFAULT_MAX_UNCACHED_TOKENS;
  return { maxTokens, maxUncachedTokens: maxTokens === undefined ? byDefault : Infinity, maxCostUsd: maxCost };
}

export function commandOptionsOf(
  { timeout, sandbox, allowNetwork, passEnv }: Flags,
  secrets: readonly string[],
): CommandOptions {
  return {
    timeoutMs: timeout && Math.ceil(timeout * 1000),
    sandbox: sandbox && { network: allowNetwork },
    secrets,
    passEnv,
  };
}

export function count(text: string): number {
  if (/^[1-9]\d{0,14}$/.test(text)) return Number(text);
  throw new InvalidArgumentError("It must be a whole number, 1 or more.");
}

export function amount(text: string): number {
  if (/^(\d+\.?\d*|\.\d+)$/.test(text) && Number(text) > 0) return Number(text);
  throw new InvalidArgumentError("It must be a number above 0, such as 0.50.");
}

function toolNames(text: string): ToolName[] {
  return text.split(",").map((given) => {
    const name = TOOL_NAMES.find((each) => each === given.trim());
    if (name) return name;
    throw new InvalidArgumentError(`The tools are ${TOOL_NAMES.join(", ")}.`);
  });
}

function port(text: string): number {
  if (/^\d{1,5}$/.test(text) && Number(text) < 65_536) return Number(text);
  throw new InvalidArgumentError("It must be a port from 1 to 65535, or 0 for any that is free.");
}

function seconds(text: string): number {
  return text === "0" ? 0 : amount(text);
}

/** For a flag that may be given several times. */
export function repeated(parse: (text: string) => string): (text: string, earlier?: string[]) => string[] {
  return (text, earlier = []) => [...earlier, parse(text)];
}

export function origin(text: string): string {
  return new URL(httpUrl(text)).origin;
}

function httpUrl(text: string): string {
  if (/^https?:\/\//i.test(text) && URL.canParse(text)) return text;
  throw new InvalidArgumentError("It must be a URL that starts with http:// or https://.");
}

export function days(text: string): number {
  return /^0d?$/.test(text) ? 0 : amount(text.replace(/d$/, ""));
}
