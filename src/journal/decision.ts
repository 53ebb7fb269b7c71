import { ConfigError } from "../core/errors.ts";
import { checkName } from "../core/options.ts";
import { isRecord, type JsonObject, sameJson, whyNotJson } from "../util/json.ts";
import { type Decision, needsPerson, type Wait } from "../core/outcome.ts";
import { redactAnswer, redactJson, type Redactor, redactorsFor, redactText } from "../core/redaction.ts";
import { record } from "../util/wire-values.ts";
import { type Clock, testTime } from "./clock.ts";
import { deliver, type Hold } from "./journal.ts";
import { isOwnApproval } from "./keys.ts";
import type { Past } from "./past.ts";

/** Refuses a decision that does not answer the wait, so that "no" can never be taken for a yes. */
export function checkDecision(wait: Wait, decision: unknown): Decision {
  const refuse = (expected: string): ConfigError =>
    new ConfigError("invalid_decision", `${wait.id} takes ${expected}, but got ${JSON.stringify(decision)}.`);
  if (!needsPerson(wait)) {
    const next = wait.kind === "timer" ? "Resume the run when it is due." : "Send it a value with store.send.";
    throw new ConfigError("invalid_decision", `${wait.id} is a ${wait.kind}, which takes no decision. ${next}`);
  }
  if (wait.kind === "question") {
    if (typeof decision !== "string") throw refuse("an answer in text");
    if (wait.options && !wait.options.includes(decision)) throw refuse(`one of ${wait.options.join(", ")}`);
    return decision;
  }
  if (wait.kind === "client" && typeof decision === "string") return decision;
  if (wait.kind === "client" && (decision === true || record(decision).approved === true))
    throw refuse("the tool's result as JSON text, or { approved: false, reason } if it has failed");
  if (typeof decision === "boolean") return { approved: decision };
  if (!isRecord(decision) || typeof decision.approved !== "boolean")
    throw refuse("true, false or { approved, reason }");
  const { approved, reason, arguments: edited } = decision;
  const verdict = typeof reason === "string" ? { approved, reason } : { approved };
  if (!approved || edited === undefined) return verdict;
  if (wait.kind !== "approval") throw refuse("no arguments, as it repeats a step");
  if (isOwnApproval(wait)) throw refuse("a yes or a no without arguments, as its code goes on with what it has shown");
  if (!isRecord(edited) || whyNotJson(edited)) throw refuse("arguments that are a JSON object");
  // `whyNotJson` has passed it.
  return { ...verdict, arguments: edited as JsonObject };
}

/** Who has given a decision, if it says so itself. */
export function giverOf(decision: unknown): string | undefined {
  const by = isRecord(decision) ? decision.by : undefined;
  if (by === undefined) return undefined;
  checkName("by", by);
  // It has been checked.
  return by as string;
}

/** A tool never gets other arguments than a person gave it, so an edit with private text is refused. */
export function redactDecision(redactors: readonly Redactor[], decision: Decision): Decision {
  const edited = typeof decision === "object" ? decision.arguments : undefined;
  if (sameJson(redactJson(redactors, edited), edited)) {
    if (typeof decision === "string") return redactAnswer(redactors, decision);
    if (typeof decision === "boolean" || decision.reason === undefined) return decision;
    return { ...decision, reason: redactText(redactors, decision.reason) };
  }
  throw new ConfigError("invalid_decision", "The arguments hold text that this agent redacts. Take it out of them.");
}

export function isApproval(decision: Decision | undefined): boolean {
  return typeof decision === "object" && decision.approved;
}

export function isExpired({ deadline = Infinity }: Wait, clock: Clock): boolean {
  return clock.now() >= deadline;
}

export interface GivenAnswer {
  readonly waitId: string;
  readonly decision: Decision;
  readonly by?: string;
}

/** Delivers a decision without driving the run. Returns whether it is the one that stands. */
export async function decide(
  hold: Hold & { readonly clock: Clock },
  { waits, redacts, header }: Past,
  { waitId, decision, by = giverOf(decision) }: GivenAnswer,
  ownRedactors: readonly Redactor[] = [],
): Promise<boolean> {
  const wait = waits.get(waitId)?.wait;
  if (!wait) {
    const known = waits.size ? `It has asked: ${[...waits.keys()].join(", ")}.` : "It has asked nothing.";
    throw new ConfigError("wait_not_found", `Run ${hold.runId} has no wait "${waitId}". ${known}`);
  }
  const checked = redactDecision([...redactorsFor(redacts), ...ownRedactors], checkDecision(wait, decision));
  const answer = isExpired(wait, hold.clock) ? {} : { decision: checked, by };
  const standing = await deliver(
    hold,
    { key: waitId, ...answer, sentAt: testTime(hold.clock) },
    { openedAt: header.at },
  );
  const verdict = (each: Decision | undefined): unknown =>
    typeof each === "object" ? [each.approved, each.arguments ?? null] : each;
  return sameJson(verdict(standing.decision), verdict(checked));
}
