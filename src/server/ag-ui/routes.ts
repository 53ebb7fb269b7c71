/** The route of AG-UI, as its `HttpAgent` calls it. A thread is a chat. */
import { parseContent } from "../../core/internal.ts";
import { type Agent, type Content, type ContentPart, extractText } from "../../index.ts";
import { sameJson } from "../../util/index.ts";
import type { Update } from "../../views/internal.ts";
import type { App } from "../app.ts";
import { readChatBody } from "../chat-body.ts";
import { Chat } from "../chat.ts";
import { type AllowedClientTools, NOT_IN_CHAT } from "../client-extras.ts";
import { type Events, events, eventStream } from "../event-stream.ts";
import { clientIdOf, type Exchange, startOf } from "../exchanges.ts";
import type { Feed, ReplyStart, Updates } from "../feed.ts";
import { badRequest, chatChanged, HttpError, ignoreRefusal } from "../http-error.ts";
import type { Service } from "../service.ts";
import { DeliveredThreads } from "./delivered.ts";
import { endingOf } from "./ending.ts";
import { answersIn, giveAnswers, resultsIn } from "./resume.ts";
import { parseRunInput, type RunInput } from "./run-input.ts";
import { Thread } from "./thread.ts";
import type { WireEvent } from "./wire.ts";

/** What one stream tells. */
interface Reply {
  readonly updates: (signal: AbortSignal) => Updates;
  /** The thread as it was before the first update. */
  readonly thread: () => Promise<Thread>;
}

const LATE_CONTEXT =
  "A run keeps the context and the tools of its message. The new ones count from the next message on.";
const NO_FORCED_TOOL =
  "This server starts no run for a request that forces one of the client's tools, such as suggestions.";

export function addAgUiRoutes(app: App, service: Service, clientTools?: AllowedClientTools): void {
  const delivered = new DeliveredThreads();
  app.post("/agents/:name/ag-ui", async ({ req, var: { caller } }) => {
    const input = parseRunInput(await readChatBody(req.raw, service.limits.maxBodyBytes), clientTools);
    const chat = new Chat(service, { caller, name: req.param("name"), id: input.threadId });
    const hadLastReply = delivered.take(chat.session, input);
    const exchanges = await chat.read();
    const warnings = [...input.warnings, ...whatIsNotUsed(input, exchanges)];
    const reply = input.forcesTool ? undefined : await act(chat, { ...input, hadLastReply, exchanges }, service);
    // A graph has no tools.
    const { tools } = service.program(req.param("name")) as Partial<Agent>;
    const runsOnClient = (name: string): boolean => tools?.get(name)?.runsOn === "client";
    const onDelivered = (): void => delivered.note(chat.session, input);
    return eventStream({
      write: (signal) => writeReply(reply, { ...input, warnings }, { signal, onDelivered, runsOnClient }),
      onError(error) {
        const { message, code } = service.explain(error);
        return events([{ type: "RUN_ERROR", message, code } satisfies WireEvent]);
      },
    });
  });
}

function whatIsNotUsed({ message, earlierIds, endsWithMessage }: RunInput, exchanges: readonly Exchange[]): string[] {
  const stored = new Map<unknown, Exchange>(exchanges.map((each) => [clientIdOf(each.id), each]));
  const contextOf = (content: Content = []): ContentPart[] =>
    parseContent(content).filter(({ type }) => type === "data");
  const known = endsWithMessage ? undefined : stored.get(message?.id)?.message;
  const hasNewContext = known !== undefined && !sameJson(contextOf(known.content), contextOf(message?.content));
  return [...(earlierIds.some((id) => !stored.has(id)) ? [NOT_IN_CHAT] : []), ...(hasNewContext ? [LATE_CONTEXT] : [])];
}

async function act(
  chat: Chat,
  input: RunInput & { hadLastReply: boolean; exchanges: readonly Exchange[] },
  service: Service,
): Promise<Reply> {
  const { message, resume, exchanges } = input;
  const { feed } = service;
  const answers = answersIn(resume, exchanges);
  const results = resultsIn(input.results, exchanges);
  if (results.length > 0) await chat.answer(new Map(results.map(({ token, decision }) => [token, decision])));
  const place = exchanges.findLastIndex((each) => each.message && (!message || clientIdOf(each.id) === message.id));
  if (message && place === -1) {
    // The client goes on sending an answer that was refused, which must not block every later message.
    await giveAnswers(chat, answers).catch(ignoreRefusal);
    return replyTo(chat, await chat.send(message), feed);
  }
  const stored = input.endsWithMessage ? exchanges[place]?.message?.content : undefined;
  if (message && stored && isEdit(chat, message.content, stored)) {
    if (!(await chat.isNewRequest(message))) throw chatChanged("That message has been changed since.");
    // The client must send an entry for each interrupt, and none of them may set off what the edit takes back.
    const replaced = new Set(exchanges.slice(place).map(({ runId }) => runId));
    const earlier = answers.filter(({ runId }) => !replaced.has(runId));
    await giveAnswers(chat, earlier).catch(ignoreRefusal);
    return replyTo(chat, await chat.replace(message, { isEdit: true }), feed);
  }
  if (resume.length === 0 && results.length === 0) {
    // A client that has had its reply, and has dropped it, wants another. One that was cut off sends just the same.
    const isLast = !exchanges.slice(place + 1).some((each) => each.message);
    if (message && stored && input.hadLastReply && isLast && (await chat.isNewRequest(message)))
      return replyTo(chat, await chat.replace(message, { isEdit: false }), feed);
    // The late replies that have come since that message are the client's to see too.
    const next = exchanges.findIndex((each, index) => index > place && each.message);
    const known = exchanges.at(next === -1 ? -1 : next - 1);
    if (!known) throw badRequest("This thread is empty. Send a message with the role `user`.");
    return replyTo(chat, startOf(known), feed);
  }

  const runId = (answers[0] ?? results[0])?.runId;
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
  const tokens = new Set([...answers, ...results].map(({ token }) => token));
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

/** Only the text counts, as a client need not send an attachment back as it was stored. */
function isEdit(chat: Chat, sent: Content, stored: Content): boolean {
  const textOf = (content: Content): string => extractText({ content }) || "-";
  return !chat.isSameMessage(textOf(sent), textOf(stored));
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

interface Writing {
  readonly signal: AbortSignal;
  readonly onDelivered: () => void;
  readonly runsOnClient: (toolName: string) => boolean;
}

async function* writeReply(
  reply: Reply | undefined,
  input: RunInput,
  { signal, onDelivered, runsOnClient }: Writing,
): AsyncGenerator<Events> {
  const { threadId, runId } = input;
  const warnings = (reply ? input.warnings : [NO_FORCED_TOOL]).map(
    (value): WireEvent => ({ type: "CUSTOM", name: "warning", value }),
  );
  yield events([{ type: "RUN_STARTED", threadId, runId } satisfies WireEvent, ...warnings]);
  if (!reply)
    return yield events([{ type: "RUN_FINISHED", threadId, runId, outcome: { type: "success" } } satisfies WireEvent]);
  let thread: Thread | undefined;
  for await (const batch of reply.updates(signal)) {
    const written: WireEvent[] = [];
    for (const update of batch) {
      if (!thread) {
        thread = await reply.thread();
        written.push(...thread.begin(input.messageIds));
      }
      written.push(...thread.write(update));
      if (update.type === "end")
        written.push(...thread.holdBack(update, runsOnClient), endingOf(update, input, runsOnClient));
    }
    yield events(written);
    const last = batch.at(-1);
    if (last?.type === "end" && last.status !== "paused" && !signal.aborted) onDelivered();
  }
}
