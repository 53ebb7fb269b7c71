/** The routes of the AI SDK's `useChat`, as its stock transport calls them. */
import type { App, RouteContext } from "../app.ts";
import { readChatBody } from "../chat-body.ts";
import { listChats } from "../chat-list.ts";
import { Chat } from "../chat.ts";
import { admitTools, type AllowedClientTools } from "../client-extras.ts";
import { DONE, events, eventStream } from "../event-stream.ts";
import { endOf, type Exchange, startOf } from "../exchanges.ts";
import type { Feed } from "../feed.ts";
import { HttpError, ignoreRefusal } from "../http-error.ts";
import { filterOf } from "../run-filter.ts";
import type { Service } from "../service.ts";
import { type ChatRequest, parseChatRequest, toolsIn } from "./chat-request.ts";
import { Delivered } from "./delivered.ts";
import { sdkVersionOf } from "./older-clients.ts";
import {
  type Continuing,
  repliesToResume,
  type Reply,
  replyAfterAnswers,
  wholeReply,
  writeReplies,
} from "./replies.ts";
import { sendFromPage } from "./same-page.ts";
import { replyIdOf, toUiMessages } from "./ui-messages.ts";

export function addChatRoutes(app: App, service: Service, clientTools?: AllowedClientTools): void {
  const { feed } = service;
  const delivered = new Delivered();
  const chatOf = ({ req, var: { caller } }: RouteContext, id: unknown = req.param("id")): Chat =>
    new Chat(service, { caller, name: req.param("name") ?? "", id });
  const respond = (
    { req }: RouteContext,
    replies: readonly Reply[],
    { answers = [], warnings = [] }: { answers?: readonly string[]; warnings?: readonly string[] } = {},
  ): Response =>
    eventStream({
      write: (signal) =>
        writeReplies(replies, { delivered, answers, warnings, signal, sdkVersion: sdkVersionOf(req.raw) }),
      onError: (error) => events([{ type: "error", errorText: service.explain(error).message }, DONE]),
      headers: { "x-vercel-ai-ui-message-stream": "v1" },
    });

  app.post("/agents/:name/chat", async (context) => {
    const body = await readChatBody(context.req.raw, service.limits.maxBodyBytes);
    const chat = chatOf(context, body.id ?? null);
    const { tools, warnings } = admitTools(toolsIn(body), clientTools);
    const request = parseChatRequest(body, tools);
    const reply = await act(chat, request, { feed, warn: (text) => warnings.push(text) });
    return respond(context, [reply], { answers: [...request.decisions.keys()], warnings });
  });

  app.get("/agents/:name/chat", async ({ req, var: { caller } }) => {
    const { limit, after } = filterOf(caller, req.query());
    const chats = await listChats(service, { caller, name: req.param("name"), limit, after });
    return Response.json({ chats }, { headers: { "cache-control": "private, no-store" } });
  });

  app.get("/agents/:name/chat/:id/stream", async (context) => {
    const replies = repliesToResume(await chatOf(context).read(), delivered).map((each) =>
      wholeReply(feed, startOf(each)),
    );
    return replies.length > 0 ? respond(context, replies) : new Response(null, { status: 204 });
  });

  app.get("/agents/:name/chat/:id", async (context) => {
    const chat = chatOf(context);
    // The version is read first, so it is never newer than the messages.
    const headers = { etag: `"${await chat.version()}"`, "cache-control": "private, no-store" };
    if (context.req.header("if-none-match")?.includes(headers.etag))
      return new Response(null, { status: 304, headers });
    return Response.json({ messages: toUiMessages(await chat.read()) }, { headers });
  });

  app.post("/agents/:name/chat/:id/stop", async (context) => {
    await chatOf(context).stop();
    return new Response(null, { status: 204 });
  });

  app.delete("/agents/:name/chat/:id", async (context) => {
    await chatOf(context).erase();
    return new Response(null, { status: 204 });
  });
}

async function act(
  chat: Chat,
  request: ChatRequest,
  { feed, warn }: { feed: Feed; warn: (text: string) => void },
): Promise<Reply> {
  if (request.action === "continue") return continued(chat, request, feed);
  // An answer that was refused stays in the client's copy of the chat, and must not block every later message.
  if (request.action === "send" && request.decisions.size > 0)
    await chat.answer(await chat.givable(request.decisions)).catch(ignoreRefusal);
  return wholeReply(feed, await sendFromPage(chat, request, warn));
}

/** The client goes on in one of the assistant's messages: with answers to its waits, or else because that was cut off. */
async function continued(chat: Chat, request: Continuing, feed: Feed): Promise<Reply> {
  const { decisions, shown, messageId, steps } = request;
  const exchanges = await chat.read();
  const tokens = [...decisions.keys()].filter((token) => shown.approvals.has(token) || shown.calls.has(token));
  const asks = ({ reply }: Exchange): boolean =>
    reply.some((update) => update.type === "waits" && update.waits.some(({ token }) => tokens.includes(token)));
  const exchange = exchanges.find(tokens.length > 0 ? asks : ({ id }) => replyIdOf(id) === messageId);
  if (!exchange) {
    throw new HttpError(
      409,
      "wait_not_found",
      "This chat waits for none of these answers. Load it again, or send a message.",
    );
  }

  // The client sends every answer that its copy of the chat has, even those of others and those that were refused. They
  // must not block a new one. If there is no new one, the message's own are given, so that the client learns why.
  const givable = await chat.givable(decisions);
  await chat.answer(givable.size > 0 ? givable : new Map([...decisions].filter(([token]) => tokens.includes(token))));
  const last = exchanges.at(-1);
  if (last?.runId === exchange.runId && endOf(last)?.status === "failed") await chat.retry(exchange.runId);
  if (tokens.length > 0) return replyAfterAnswers(feed, exchange, request, tokens);
  return { ...wholeReply(feed, startOf(exchange)), continues: { steps } };
}
