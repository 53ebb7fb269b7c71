/** The last event of a stream, with the waits of a paused run as interrupts. */
import type { Interrupt } from "@ag-ui/core";
import type { EndUpdate, OpenWait, ShownCall } from "../../views/internal.ts";
import type { RunInput } from "./run-input.ts";
import type { WireEvent } from "./wire.ts";

/** A model's own ids may repeat from run to run, and AG-UI's must be unique in the thread. */
export function callIdOf(runId: string, call: ShownCall): string {
  return `${runId}/${call.key}`;
}

/** Ends the id under which a call of the client's own tool asks for approval. */
export const APPROVAL_SUFFIX = "/approval";

type RunsOnClient = (toolName: string) => boolean;

export function endingOf(end: EndUpdate, { threadId, runId }: RunInput, runsOnClient: RunsOnClient): WireEvent {
  const { status, reason, problem, answer } = end;
  const { inputTokens, outputTokens, totalTokens, cachedTokens } = end.usage;
  const common = {
    usage: [{ inputTokens, outputTokens, totalTokens, cachedInputTokens: cachedTokens }],
    metadata: { agentlite: { runId: end.runId, status } },
  };
  const finished = { type: "RUN_FINISHED", threadId, runId, ...common } as const;
  if (reason === "cancelled") return { ...finished, outcome: { type: "cancelled" } };
  if (problem !== undefined) return { type: "RUN_ERROR", message: problem, code: reason ?? "run_failed", ...common };
  // A call of the client's own tool is no interrupt. It is a call without a result, which the next request brings.
  const interrupts = end.waits
    .filter(({ clientCall }) => !clientCall)
    .map((each) => interruptOf(end.runId, each, runsOnClient));
  const waitsOnlyForClient = end.waits.length > 0 && interrupts.length === 0;
  if (status !== "paused" || waitsOnlyForClient)
    return { ...finished, outcome: { type: "success" }, result: answer ?? undefined };
  return { ...finished, outcome: { type: "interrupt", interrupts } };
}

function interruptOf(runId: string, { token: id, wait, call }: OpenWait, runsOnClient: RunsOnClient): Interrupt {
  const expiresAt = wait.deadline === undefined ? undefined : new Date(wait.deadline).toISOString();
  if (wait.kind === "question") {
    const responseSchema = { type: "string", enum: wait.options };
    return { id, reason: "input_required", message: wait.question, responseSchema, expiresAt };
  }
  // Nobody answers a timer or a signal, so neither expires.
  if (!call) return { id, reason: `agentlite:${wait.kind}`, metadata: { name: wait.name, until: expiresAt } };
  const isRerun = wait.kind === "rerun";
  const edits = isRerun ? {} : { editedArgs: { type: "object" } };
  const properties = { approved: { type: "boolean" }, reason: { type: "string" }, ...edits };
  return {
    id,
    reason: "tool_call",
    message: isRerun ? `${call.name} was interrupted and may have taken effect. Run it again?` : `Run ${call.name}?`,
    toolCallId: callIdOf(runId, call) + (runsOnClient(call.name) ? APPROVAL_SUFFIX : ""),
    responseSchema: { type: "object", properties, required: ["approved"], additionalProperties: false },
    expiresAt,
  };
}
