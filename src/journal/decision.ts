import { ConfigError } from "../core/errors.ts";
import { isRecord } from "../core/json.ts";
import type { Decision, Wait } from "../core/outcome.ts";

/** Refuses a decision that does not answer the wait, so that "no" can never be taken for a yes. */
export function checkDecision(wait: Wait, decision: unknown): Decision {
  const refuse = (expected: string): ConfigError =>
    new ConfigError("invalid_decision", `${wait.id} takes ${expected}, but got ${JSON.stringify(decision)}.`);
  if (wait.kind === "question") {
    if (typeof decision !== "string") throw refuse("an answer in text");
    if (wait.options && !wait.options.includes(decision)) throw refuse(`one of ${wait.options.join(", ")}`);
    return decision;
  }
  if (typeof decision === "boolean") return { approved: decision };
  if (!isRecord(decision) || typeof decision.approved !== "boolean")
    throw refuse("true, false or { approved, reason }");
  const { approved, reason } = decision;
  return typeof reason === "string" ? { approved, reason } : { approved };
}

export function isApproval(decision: Decision | undefined): boolean {
  return typeof decision === "object" && decision.approved;
}

export function isExpired({ deadline = Infinity }: Wait): boolean {
  return Date.now() >= deadline;
}
