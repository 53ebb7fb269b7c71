import { existsSync, readFileSync, statSync } from "node:fs";
import { ConfigError } from "../index.ts";
import { errorCode, errorMessage } from "../core/internal.ts";
import { decodeText } from "../util/index.ts";
import { Config } from "./config.ts";
import { parseConfigData } from "./parse.ts";

const MAX_BYTES = 1_000_000;

export interface ConfigOptions {
  /** Where `${VAR}` and the usual key variables are read. @default process.env */
  readonly env?: Readonly<Record<string, string | undefined>>;
}

/** Checks a config that is given as an object or as YAML text. */
export function parseConfig(source: object | string, { env = process.env }: ConfigOptions = {}): Config {
  return new Config(parseConfigData(source, "config", { env }), env);
}

/** Reads a config file. Without a path it reads `agentlite.yaml` or `.yml` in the current folder, if there is one. */
export async function loadConfig(path?: string, options?: ConfigOptions): Promise<Config> {
  return readConfig(path, options);
}

export function readConfig(path?: string, { env = process.env }: ConfigOptions = {}): Config {
  const file = path ?? folderConfigFile();
  if (file === undefined) return parseConfig({}, { env });
  return new Config(parseConfigData(readConfigText(file), file, { env }), env);
}

export function folderConfigFile(): string | undefined {
  return ["agentlite.yaml", "agentlite.yml"].find((name) => existsSync(name));
}

export function readConfigText(file: string): string {
  try {
    const stats = statSync(file);
    if (stats.size > MAX_BYTES || stats.isCharacterDevice()) throw new Error("it is over 1 MB");
    return decodeText(readFileSync(file));
  } catch (cause) {
    const why = errorCode(cause) === "ENOENT" ? "it does not exist" : errorMessage(cause);
    throw new ConfigError("invalid_config", `Cannot read the config ${file}: ${why}. Check the path.`, { cause });
  }
}
