/** The route of AG-UI, as its `HttpAgent` calls it. A thread is a chat. */
import type { Update } from "../../views/internal.ts";
import type { App } from "../app.ts";
import { Chat } from "../chat.ts";
import { type Events, events, eventStream } from "../event-stream.ts";
import { clientIdOf, startOf } from "../exchanges.ts";
import type { Feed, ReplyStart, Updates } from "../feed.ts";
import { badRequest, HttpError, ignoreRefusal } from "../http-error.ts";
import { readJson } from "../request.ts";
import type { Service } from "../service.ts";
import { endingOf } from "./ending.ts";
import { answersIn, giveAnswers } from "./resume.ts";
import { parseRunInput, type RunInput } from "./run-input.ts";
import { Thread } from "./thread.ts";
import type { WireEvent } from "./wire.ts";

/** What one stream tells. */
interface Reply {
  readonly updates: (signal: AbortSignal) => Updates;
  /** The thread as it was before the first update. */
  readonly thread: () => Promise<Thread>;
}

export function addAgUiRoutes(app: App, service: Service): void {
  app.post("/agents/:name/ag-ui", async ({ req, var: { caller } }) => {
    const input = parseRunInput(await readJson(req.raw, service.limits.maxBodyBytes));
    const chat = new Chat(service, { caller, name: req.param("name"), id: input.threadId });
    const reply = await act(chat, input, service);
    return eventStream({
      write: (signal) => writeReply(reply, input, signal),
      onError(error) {
        const { message, code } = service.explain(error);
        return events([{ type: "RUN_ERROR", message, code } satisfies WireEvent]);
      },
    });
  });
}

async function act(chat: Chat, { message, resume }: RunInput, service: Service): Promise<Reply> {
  const { feed } = service;
  const exchanges = await chat.read();
  const answers = answersIn(resume, exchanges);
  const place = exchanges.findLastIndex((each) => each.message && (!message || clientIdOf(each.id) === message.id));
  if (message && place === -1) {
    // The client goes on sending an answer that was refused, which must not block every later message.
    await giveAnswers(chat, answers).catch(ignoreRefusal);
    return replyTo(chat, await chat.send(message), feed);
  }
  if (resume.length === 0) {
    // The late replies that have come since that message are the client's to see too.
    const next = exchanges.findIndex((each, index) => index > place && each.message);
    const known = exchanges.at(next === -1 ? -1 : next - 1);
    if (!known) throw badRequest("This thread is empty. Send a message with the role `user`.");
    return replyTo(chat, startOf(known), feed);
  }

  const runId = answers[0]?.runId;
  if (runId === undefined || answers.length < resume.length) {
    throw new HttpError(
      409,
      "wait_not_found",
      "This thread has no such interrupt. Run it without `resume` to see its own.",
    );
  }
  await giveAnswers(chat, answers);
  // A question has no answer that means no, so a run whose question is abandoned cannot go on.
  const abandoned = answers.filter(
    ({ wait, isCancelled, isOpen }) => wait.kind === "question" && isCancelled && isOpen,
  );
  for (const each of abandoned) await service.cancel(each.runId);
  // The thread has all that happened up to the last reading. If the answers are not new, it is told from the first of them.
  const tokens = new Set(answers.map(({ token }) => token));
  const isAnswer = (update: Update): boolean => update.type === "wait_end" && tokens.has(update.token);
  const answeredAt = exchanges.flatMap(({ reply }) => reply).find(isAnswer)?.seq ?? Infinity;
  const thread = new Thread();
  let after = 0;
  for (const exchange of exchanges) {
    const isOwn = exchange.runId === runId;
    const reply = isOwn ? exchange.reply.filter(({ seq, type }) => seq < answeredAt && type !== "end") : exchange.reply;
    if (isOwn) after = reply.at(-1)?.seq ?? after;
    thread.load([{ ...exchange, reply }]);
  }
  thread.enter(runId);
  async function* updates(signal: AbortSignal): Updates {
    for await (const batch of feed.run(runId!, signal))
      yield batch.filter(({ seq, type }) => seq > after || type === "end");
  }
  return { updates, thread: async () => thread };
}

function replyTo(chat: Chat, start: ReplyStart, feed: Feed): Reply {
  return {
    updates: (signal) => feed.reply(start, signal),
    // A message that steers has its place in the thread only once its reply has begun.
    async thread() {
      const thread = new Thread();
      for (const exchange of await chat.read()) {
        const isOwn = exchange.id === start.id;
        thread.load([isOwn ? { ...exchange, reply: [] } : exchange]);
        if (isOwn) break;
      }
      return thread;
    },
  };
}

async function* writeReply(reply: Reply, input: RunInput, signal: AbortSignal): AsyncGenerator<Events> {
  yield events([{ type: "RUN_STARTED", threadId: input.threadId, runId: input.runId } satisfies WireEvent]);
  let thread: Thread | undefined;
  for await (const batch of reply.updates(signal)) {
    const written: WireEvent[] = [];
    for (const update of batch) {
      if (!thread) {
        thread = await reply.thread();
        written.push(...thread.begin(input.messageIds));
      }
      written.push(...thread.write(update));
      if (update.type === "end") written.push(endingOf(update, input));
    }
    yield events(written);
  }
}
