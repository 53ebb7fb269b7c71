/** The config of a command: the user's own, and over it the folder's, once the user has trusted that. */
import { existsSync, mkdirSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { createHash } from "node:crypto";
import {
  Config,
  folderConfigFile,
  overlay,
  parseConfigData,
  powersOf,
  readConfigText,
  withNamesForValues,
} from "../config/internal.ts";
import type { ConfigData } from "../config/index.ts";
import { ConfigError } from "../index.ts";
import type { Flags } from "./flags.ts";
import { type Io, note } from "./io.ts";
import { Lines } from "./lines.ts";
import { userFolders } from "./user-folders.ts";

export async function configFor(flags: Pick<Flags, "config" | "trust">, io: Io): Promise<Config> {
  const { env } = process;
  const ownFile = join(userFolders().config, "config.yaml");
  const own = parseConfigData(existsSync(ownFile) ? readConfigText(ownFile) : {}, ownFile, { env });
  const file = flags.config ?? folderConfigFile();
  if (file === undefined) return new Config(own, env);

  const variables = new Map<string, string | undefined>();
  const watched = new Proxy(env, { get: (all, name: string) => variables.set(name, all[name]).get(name) });
  let data: ConfigData;
  try {
    data = parseConfigData(readConfigText(file), file, { env: watched, beneath: own });
  } catch (error) {
    // The message may quote a variable that the file has read, and nobody has trusted the file yet.
    if (error instanceof ConfigError) error.message = withNamesForValues(error.message, variables);
    throw error;
  }
  const powers = flags.config !== undefined ? [] : powersOf(data, { variables, own });
  if (powers.length > 0) await requireTrust({ file, powers, isGiven: flags.trust === true }, io);
  return new Config(overlay(own, data), env);
}

/** `--trust` counts as a yes, so the `resume` that such a run prints works, and a config that has changed since does not. */
async function requireTrust(
  { file, powers, isGiven }: { file: string; powers: readonly string[]; isGiven: boolean },
  io: Io,
): Promise<void> {
  const hashOf = (text: string): string => createHash("sha256").update(text).digest("hex");
  const record = join(userFolders().config, "trusted", hashOf(realpathSync(".")));
  const wanted = `${realpathSync(".")}\n${hashOf(JSON.stringify(powers))}\n`;
  const isKnown = existsSync(record);
  if (isKnown && readFileSync(record, "utf8") === wanted) return;
  if (isGiven) return remember(record, wanted);

  const list = powers.map((line) => `  - ${line.replace(/[\p{Cc}\p{Bidi_Control}]/gu, "?")}`).join("\n");
  const what = `${file} in this folder ${isKnown ? "has changed since you trusted it. It would now" : "would"}:\n${list}`;
  if (io.stdin.isTTY) {
    note(io, what, "yellow");
    const lines = new Lines(io);
    const answer = await lines
      .read("Do you trust it? [y/N] ", io.signal, { isFresh: true })
      .finally(() => lines.close());
    if (/^y(es)?$/i.test(answer?.trim() ?? "")) return remember(record, wanted);
  }
  const next = "Nothing of it was used. Pass --trust to allow that, or --config FILE to use another.";
  throw new ConfigError("config_untrusted", io.stdin.isTTY ? next : `${what}\n${next}`);
}

function remember(record: string, trusted: string): void {
  try {
    mkdirSync(dirname(record), { recursive: true });
    writeFileSync(record, trusted);
  } catch {
    // Where the home folder cannot be written, the user is asked each time.
  }
}
