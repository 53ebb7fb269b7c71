import { createMemoryStore } from "agentlite";
import { createHandler } from "agentlite/server";
import {
  AbstractChat,
  DefaultChatTransport,
  lastAssistantMessageIsCompleteWithApprovalResponses,
  lastAssistantMessageIsCompleteWithToolCalls,
} from "ai";
import { onTestFinished, vi } from "vitest";
import { listen } from "./server.ts";

/** The bearer token is the owner's name, and "staff" is an admin. */
export function byBearer(request) {
  const owner = request.headers.get("authorization")?.replace("Bearer ", "");
  return owner ? { owner, isAdmin: owner === "staff" } : undefined;
}

/** A handler on a loopback port. `send(owner, "POST /path", body)` makes a request. */
export async function serve(agents, { store = createMemoryStore(), ...options }: any = {}) {
  const logged: any[] = [];
  const handler = createHandler({
    agents,
    store,
    authenticate: byBearer,
    log: (line) => logged.push(line),
    ...options,
  });
  const url = await listen(handler.listener);
  onTestFinished(() => handler.close({ timeoutMs: 0 }));
  return { url, store, handler, logged, send: sender(url) };
}

export const sender = (url) => (owner, route, body?) => {
  const [method, path] = route.split(" ");
  const headers = {
    "content-type": "application/json",
    accept: "application/json, text/event-stream",
    ...(owner && { authorization: `Bearer ${owner}` }),
  };
  return fetch(url + path, { method, headers, ...(body !== undefined && { body: JSON.stringify(body) }) });
};

export const until = (check, timeout = 20_000) => vi.waitFor(check, { timeout, interval: 10 });

const stockPredicate = (chat) =>
  lastAssistantMessageIsCompleteWithApprovalResponses(chat) || lastAssistantMessageIsCompleteWithToolCalls(chat);

/** The AI SDK's own client, with its stock transport and without React. */
export class TestChat extends AbstractChat<any> {
  constructor(
    url,
    {
      owner = "ann",
      headers = {},
      agent = "support",
      id = "c1",
      messages = [] as any[],
      sendAutomaticallyWhen = stockPredicate,
      fetch = globalThis.fetch,
    } = {},
  ) {
    const state = stateOf(messages);
    const transport = new DefaultChatTransport({
      api: `${url}/agents/${agent}/chat`,
      headers: { authorization: `Bearer ${owner}`, ...headers },
      fetch,
    });
    super({ id, state, transport, sendAutomaticallyWhen });
  }

  get lines() {
    return linesOf(this.messages);
  }

  part(type) {
    return this.messages.flatMap(({ parts }) => parts).findLast((part) => part.type === type);
  }
}

/** Each message as a line, with `[name state]` for a call. */
export const linesOf = (messages) =>
  messages.map(({ role, parts }) => {
    const shown = parts.flatMap(({ type, text, state }) =>
      type === "text" ? text : type.startsWith("tool-") ? `[${type.slice(5)} ${state}]` : [],
    );
    return `${role}: ${shown.join(" ")}`;
  });

/** A model whose text the test feeds: each call takes the next function, which is given `say` and the request. */
export function fedProvider(...replies) {
  return {
    model: "fed",
    requests: [] as any[],
    async chat(request) {
      this.requests.push(request);
      let content = "";
      const say = (text) => ((content += text), request.onDelta({ type: "text", text }));
      const retry = () => ((content = ""), request.onRetry(new Error("The connection was cut."), 0));
      const rest = await replies.shift()({ say, retry, ...request });
      return { content, ...rest };
    },
  };
}

/** What React would keep for a chat. */
export function stateOf(messages) {
  const state = {
    status: "ready" as const,
    error: undefined,
    messages,
    pushMessage: (message) => (state.messages = [...state.messages, structuredClone(message)]),
    popMessage: () => (state.messages = state.messages.slice(0, -1)),
    replaceMessage: (index, message) => (state.messages = state.messages.with(index, structuredClone(message))),
    snapshot: (thing) => structuredClone(thing),
  };
  return state;
}
