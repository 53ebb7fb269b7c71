import { randomId } from "../util/text.ts";

/** These ids sort by time. */
export function newRunId(): string {
  return `run_${Date.now().toString(36)}${randomId()}`;
}

/** A fork is known by its id, wherever that is shown. */
export function newForkId(): string {
  return newRunId().replace("run_", "fork_");
}

export function isForkId(id: string): boolean {
  return /^fork_[\da-z]{17,}$/.test(id);
}
