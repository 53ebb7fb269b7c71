import { createHandler } from "agentlite/server";
import { testClock } from "agentlite/testing";
import { onTestFinished } from "vitest";

export const LINKS = { url: "http://localhost/ai", secret: "0123456789abcdef".repeat(2) };

/** A handler with no socket, on a clock that the test moves. Callers are written "ann@acme", and "staff" is an admin. */
export function product(options, clock = testClock(options.store)) {
  const logged: any[] = [];
  const handler = createHandler({
    authenticate({ headers }) {
      const [owner, tenant] = headers.get("x-who").split("@");
      return { owner, tenant, isAdmin: owner === "staff" };
    },
    log: (line) => line.event === "error" && logged.push(line),
    ...options,
    store: clock.store,
  });
  onTestFinished(() => handler.close({ timeoutMs: 0 }));
  const send = (who, path, body?) =>
    handler.fetch(
      new Request(`http://localhost/ai${path}`, {
        method: body ? "POST" : "GET",
        headers: { "content-type": "application/json", "x-who": who },
        body: body && JSON.stringify(body),
      }),
    );
  const get = async (who, path): Promise<any> => (await send(who, path)).json();
  const say = async (who, text, { chat = "c", id = text, ...more } = {}) => {
    const messages = [{ id, role: "user", parts: [{ type: "text", text }] }];
    return (await send(who, "/agents/support/chat", { id: chat, messages, ...more })).text();
  };
  return { ...clock, clock, handler, logged, send, get, say };
}
