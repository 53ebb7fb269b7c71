/** How a stored run stands, for those who have not driven it. */
import type { Json } from "../util/json.ts";
import type { Outcome, Wait } from "../core/outcome.ts";
import type { RunRow } from "../journal/backend.ts";
import { NO_USAGE } from "../journal/budget.ts";
import type { Past } from "../journal/past.ts";
import { reviveError } from "../journal/stored-error.ts";

/** Gives nothing while the run is queued or running. An answer is as it is stored. */
export function storedOutcome(
  { id: runId, status }: RunRow,
  { ending, usage, header }: Past,
): Outcome<Json> | undefined {
  const common = { runId, usage: usage.get("") ?? NO_USAGE };
  const detail = header.joined?.refused;
  if (detail !== undefined) return { status: "stopped", reason: "input_refused", detail, ...common };
  if (!ending || status === "running" || status === "queued") return undefined;
  switch (ending.status) {
    case "done":
      return { status: "done", answer: ending.answer ?? null, ...common };
    case "paused": {
      const { waits, reply, error } = ending;
      return {
        status: "paused",
        waits,
        ...(reply !== undefined && { reply }),
        ...(error && { error: reviveError(error) }),
        ...common,
      };
    }
    case "stopped":
      return {
        status: "stopped",
        reason: ending.reason,
        ...(ending.detail !== undefined && { detail: ending.detail }),
        ...common,
      };
    case "failed":
      return { status: "failed", error: reviveError(ending.error), ...common };
  }
}

/** A pause lists its waits. One branch of a run that works may also have begun to wait since. */
export function openWaitsOf({ status }: RunRow, { settled, waits, answers }: Past): Wait[] {
  const listed = settled?.status === "paused" ? settled.waits : [];
  const isStillListed = ({ id }: Wait): boolean => waits.has(id) || status === "paused";
  const since = status === "running" ? [...waits.values()].filter(({ seq }) => seq > (settled?.seq ?? 0)) : [];
  return [...listed.filter(isStillListed), ...since.map(({ wait }) => wait)].filter(({ id }) => !answers.has(id));
}
