import { randomId } from "../util/text.ts";

/** These ids sort by time. */
export function newRunId(): string {
  return `run_${Date.now().toString(36)}${randomId()}`;
}
