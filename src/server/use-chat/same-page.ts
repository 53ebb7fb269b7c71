/** Sends a new message, and sees to it that the model gets the chat that the page shows. */
import { extractText } from "../../index.ts";
import type { Chat, Sent } from "../chat.ts";
import { clientIdOf, type Exchange } from "../exchanges.ts";
import type { ReplyStart } from "../feed.ts";
import { HttpError } from "../http-error.ts";
import type { Page } from "./chat-request.ts";

/** A client that sends only its new message says nothing of its page. */
export async function sendFromPage(chat: Chat, sent: Sent, { earlier, editsByCutting }: Page): Promise<ReplyStart> {
  if (earlier.length === 0 && !editsByCutting) return chat.send(sent);
  // Messages that the application has appended are on no page until that is loaded again.
  const stored = (await chat.read()).filter(({ id, message }) => message?.role === "user" && clientIdOf(id) !== id);
  const byId = new Map<unknown, Exchange>(stored.map((exchange) => [clientIdOf(exchange.id), exchange]));
  const known = byId.get(sent.id);
  if (known && chat.isSameMessage(sent.content, known.message?.content ?? "")) return { id: known.id, runId: known.id };
  if (known) return chat.send(sent);

  for (const { id, text } of earlier) {
    const storedText = extractText(byId.get(id)?.message ?? {});
    const hasOtherText = text.trim() !== "" && storedText.trim() !== "" && !chat.isSameText(text, storedText);
    if (hasOtherText) throw otherPage("A message on this page has been edited since.");
  }
  const lastShown = earlier.findLast(({ id }) => byId.has(id));
  for (const { id } of earlier.slice(lastShown ? earlier.indexOf(lastShown) + 1 : 0)) {
    if (await chat.hasDropped(String(id)))
      throw otherPage("This page shows a branch of the chat that an edit has replaced.");
  }
  const unseen = stored[stored.findIndex(({ id }) => clientIdOf(id) === lastShown?.id) + 1];
  if (!unseen) return chat.send(sent);
  if (editsByCutting) return chat.sendInPlaceOf(unseen.id, sent);
  throw otherPage("The chat has messages that this page does not show.");
}

function otherPage(why: string): HttpError {
  return new HttpError(409, "chat_changed", `${why} Your message was not sent. Load the chat again.`);
}
