import { ConfigError } from "../core/errors.ts";
import { checkedQuotas } from "../journal/quota.ts";
import { isRecord, whyNotJson } from "../util/json.ts";
import { checkKeys, checkName } from "../core/options.ts";
import { Budget, checkLimits } from "../journal/budget.ts";
import type { Program, RunOptions } from "./program.ts";

/** The command and the workers start agents and graphs alike, so a graph takes the options of an agent's run too. */
const OPTIONS = `signal budget store runId owner deps decisions onWait onEvent session whenBusy history settings
  metadata takeOver storeState provider intent origins tenant quota lastStepAt storedInput`.split(/\s+/);
/** A `Context` can stand in the place of the options. */
const WITH_CONTEXT = [
  ...OPTIONS,
  ...`idempotencyKey toolCallId step ask approve map race sleep receive emit`.split(" "),
];

/** Everything is checked before anything is stored. A misspelt `session` would have users share one history. */
export function checkRunOptions(options: RunOptions): void {
  checkKeys("A run", options, "idempotencyKey" in options ? WITH_CONTEXT : OPTIONS);
  const { runId, owner, budget, signal, store, metadata, provider } = options;
  if (runId !== undefined) checkName("runId", runId);
  if (owner !== undefined) checkName("owner", owner);
  if (options.tenant !== undefined) checkName("tenant", options.tenant);
  // A resume has its owner and its tenant from the store.
  checkedQuotas(options.quota, (options.intent ?? "start") === "start" ? options : undefined);
  if (budget && !(budget instanceof Budget)) checkLimits(budget);
  if (metadata !== undefined && (!isRecord(metadata) || whyNotJson(metadata)))
    throw invalid("metadata", "a JSON object");
  if (signal && typeof signal.addEventListener !== "function") throw invalid("signal", "an AbortSignal");
  if (store && !store.backend) throw invalid("store", "an open store. Await the function that opens it");
  if (provider && typeof provider.chat !== "function") throw invalid("provider", "a provider, and not a model's name");
  for (const name of ["onWait", "onEvent"] as const) {
    if (options[name] && typeof options[name] !== "function") throw invalid(name, "a function");
  }
}

export function checkFormerNames(names: unknown): void {
  if (names === undefined || (Array.isArray(names) && names.every((name) => typeof name === "string"))) return;
  throw invalid("formerNames", "a list of names");
}

/** Says how a program differs from the one that a stored run was begun by, if it does. */
export function otherName(before: string, { header: { name }, formerNames }: Program<unknown>): string | undefined {
  if (before === name || formerNames?.includes(before)) return undefined;
  return `it was begun by "${before}", and this is "${name}". If that is a rename, declare it with formerNames: ${JSON.stringify([before])}`;
}

function invalid(name: string, expected: string): ConfigError {
  return new ConfigError("invalid_option", `${name} must be ${expected}.`);
}
