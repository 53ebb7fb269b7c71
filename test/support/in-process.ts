import { createMemoryStore } from "agentlite";
import { createHandler } from "agentlite/server";
import { onTestFinished } from "vitest";

/** A handler with no socket, for the agent "support", the owner "ann" and the chat "c". */
export function served(agent, options = {}) {
  const store = createMemoryStore();
  const authenticate = () => ({ owner: "ann" });
  const handler = createHandler({ agents: { support: agent }, store, authenticate, log() {}, ...options });
  onTestFinished(() => handler.close({ timeoutMs: 0 }));
  const send = (path, body, headers = {}) =>
    handler.fetch(
      new Request(`http://localhost${path}`, {
        method: body ? "POST" : "GET",
        headers: { "content-type": "application/json", ...headers },
        body: body && JSON.stringify(body),
      }),
    );
  const say = async (id, text, more = {}) => {
    const messages = [{ id, role: "user", parts: [{ type: "text", text }] }];
    return (await send("/agents/support/chat", { id: "c", messages, ...more })).text();
  };
  return { store, send, say };
}
