import { Chat, type UIMessage, useChat } from "@ai-sdk/react";
import { DefaultChatTransport } from "ai";
import { watchChat } from "agentlite/use-chat";
import { useEffect, useRef, useState } from "react";
import { messageOf, request, RequestError } from "./request.ts";

/** `problem` says why a reply ended early, and a `wait` part is a timer. */
export type SupportMessage = UIMessage<
  { status?: string; problem?: string },
  { wait: { deadline?: number; isOver: boolean } }
>;

export interface SupportChatState {
  readonly messages: readonly SupportMessage[];
  readonly isReplying: boolean;
  readonly problem: string | undefined;
  /** It gives the text back if the chat has not taken it. */
  readonly send: (text: string) => Promise<string[]>;
  readonly stop: () => Promise<void>;
  readonly retry: () => Promise<void>;
}

const API = "/api/ai/agents/support/chat";

function openChat(): Chat<SupportMessage> {
  return new Chat({
    // The server keeps each owner's chats apart, so all customers can use the same id.
    id: "main",
    transport: new DefaultChatTransport({
      api: API,
      fetch: request,
      // The server has the history, so the new message is enough.
      prepareSendMessagesRequest: ({ id, messages, trigger }) => ({ body: { id, trigger, message: messages.at(-1) } }),
    }),
  });
}

export function useSupportChat(): SupportChatState {
  const [chat] = useState(openChat);
  const { messages, status } = useChat({ chat });
  // A message may be sent while a reply streams, and `status` is "ready" as soon as either stream has ended.
  const [openSends, setOpenSends] = useState(0);
  const [refusal, setRefusal] = useState<string>();
  const unsure = useRef<{ id: string; text: string }>(undefined);
  const isReplying = openSends > 0 || status === "submitted" || status === "streaming";

  // A stream ends when its run pauses, so the page must look for what staff or a timer have set going since.
  // That also brings the chat back after a reload or a lost connection.
  const [loadProblem, setLoadProblem] = useState<string>();
  useEffect(() => {
    const onLook = (error: unknown): void => setLoadProblem(error ? `${messageOf(error)} Trying again…` : undefined);
    return watchChat(chat, { api: API, fetch: request, onLook });
  }, [chat]);

  async function send(text: string): Promise<string[]> {
    // A message whose fate is not known goes again under its id, so the server takes it once.
    const id = unsure.current?.text === text ? unsure.current.id : chat.generateId();
    setRefusal(undefined);
    setOpenSends((count) => count + 1);
    await chat.sendMessage({ id, role: "user", parts: [{ type: "text", text }] });
    setOpenSends((count) => count - 1);
    // A stream that was cut gives a TypeError. Its run goes on, and the next look resumes it.
    unsure.current = chat.error instanceof RequestError ? { id, text } : undefined;
    if (!unsure.current) return [];
    setRefusal(`Your message was not sent. ${messageOf(chat.error)}`);
    chat.messages = chat.messages.filter((message) => message.id !== id);
    return [text];
  }

  async function stop(): Promise<void> {
    try {
      // The client's `stop` only closes the stream. It is this request that ends the run.
      await request(`${API}/${chat.id}/stop`, { method: "POST" });
      await chat.stop();
    } catch (error) {
      setRefusal(messageOf(error));
    }
  }

  // The server goes on with the run that failed, so nothing that it has done is done again.
  const retry = (): Promise<void> => chat.regenerate();
  return { messages, isReplying, problem: refusal ?? loadProblem, send, stop, retry };
}
