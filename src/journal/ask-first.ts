/** In a fork that asks first, nothing acts until a person has approved it in that fork. */
import type { OnCrash } from "../core/context.ts";
import { AgentLiteError, ConfigError } from "../core/errors.ts";
import { isApproval } from "./decision.ts";
import type { EntryBody } from "./entry.ts";
import { stepOfWait } from "./keys.ts";
import type { Scope } from "./scope.ts";
import { wait } from "./wait.ts";

/** Returns once a node or a `context.step` may go ahead, and throws if a person has denied it. */
export async function askBeforeStep(
  scope: Scope,
  spec: { key: string; kind?: string; name?: string; onCrash: OnCrash | undefined },
): Promise<void> {
  const { key, name = key } = spec;
  const waitKey = `${key}:approval`;
  if (!scope.has(waitKey) && !mustAsk(scope, spec)) return;
  const decision = await wait(scope, { key: waitKey, request: { kind: "approval", name, arguments: null } });
  const { reason, arguments: edited } = typeof decision === "object" ? decision : {};
  // A node's name says too little of what its steps do, so they ask for themselves.
  if (isApproval(decision) && !edited) return spec.kind === "node" ? undefined : noteApproved(scope, key);
  const why = edited ? "it was approved with arguments, and a step takes none" : "a person denied it";
  const next = "Fork the run again to be asked anew.";
  const message = `Step "${scope.keyOf(key)}" did not run, as ${why}${reason ? ` (${reason})` : ""}. ${next}`;
  throw new AgentLiteError("step_denied", message);
}

/** The steps that this call or step takes itself are covered by its approval. */
export function noteApproved(scope: Scope, name: string): void {
  const { journal } = scope.env.run;
  if (journal) (journal.approvedSteps ??= new Set()).add(scope.keyOf(name));
}

function mustAsk(scope: Scope, { key, onCrash }: { key: string; onCrash: OnCrash | undefined }): boolean {
  const { journal } = scope.env.run;
  if (!journal?.past.header.asksFirst || journal.approvedSteps?.has(scope.path)) return false;
  const past = journal.past.steps.get(scope.keyOf(key));
  if (!past || past.end?.type === "suspended") return true;
  const hasEnded = past.end?.type === "finished" || past.end?.type === "failed";
  // Any other uncertain step is reported, or asks whether to run again.
  return !hasEnded && onCrash === "rerun";
}

/** A yes that was given to the original does not let the fork act, so the fork asks again. */
export function withoutUnusedApprovals(entries: readonly EntryBody[]): EntryBody[] {
  const approvals = new Set<string>();
  const begun = new Set<string>();
  const ended = new Set<string>();
  for (const entry of entries) {
    if (entry.type === "waiting" && (entry.wait.kind === "approval" || entry.wait.kind === "rerun"))
      approvals.add(entry.key);
    if (entry.type === "started") begun.add(entry.key);
    if (entry.type === "finished" || entry.type === "failed") ended.add(entry.key);
    // A step that failed may have been tried again.
    else if (entry.type === "started") ended.delete(entry.key);
  }
  return entries.filter((entry) => {
    if (entry.type !== "answered" || !approvals.has(entry.key) || !isApproval(entry.decision)) return true;
    const stepKey = stepOfWait(entry.key);
    if (ended.has(stepKey)) return true;
    const isEdited = typeof entry.decision === "object" && entry.decision.arguments !== undefined;
    if (!isEdited || !begun.has(stepKey)) return false;
    const why = `Call "${stepKey}" was under way with arguments that a person had edited, so a fork cannot ask about it again.`;
    throw new ConfigError("invalid_option", `${why} Fork at "${stepKey}" or before it.`);
  });
}
