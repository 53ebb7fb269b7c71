/** Writes a run's updates as a chat completion, whole or in chunks. */
import type { RunUsage } from "../../index.ts";
import type { EndUpdate } from "../../views/internal.ts";
import { DONE, type Events, events } from "../event-stream.ts";
import type { Updates } from "../feed.ts";
import { HttpError } from "../http-error.ts";
import { answerText, ReplyText } from "./reply-text.ts";

/** What every chunk repeats. The id is the run's. */
export interface Heading {
  readonly id: string;
  readonly model: string;
  readonly created: number;
}

export async function wholeCompletion(heading: Heading, updates: Updates): Promise<object> {
  const text = new ReplyText();
  for await (const batch of updates) {
    for (const update of batch) text.add(update);
    const end = batch.at(-1);
    if (end?.type !== "end") continue;
    const content = end.status === "done" ? answerText(end.answer) : text.lastTurn;
    const message = { role: "assistant", content, refusal: null, annotations: text.annotations(content.length) };
    const choices = [{ index: 0, message, logprobs: null, finish_reason: finishReasonOf(end) }];
    return { ...heading, object: "chat.completion", choices, usage: usageOf(end.usage) };
  }
  throw new HttpError(408, "request_closed", `The request was closed. The run goes on: see GET /runs/${heading.id}.`);
}

/** It throws, with no `finish_reason` sent, if the run has no answer. */
export async function* completionChunks(
  heading: Heading,
  updates: Updates,
  { includesUsage }: { includesUsage: boolean },
): AsyncGenerator<Events> {
  const common = { ...heading, object: "chat.completion.chunk", ...(includesUsage && { usage: null }) };
  const chunk = (delta: object, finishReason: string | null = null): object => ({
    ...common,
    choices: [{ index: 0, delta, logprobs: null, finish_reason: finishReason }],
  });
  const text = new ReplyText();
  yield events([chunk({ role: "assistant", content: "" })]);
  for await (const batch of updates) {
    for (const update of batch) text.add(update);
    const end = batch.find((update) => update.type === "end");
    const finishReason = end && finishReasonOf(end);
    const content = text.take({ isLast: end !== undefined });
    yield events(content === "" ? [] : [chunk({ content })]);
    if (!end) continue;
    const usage = includesUsage ? [{ ...common, choices: [], usage: usageOf(end.usage) }] : [];
    yield events([chunk({ annotations: text.annotations(text.lastTurn.length) }, finishReason), ...usage, DONE]);
  }
}

/** A second run would call the agent's tools again, and 400 is the one status that no client and no wrapper retries. */
function finishReasonOf({ runId, status, reason, problem }: EndUpdate): string {
  if (status === "done") return "stop";
  if (reason === "length" || reason === "content_filter") return reason;
  if (status === "paused") {
    const next = `GET /runs/${runId} shows what it waits for, and its answer once it has one.`;
    throw new HttpError(400, "run_paused", `The run has paused, and has no answer yet. ${next}`);
  }
  const message = `${problem ?? "The agent failed."} The run is ${runId}.`;
  throw new HttpError(400, reason ?? "run_failed", message);
}

function usageOf({ inputTokens, outputTokens, totalTokens, cachedTokens }: RunUsage): object {
  return {
    prompt_tokens: inputTokens,
    completion_tokens: outputTokens,
    total_tokens: totalTokens,
    prompt_tokens_details: { cached_tokens: cachedTokens },
  };
}
