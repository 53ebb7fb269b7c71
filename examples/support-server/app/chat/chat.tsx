"use client";

import { type ReactNode, type SubmitEvent, useEffect, useState } from "react";
import { Message } from "./message.tsx";
import { useSupportChat } from "./use-support-chat.ts";

export function SupportChat(): ReactNode {
  const { messages, isReplying, problem, send, stop, retry } = useSupportChat();
  const [draft, setDraft] = useState("");
  // What has not reached the chat goes back into the field, which outlasts a reload.
  const giveBack = (texts: readonly string[]): void => setDraft((now) => [...texts, now].filter(Boolean).join(" "));
  useEffect(() => setDraft((typed) => typed || (sessionStorage.getItem("draft") ?? "")), []);
  useEffect(() => {
    const keep = (): void => sessionStorage.setItem("draft", draft);
    addEventListener("pagehide", keep);
    return () => removeEventListener("pagehide", keep);
  }, [draft]);

  function submit(event: SubmitEvent): void {
    event.preventDefault();
    void send(draft).then(giveBack);
    setDraft("");
  }

  return (
    <>
      <main className="chat">
        <div role="log">
          {messages.length === 0 && <p className="hint">Ask about your orders, for a refund, or for a reminder.</p>}
          {messages.map((message) => (
            <Message key={message.id} message={message} />
          ))}
          {isReplying && <p className="note">Replying…</p>}
          {!isReplying && messages.at(-1)?.metadata?.status === "failed" && (
            <button type="button" onClick={() => void retry()}>
              Retry
            </button>
          )}
        </div>
      </main>
      {problem && <p role="alert">{problem}</p>}
      <form className="composer" onSubmit={submit}>
        <input
          aria-label="Message"
          placeholder="Write a message"
          autoFocus
          value={draft}
          onChange={(event) => setDraft(event.target.value)}
        />
        {isReplying && (
          <button type="button" onClick={() => void stop()}>
            Stop
          </button>
        )}
        <button type="submit" disabled={!draft.trim()}>
          Send
        </button>
      </form>
    </>
  );
}
