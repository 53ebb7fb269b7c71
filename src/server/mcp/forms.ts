/** Approvals and questions as elicitation forms, and their responses as decisions. */
import { type ElicitRequest, type ElicitRequestFormParams, inputResponse } from "@modelcontextprotocol/server";
import type { Decision, Wait } from "../../index.ts";
import { needsNotice } from "../../core/internal.ts";

type Schema = ElicitRequestFormParams["requestedSchema"];

const APPROVAL: Schema = {
  type: "object",
  properties: {
    approved: { type: "boolean", title: "Approve" },
    reason: { type: "string", title: "Reason", description: "The agent is told this if you do not approve." },
  },
  required: ["approved"],
};

export function formFor(wait: Wait): ElicitRequest {
  const form = (message: string, requestedSchema: Schema): ElicitRequest => ({
    method: "elicitation/create",
    params: { mode: "form", message, requestedSchema },
  });
  if (wait.kind === "question") {
    const answer = { type: "string" as const, title: "Answer", ...(wait.options && { enum: [...wait.options] }) };
    return form(wait.question, { type: "object", properties: { answer }, required: ["answer"] });
  }
  const call = `${wait.name} with ${JSON.stringify(wait.arguments)}`;
  if (wait.kind === "rerun")
    return form(`A crash interrupted ${call}, which may have taken effect. May it run again?`, APPROVAL);
  return form(`May the agent run ${call}?`, APPROVAL);
}

/** Gives nothing for a form that was dismissed or left empty, and for a question that was declined. */
export function decisionOf(wait: Wait, responses: Record<string, unknown>): Decision | undefined {
  const response = inputResponse(responses, wait.id);
  if (response.kind !== "elicit" || response.action === "cancel") return undefined;
  if (response.action === "decline") return wait.kind === "question" ? undefined : { approved: false };
  const { answer, approved, reason } = response.content ?? {};
  if (wait.kind === "question") return typeof answer === "string" ? answer : undefined;
  if (typeof approved !== "boolean") return undefined;
  return typeof reason === "string" && reason !== "" ? { approved, reason } : { approved };
}

/** A form is worth showing to a caller who may give one of these. */
export function sampleDecisions(wait: Wait): readonly Decision[] {
  if (wait.kind === "question") return wait.options ?? [""];
  return needsNotice(wait) ? [{ approved: true }] : [];
}
