/** Finds a stored run's program as a server, a worker or the command would. */
import { ConfigError } from "../index.ts";
import { record } from "../util/index.ts";
import type { CheckableProgram, StoredRun } from "./check-run.ts";

/** Several are given where only each program can say whether it has the run's name among its `formerNames`. */
export function choosePrograms(
  { past: { header }, isQueued }: StoredRun,
  programs: Readonly<Record<string, CheckableProgram>>,
): CheckableProgram[] {
  const byKey = new Map(Object.entries(programs));
  const { served, submitted, module, programName } = record(header.options);
  const key = served ?? submitted ?? programName ?? (module && byKey.has("default") ? "default" : undefined);
  const keyed = byKey.get(typeof key === "string" ? key : header.name);
  if (typeof key === "string") return keyed ? [keyed] : [];
  // A run that was submitted has its program's key as its name until it begins.
  if (isQueued && keyed) return [keyed];
  if (isQueued && header.whenBusy === undefined) return [];

  const all = [...new Set(byKey.values())];
  const named = all.filter(({ name }) => name === header.name);
  if (named.length === 0) return isQueued ? [] : all;
  if (named.length === 1) return named;
  const why = `${named.length} programs are named "${header.name}", and the run does not say which began it.`;
  throw new ConfigError("ambiguous_program", `${why} Give each its own name, or check with only one of them.`);
}
