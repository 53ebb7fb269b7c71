/** What a run's header says of who began it, and with which flags. */
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { ConfigError } from "../index.ts";
import { isRecord } from "../util/index.ts";
import type { Header } from "../runs/internal.ts";
import type { Flags } from "./flags.ts";

/** Whether this command started the run, and so can build its program. */
export function isOurs({ kind, options }: Header): boolean {
  if (!isRecord(options)) return false;
  return kind === "agent" || "module" in options || "command" in options || "pipeline" in options;
}

export function isServed({ options }: Header): boolean {
  return isRecord(options) && "served" in options;
}

export function isSubmitted({ options }: Header): boolean {
  return isRecord(options) && "submitted" in options;
}

/** Calls `use` in the folder where the run began, with the flags that it began with, but for those that are given now. */
export async function withStoredFlags<T>(
  { header, hasStoredLimits }: { readonly header: Header; readonly hasStoredLimits: boolean },
  given: Flags,
  use: (flags: Flags) => Promise<T>,
): Promise<T> {
  const paths = (["config", "module"] as const).flatMap((name) => (given[name] ? [[name, resolve(given[name])]] : []));
  // `flagsToStore` wrote the options.
  const stored = isServed(header) || isSubmitted(header) ? undefined : (header.options as Flags | undefined);
  const isOtherProvider = given.model !== undefined && given.model.split("/")[0] !== stored?.model?.split("/")[0];
  // The stored limits may have been raised since the flags were stored.
  const limits = hasStoredLimits && { hasStoredLimits, maxTokens: undefined, maxCost: undefined };
  const before = { ...stored, ...limits, ...(isOtherProvider && { baseUrl: undefined }) };
  const here = process.cwd();
  if (!given.store && !given.trust && header.cwd !== here) throw begunElsewhere(header, stored);
  const isElsewhere = header.cwd !== undefined && header.cwd !== here && existsSync(header.cwd);
  const store = given.store || (isElsewhere ? ".agentlite/runs.db" : undefined);
  const flags: Flags = {
    ...before,
    ...given,
    owner: header.owner,
    tenant: header.tenant,
    temporal: undefined,
    namespace: undefined,
    ...Object.fromEntries(paths),
    store: store && !store.includes("://") ? resolve(store) : store,
  };
  if (isElsewhere) process.chdir(header.cwd);
  try {
    return await use(flags);
  } finally {
    process.chdir(here);
  }
}

/** The folder's own store has runs of another folder only if it has been moved, or has come from someone else. */
function begunElsewhere({ cwd = "another folder" }: Header, stored: Flags | undefined): ConfigError {
  const what = `This run was begun in ${cwd}, and would go on with the flags ${JSON.stringify(stored ?? {})}.`;
  return new ConfigError("config_untrusted", `${what} If it is yours, pass --trust.`);
}
