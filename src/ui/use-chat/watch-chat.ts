import type { ChatMessage } from "./message.ts";

/** What `watchChat` needs of the AI SDK's `Chat`. */
export interface WatchedChat {
  readonly id: string;
  readonly status: string;
  get messages(): readonly ChatMessage[];
  set messages(messages: never);
  resumeStream(): Promise<void>;
}

export interface WatchChatOptions {
  /** The transport's, such as `/api/ai/agents/support/chat`. */
  readonly api: string;
  /** For a request that needs headers of its own. */
  readonly fetch?: (url: string, init: RequestInit) => Promise<Response>;
  /** @default 2000 */
  readonly everyMs?: number;
  /** Is told after each look: of its error, or `undefined` if there was none. The watching goes on. */
  readonly onLook?: (error: unknown) => void;
}

/**
 * Loads a chat, and keeps it current while the page is open: a card that staff have answered changes in place, and a
 * late reply appears. It also brings a reply back after a lost connection. Returns the function that ends the watching.
 *
 * @example
 * useEffect(() => watchChat(chat, { api }), [chat]);
 */
export function watchChat(chat: WatchedChat, options: WatchChatOptions): () => void {
  const { api, fetch: request = fetch, everyMs = 2000, onLook } = options;
  const controller = new AbortController();
  const { signal } = controller;
  let timer: ReturnType<typeof setTimeout> | undefined;
  /** That of the stored chat which the page shows. */
  let version: string | null = null;
  let lastSeen: readonly ChatMessage[] | undefined;

  async function look(): Promise<void> {
    if (isBusy(chat)) return;
    const before = chat.messages;
    // A stream may have been cut, or an answer refused, since the stored chat was last shown.
    const headers: Record<string, string> = version && before === lastSeen ? { "if-none-match": version } : {};
    const response = await request(`${api}/${encodeURIComponent(chat.id)}`, { headers, signal });
    if (response.status === 304) return;
    if (!response.ok) throw new Error(`The chat could not be loaded: the server answered ${response.status}.`);
    // The server sends the AI SDK's messages.
    const { messages } = (await response.json()) as { messages: ChatMessage[] };
    // The user has done something meanwhile, which this copy lacks.
    if (isBusy(chat) || chat.messages !== before) return;
    chat.messages = [...messages, ...unsent(chat, messages)] as never;
    version = response.headers.get("etag");
    // The reply may stream for a long time, and the server is known to be there.
    onLook?.(undefined);
    await chat.resumeStream();
    lastSeen = chat.messages;
  }

  async function keepLooking(): Promise<void> {
    const error = await look().catch((failure: unknown) => failure);
    if (signal.aborted) return;
    onLook?.(error);
    timer = setTimeout(() => void keepLooking(), everyMs);
  }

  void keepLooking();
  return () => {
    controller.abort();
    clearTimeout(timer);
  };
}

function isBusy({ status }: WatchedChat): boolean {
  return status === "submitted" || status === "streaming";
}

/** What the user has typed stays on the page, even if it never reached the server. */
function unsent({ messages }: WatchedChat, stored: readonly ChatMessage[]): ChatMessage[] {
  const ids = new Set(stored.map(({ id }) => id));
  const last = messages.slice(messages.findLastIndex(({ role }) => role !== "user") + 1);
  return last.filter(({ id }) => !ids.has(id));
}
