/** Where a message is written and sent, and the reply is stopped. */
import type { VNode } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { request, useAction } from "../api.ts";
import { kept, useKept } from "../kept.ts";
import { Problem } from "../states.tsx";
import { useSendOnce } from "./ids.ts";

interface Props {
  readonly name: string;
  readonly chatId: string;
  readonly canStop: boolean;
  /** The messages that a Stop would take back. */
  readonly queued: readonly string[];
  readonly onSent: () => void;
  readonly onStopped: () => void;
}

export function Composer({ name, chatId, canStop, queued, onSent, onStopped }: Props): VNode {
  const draftKey = `draft ${name} ${chatId}`;
  const [text, setText] = useKept(draftKey, "");
  const [sending, stopping] = [useAction(), useAction()];
  const sendOnce = useSendOnce();
  const field = useRef<HTMLTextAreaElement>(null);
  useEffect(() => {
    // On a phone, the keyboard would cover the chat.
    if (matchMedia("(pointer: fine)").matches) field.current?.focus();
  }, []);

  const path = `/agents/${encodeURIComponent(name)}/chat`;
  const canSend = text.trim() !== "" && !sending.isBusy;
  const send = async (): Promise<void> => {
    const response = await sendOnce(text, (id) =>
      request(path, { body: { id: chatId, messages: [{ id, role: "user", parts: [{ type: "text", text }] }] } }),
    );
    // The message is stored, and the run goes on without a reader.
    response.body?.cancel().catch(() => {});
    // What was typed meanwhile stays.
    const now = kept<string>(draftKey) ?? "";
    setText(now.startsWith(text) ? now.slice(text.length) : now);
    onSent();
  };
  const stop = async (): Promise<void> => {
    await request(`${path}/${encodeURIComponent(chatId)}/stop`, { body: {} });
    setText([...queued, kept<string>(draftKey)].filter(Boolean).join("\n"));
    field.current?.focus();
    onStopped();
  };
  const submit = (event: Event): void => {
    event.preventDefault();
    if (canSend) sending.run(send);
    field.current?.focus();
  };
  return (
    <form class="chat-composer" onSubmit={submit}>
      <Problem error={sending.error ?? (canStop ? stopping.error : undefined)} />
      <div class="chat-entry">
        <textarea
          ref={field}
          rows={1}
          aria-label="Message"
          aria-describedby="chat-keys"
          placeholder={canStop ? "Steer the reply" : `Message ${name}`}
          value={text}
          onInput={({ currentTarget }) => setText(currentTarget.value)}
          onKeyDown={(event) => {
            if (event.key === "Enter" && !event.shiftKey && !event.isComposing) submit(event);
          }}
        />
        {canStop && (
          <button type="button" class="danger" disabled={stopping.isBusy} onClick={() => stopping.run(stop)}>
            Stop
          </button>
        )}
        <button type="submit" class="primary" disabled={!canSend}>
          Send
        </button>
      </div>
      <small id="chat-keys" class="quiet">
        Enter sends. Shift-Enter breaks the line.
      </small>
    </form>
  );
}
