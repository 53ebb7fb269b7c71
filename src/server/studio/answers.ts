/** What has become of a wait that is over: who answered, what they changed, and how the call then went. */
import { extractText, type Json } from "../../index.ts";
import type { RunFold } from "../../views/internal.ts";
import type { App } from "../app.ts";
import { HttpError } from "../http-error.ts";
import { runIdOf } from "../run-filter.ts";
import type { Service } from "../service.ts";

export interface AnswerPage {
  readonly waitId: string;
  readonly name: string;
  readonly verdict: "approved" | "denied" | "answered" | "over" | "open";
  readonly by?: string;
  /** A question's answer, or the reason of a denial. */
  readonly text?: string;
  readonly edit?: { readonly asked: Json; readonly given: Json };
  /** For a call that was approved. One that is `untaken` waits for a process to take its run up. */
  readonly call?: { readonly status: "untaken" | "running" | "done" | "failed"; readonly error?: string };
}

export function addAnswers(app: App, service: Service): void {
  app.get("/studio/api/runs/:id/answer", async (context) => {
    const run = await service.find(context.var.caller, runIdOf(context));
    const { fold } = (await service.inside.run(run.id)) ?? {};
    const page = fold && answerOf(fold, context.req.query("wait") ?? "", run);
    if (page) return Response.json(page);
    throw new HttpError(404, "wait_not_found", "The run has no such wait.");
  });
}

export function answerOf(
  fold: RunFold,
  waitId: string,
  run: { status: string; error?: string },
): AnswerPage | undefined {
  const folded = fold.waits.get(waitId);
  if (!folded) return undefined;
  const { wait, decision, by, call, isOpen } = folded;
  const known = { waitId, by, name: wait.kind === "question" ? wait.question : wait.name };
  const hasEnded = ["done", "failed", "stopped"].includes(run.status);
  if (decision === undefined) return { ...known, verdict: isOpen && !hasEnded ? "open" : "over" };
  if (typeof decision === "string") return { ...known, verdict: "answered", text: decision };
  const { approved, reason, arguments: given } = typeof decision === "object" ? decision : { approved: decision };
  if (!approved) return { ...known, verdict: "denied", text: reason };
  const edit = given && wait.kind === "approval" ? { asked: wait.arguments, given } : undefined;
  const approval = { ...known, verdict: "approved", edit } as const;
  if (call?.result?.isError) return { ...approval, call: { status: "failed", error: extractText(call.result) } };
  if (call?.result || run.status === "done") return { ...approval, call: { status: "done" } };
  if (hasEnded) return { ...approval, call: { status: "failed", error: run.error ?? "The run was stopped." } };
  // A run that has paused again since has got past this approval.
  const hasGoneOn = fold.ending?.waits?.every(({ id }) => id !== waitId) === true;
  if (hasGoneOn && call?.status === "finished") return { ...approval, call: { status: "done" } };
  return { ...approval, call: { status: run.status === "running" || hasGoneOn ? "running" : "untaken" } };
}
