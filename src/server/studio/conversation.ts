/** One chat as the studio shows it. It is read whole each time, so a reader who was away misses nothing. */
import { extractText, type Json, type RunDetails, type SourcePart } from "../../index.ts";
import { buildReport } from "../../ui/report/internal.ts";
import type { ShownCall, Update } from "../../views/internal.ts";
import type { Chat } from "../chat.ts";
import { endOf, type Exchange } from "../exchanges.ts";
import type { Service } from "../service.ts";
import { answerOf, type AnswerPage } from "./answers.ts";

const WITHOUT_ENDING: Partial<Record<RunDetails["status"], ShownExchange["status"]>> = {
  queued: "queued",
  crashed: "crashed",
  paused: "due",
};

export interface CallPart extends ShownCall {
  readonly type: "call";
  readonly status: "running" | "paused" | "done" | "failed" | "denied" | "interrupted";
  readonly output?: Json;
}

export type ReplyPart =
  | { readonly type: "text"; readonly text: string }
  | { readonly type: "answered"; readonly question: string; readonly answer?: string }
  | SourcePart
  | CallPart;

export interface ShownExchange {
  readonly id: string;
  readonly runId: string;
  /** A late reply has none. */
  readonly message?: string;
  readonly parts: readonly ReplyPart[];
  /** That of its run, unless the run has gone on to a later message. One that is `due` can go on, and no process has it. */
  readonly status: RunDetails["status"] | "steered" | "due";
  /** The approvals that were given or denied in it. */
  readonly answers: readonly AnswerPage[];
  /** Why there is no answer. */
  readonly problem?: string;
  readonly waits: ReturnType<typeof buildReport>["waits"];
  /** What the model is writing. `attempt` changes when it begins anew, and the text is empty while it is checked. */
  readonly draft?: { readonly attempt: number; readonly text: string };
}

export interface ChatPage {
  readonly exchanges: readonly ShownExchange[];
  /** A reply is being written, or a message is queued. */
  readonly canStop: boolean;
}

export async function readConversation(service: Service, chat: Chat): Promise<ChatPage> {
  const all = await chat.read();
  const exchanges: ShownExchange[] = [];
  const updatesOf = new Map<string, Update[]>();
  for (const { runId, reply } of all) updatesOf.set(runId, [...(updatesOf.get(runId) ?? []), ...reply]);
  for (const exchange of all) {
    const { id, runId, message, reply } = exchange;
    const ending = endOf(exchange);
    const isOver = ending?.status === "done" || ending?.status === "steered";
    const run = isOver ? undefined : await service.store.getRun(runId);
    // A run that has ended since it was read is still shown as working, because its last words are missing.
    const status = ending?.status ?? WITHOUT_ENDING[run?.status ?? "running"] ?? "running";
    exchanges.push({
      id,
      runId,
      message: message && extractText(message),
      parts: partsOf(reply, updatesOf.get(runId) ?? []),
      status,
      answers: await answersIn(service, exchange),
      // An admin is told the real error, which the run's owner is not.
      problem: (status === "failed" ? run?.error : undefined) ?? ending?.problem,
      waits: run && status === "paused" ? await waitsOf(service, run) : [],
      draft: status === "running" ? draftOf(service, exchange) : undefined,
    });
  }
  return { exchanges, canStop: all.some((exchange) => !endOf(exchange)) };
}

async function answersIn({ inside, store }: Service, { runId, reply }: Exchange): Promise<AnswerPage[]> {
  const ids = reply.flatMap((update) => (update.type === "wait_end" && update.call ? update.wait.id : []));
  const [read, run] = ids.length > 0 ? [await inside.run(runId), await store.getRun(runId)] : [];
  return ids.flatMap((id) => (read && run ? (answerOf(read.fold, id, run) ?? []) : []));
}

async function waitsOf({ store }: Service, run: RunDetails): Promise<ShownExchange["waits"]> {
  return buildReport({ run, records: (await store.getRecords(run.id)) ?? [], history: undefined }).waits;
}

/** There is none once the turn's text is stored, so that the text is never shown twice. */
function draftOf({ feed }: Service, { runId, reply }: Exchange): ShownExchange["draft"] {
  const beginsAttempt = ({ type }: Update): boolean => type === "turn" || type === "retract";
  const last = reply.findLast(({ type }) => type !== "progress");
  if (!last || !beginsAttempt(last)) return undefined;
  return { attempt: reply.filter(beginsAttempt).length, text: feed.draft(runId)?.text ?? "" };
}

/** A call may end in the reply to a later message, so its state comes from all the updates of its run. */
function partsOf(reply: readonly Update[], ofRun: readonly Update[]): ReplyPart[] {
  const parts: ReplyPart[] = [];
  let turnStart = 0;
  for (const update of reply) {
    if (update.type === "turn") turnStart = parts.length;
    if (update.type === "retract") parts.length = turnStart;
    if (update.type === "text") parts.push({ type: "text", text: update.text });
    if (update.type === "source") parts.push({ type: "source", id: update.id, title: update.title, url: update.url });
    if (update.type === "call") parts.push(callPart(update.call, ofRun));
    if (update.type === "wait_end" && update.wait.kind === "question") {
      const answer = typeof update.decision === "string" ? update.decision : undefined;
      parts.push({ type: "answered", question: update.wait.question, answer });
    }
  }
  return parts;
}

function callPart(call: ShownCall, ofRun: readonly Update[]): CallPart {
  const result = ofRun.filter((update) => update.type === "result").findLast((each) => each.call.key === call.key);
  const ending = ofRun.find((update) => update.type === "end" && update.status !== "steered");
  if (!result) return { type: "call", ...call, status: ending ? "paused" : "running" };
  // The results that a run's ending gives to its open calls have that ending's place.
  const wasCutOff = result.seq === ending?.seq;
  const status = ({ ok: "done", error: wasCutOff ? "interrupted" : "failed", denied: "denied" } as const)[
    result.status
  ];
  return { type: "call", ...result.call, status, output: result.output };
}
