/** How a run has settled, as a tool's result. All but a finished answer is an error, so no model takes it for one. */
import type { CallToolResult } from "@modelcontextprotocol/server";
import type { Wait } from "../../index.ts";
import type { EndUpdate } from "../../views/internal.ts";

interface Notes {
  /** What the agent has said in its last turn. */
  readonly text: string;
  /** Why answers were not taken. */
  readonly refusals: readonly string[];
}

export function resultOf(end: EndUpdate, { text, refusals }: Notes): CallToolResult {
  const { runId, status, answer = null } = end;
  if (status === "done") {
    const shown = typeof answer === "string" ? answer : JSON.stringify(answer);
    return { content: [{ type: "text", text: shown }], structuredContent: { runId, status, answer } };
  }
  const lines = [headline(end), end.problem, ...refusals, text && `So far the agent has said: ${text}`];
  const message = lines.filter(Boolean).join("\n");
  const waits = end.waits.map(({ wait }) => wait);
  return {
    isError: true,
    content: [{ type: "text", text: message }],
    structuredContent: { runId, status, message, waits },
  };
}

/** For a call that was refused, or that has lost sight of its run. */
export function errorResult(message: string, runId: string | undefined): CallToolResult {
  const text = runId === undefined ? message : `${message}\nRun ${runId} is stored, and may still be going on.`;
  return { isError: true, content: [{ type: "text", text }] };
}

function headline({ runId, status, waits }: EndUpdate): string {
  if (status === "steered") return `Run ${runId} has taken a later message of this chat, and its answer goes there.`;
  if (status !== "paused") return `Run ${runId} has ${status} without an answer.`;
  return [
    `Run ${runId} is paused, and has no answer yet. Calling again with the same task would do it twice. It waits for:`,
    ...waits.map(({ wait }) => `- ${describe(wait)} (${wait.id})`),
  ].join("\n");
}

function describe(wait: Wait): string {
  switch (wait.kind) {
    case "approval":
      return `approval of ${wait.name} with ${JSON.stringify(wait.arguments)}`;
    case "rerun":
      return `approval to run ${wait.name} again after a crash`;
    case "question":
      return `an answer to ${JSON.stringify(wait.question)}`;
    case "client":
      return `the user's application to run ${wait.name}`;
    case "timer":
      return `the timer "${wait.name}"`;
    case "signal":
      return `a signal on "${wait.name}"`;
  }
}
