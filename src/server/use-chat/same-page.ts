/** Sends a message from a page, and sees to it that the model gets the chat that the page shows. */
import { extractText } from "../../index.ts";
import type { Chat } from "../chat.ts";
import { NOT_IN_CHAT } from "../client-extras.ts";
import { clientIdOf, type Exchange } from "../exchanges.ts";
import type { ReplyStart } from "../feed.ts";
import { chatChanged } from "../http-error.ts";
import type { ChatRequest, Page } from "./chat-request.ts";

type Sending = Exclude<ChatRequest, { action: "continue" }>;

const NOT_SHOWN = "The chat has messages that this page does not show.";

/** A client that sends only its new message says nothing of its page. */
export async function sendFromPage(
  chat: Chat,
  { action, message: sent, page }: Sending,
  warn: (text: string) => void,
): Promise<ReplyStart> {
  const plainly = (): Promise<ReplyStart> =>
    action === "send" ? chat.send(sent) : chat.replace(sent, { isEdit: action === "edit" });
  if (page.earlier.length === 0 && !page.editsByCutting && !page.regeneratesLast) return plainly();
  // Messages that the application has appended are on no page until that is loaded again.
  const stored = (await chat.read()).filter(({ id, message }) => message?.role === "user" && clientIdOf(id) !== id);
  const placeOf = (id: unknown): number => stored.findIndex((each) => clientIdOf(each.id) === id);
  const known = stored[placeOf(sent.id)];
  if (known && action === "send") {
    const isRetry = chat.isSameMessage(sent.content, known.message?.content ?? "");
    return isRetry ? { id: known.id, runId: known.id } : plainly();
  }

  const lastShown = await checkEarlier(chat, { stored, earlier: page.earlier }, warn);
  if (known && page.regeneratesLast && known !== stored.at(-1)) throw chatChanged(NOT_SHOWN);
  const unseen = stored[placeOf(lastShown) + 1];
  if (action !== "send" || !unseen) return plainly();
  if (page.editsByCutting) return chat.sendInPlaceOf(unseen.id, sent);
  throw chatChanged(NOT_SHOWN);
}

/** Gives the id of the page's last message that the chat has. */
async function checkEarlier(
  chat: Chat,
  { stored, earlier }: { stored: readonly Exchange[]; earlier: Page["earlier"] },
  warn: (text: string) => void,
): Promise<unknown> {
  const byId = new Map<unknown, Exchange>(stored.map((exchange) => [clientIdOf(exchange.id), exchange]));
  for (const { id, text } of earlier) {
    const storedText = extractText(byId.get(id)?.message ?? {});
    const hasOtherText = text.trim() !== "" && storedText.trim() !== "" && !chat.isSameMessage(text, storedText);
    if (hasOtherText) throw chatChanged("A message on this page has been edited since.");
  }
  const last = earlier.findLastIndex(({ id }) => byId.has(id));
  for (const { id } of earlier.slice(last + 1)) {
    if (await chat.hasDropped(String(id)))
      throw chatChanged("This page shows a branch of the chat that an edit has replaced.");
  }
  // A message that never arrived stays on its page, and must not block every later one.
  if (earlier.some(({ id }) => !byId.has(id))) warn(NOT_IN_CHAT);
  return earlier[last]?.id;
}
