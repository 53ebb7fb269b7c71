/** The ids of chats, messages and runs. */
import { useRef } from "preact/hooks";

/** A page that is served over plain HTTP has no `crypto.randomUUID`. */
export function newId(): string {
  return Array.from(crypto.getRandomValues(new Uint8Array(8)), (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** Sends with an id that stays the same until that content has been taken, so that trying again doubles nothing. */
export function useSendOnce(): <T>(content: string, send: (id: string) => Promise<T>) => Promise<T> {
  const unconfirmed = useRef<{ content: string; id: string } | undefined>(undefined);
  return async (content, send) => {
    if (unconfirmed.current?.content !== content) unconfirmed.current = { content, id: newId() };
    const result = await send(unconfirmed.current.id);
    unconfirmed.current = undefined;
    return result;
  };
}
