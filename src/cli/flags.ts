import { type Command, InvalidArgumentError, Option } from "commander";

export const DEFAULT_MAX_TOKENS = 1_000_000;

export interface Flags {
  readonly model?: string;
  readonly baseUrl?: string;
  readonly config?: string;
  readonly agent?: string;
  readonly maxCost?: number;
  readonly maxTokens?: number;
  readonly maxIterations?: number;
  readonly module?: string;
  readonly session?: string;
  readonly store?: string;
  readonly json?: boolean;
}

export function withStoreFlags(command: Command): Command {
  return command
    .option("--store <path>", "where runs are kept (default: .agentlite/runs.db)")
    .option("--json", "print one JSON object");
}

/** The flags of every command that runs a program. */
export function withModelFlags(command: Command): Command {
  const fromModule = new Option("--module <file>", "a module whose default export is your own agent or graph");
  return withStoreFlags(command)
    .option("-m, --model <provider/model>", "such as openai/gpt-5, ollama/qwen3 or local; or a name from the config")
    .option("--base-url <url>", "the model server's URL, which usually ends in /v1", httpUrl)
    .option("--config <file>", "default: agentlite.yaml, if there is one")
    .option("--max-cost <usd>", "stop at this cost; the model needs prices in the config", amount)
    .option("--max-tokens <n>", `stop at this many tokens, over all calls (default: ${DEFAULT_MAX_TOKENS})`, count)
    .option("--max-iterations <n>", "stop after this many turns (default: 50)", count)
    .option("--agent <name>", "an agent from the config")
    .addOption(fromModule.conflicts(["model", "baseUrl", "config", "agent", "maxIterations"]));
}

export function count(text: string): number {
  if (/^[1-9]\d{0,14}$/.test(text)) return Number(text);
  throw new InvalidArgumentError("It must be a whole number, 1 or more.");
}

export function amount(text: string): number {
  if (/^(\d+\.?\d*|\.\d+)$/.test(text) && Number(text) > 0) return Number(text);
  throw new InvalidArgumentError("It must be a number above 0, such as 0.50.");
}

function httpUrl(text: string): string {
  if (/^https?:\/\//i.test(text) && URL.canParse(text)) return text;
  throw new InvalidArgumentError("It must be a URL that starts with http:// or https://.");
}

export function days(text: string): number {
  return text === "0" ? 0 : amount(text.replace(/d$/, ""));
}
