import {
  ConfigError,
  type Decision,
  extractText,
  type Json,
  type JsonObject,
  type Message,
  type MessageInput,
  type RunRecord,
  type Store,
  StoreError,
} from "../index.ts";
import { mapStrings } from "../core/internal.ts";
import { isRecord, list, record } from "../util/index.ts";
import { scrubber } from "../testing/internal.ts";
import { type FoldedWait, RunFold } from "../views/internal.ts";
import { type Case, checkCases } from "./case.ts";
import { reportedTrials } from "./stored-reports.ts";

type RunStart = Extract<RunRecord, { type: "run_start" }>;

/**
 * Makes a case that asks what a stored run was asked, with secrets taken out. What the run answered is in `metadata`,
 * and `expected` is left for you to write.
 *
 * @example
 * const testCase = { ...(await caseOfRun(store, runId)), expected: "Refunds take five days." };
 */
export async function caseOfRun(store: Store, runId: string): Promise<Case> {
  const records = (await store.getRecords(runId)) ?? [];
  const fold = RunFold.of(runId, records);
  const { start } = fold;
  if (!start) {
    throw new StoreError("run_not_found", `The store has no run "${runId}". List its runs to see their ids.`);
  }
  if (start.joined) {
    const { hostId } = start.joined;
    throw new ConfigError(
      "invalid_case",
      `Run ${runId} is a message that joined run ${hostId}. Make the case of that run.`,
    );
  }
  const asked = await askedInTrial(store, start);
  const { input, history } = await beginningOf(store, start);
  const turns = laterMessagesOf(fold);
  const waits = [...fold.waits.values()].filter(({ isOpen }) => !isOpen);
  const approve = approvalsOf(waits);
  const answers = waits.flatMap(({ decision }) => (typeof decision === "string" && decision.trim() ? [decision] : []));
  const rated = records.findLast((each) => each.type === "feedback");
  const feedback = rated && { rating: rated.rating, comment: rated.comment };
  const fields = {
    input,
    ...(history.length > 0 && { history: history.map(shortMessage) }),
    ...(turns.length > 0 && { turns }),
    ...asked,
    ...(approve && { approve }),
    ...(answers.length > 0 && { answers }),
    metadata: { program: start.name, ...endingOf(fold), decisions: decisionsBeyond(approve, waits), feedback },
  };
  const made = { id: runId, ...mapStrings(fields, scrubber(start.cwd).hide) };
  checkCases([made], () => `The case of run ${runId}`);
  return made;
}

/** A trial is a graph around the agent's runs, whose first state holds its case's input. */
async function askedInTrial(store: Store, { runId, name, input }: RunStart): Promise<Partial<Case> | undefined> {
  const run = name === "trial" ? await store.getRun(runId) : undefined;
  const ours = record(run?.metadata?.agentlite);
  if (!run || ours.eval === undefined) return undefined;
  const { report, trial } = (await reportedTrials(store, run.session)).get(runId) ?? {};
  const expected = report?.cases.find(({ id }) => id === trial?.caseId)?.expected;
  // `play` has written these fields of its case.
  return { input: record(input).input as Json, ...record(ours.asked), ...(expected !== undefined && { expected }) };
}

async function beginningOf(
  store: Store,
  { runId, input, hasHistory }: RunStart,
): Promise<{ input: Json; history: Message[] }> {
  const history = hasHistory ? await store.getStartingHistory(runId) : [];
  if (!history) {
    throw new StoreError(
      "run_not_found",
      `The conversation before run ${runId} has been pruned. Make the case of a later run.`,
    );
  }
  if (input !== null) return { input: shortContent(input), history };
  // A run without a prompt has answered the last message of its history.
  const last = history.at(-1);
  if (last?.role !== "user") {
    throw new ConfigError("invalid_case", `Run ${runId} went on without a prompt. Make the case of the run before it.`);
  }
  // Parts are plain JSON.
  return { input: shortContent(last.content as unknown as Json), history: history.slice(0, -1) };
}

/** Content that is only text becomes a string, which is easier to read and to edit. */
function shortContent<Content>(content: Content): Content | string {
  const [part, ...more] = list(content);
  const isOnlyText = isRecord(part) && more.length === 0 && part.type === "text" && part.providerData === undefined;
  return isOnlyText && typeof part.text === "string" ? part.text : content;
}

function shortMessage(message: Message): MessageInput {
  const content = shortContent(message.content);
  return message.role === "assistant"
    ? { role: "assistant", content, toolCalls: message.toolCalls }
    : { ...message, content };
}

/** The text of the user's messages that reached the run while it worked. */
function laterMessagesOf({ news }: RunFold): string[] {
  const said = [...news.values()].flat().filter(({ message, isNote }) => message.role === "user" && !isNote);
  return said.map(({ message }) => extractText(message)).filter((text) => text.trim());
}

function isApproved(decision: Decision | undefined): boolean {
  return typeof decision === "object" ? decision.approved : decision === true;
}

/** A case has one answer for each tool. It is yes only if every call was approved, so no trial does what was denied. */
function approvalsOf(waits: readonly FoldedWait[]): Record<string, boolean> | undefined {
  const byTool = new Map<string, boolean>();
  for (const { wait, decision } of waits) {
    if (wait.kind === "approval") byTool.set(wait.name, isApproved(decision) && (byTool.get(wait.name) ?? true));
  }
  return byTool.size > 0 ? Object.fromEntries(byTool) : undefined;
}

/** All of the approvals, if they say more than `approve` can: a reason, edited arguments, or both yes and no. */
function decisionsBeyond(approve: Record<string, boolean> | undefined, waits: readonly FoldedWait[]): Json | undefined {
  const decisions = waits.flatMap(({ wait, decision }) => {
    if (wait.kind !== "approval") return [];
    const { reason, arguments: edited } = typeof decision === "object" ? decision : {};
    return [{ tool: wait.name, approved: isApproved(decision), reason, arguments: edited }];
  });
  const saysMore = decisions.some((each) => each.reason || each.arguments || each.approved !== approve?.[each.tool]);
  return saysMore ? decisions : undefined;
}

function endingOf({ ending }: RunFold): JsonObject {
  if (!ending) return { status: "unfinished" };
  return {
    status: ending.status,
    answer: ending.answer ?? ending.cutText,
    reason: ending.reason,
    error: ending.error?.message,
  };
}
