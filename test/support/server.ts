import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";

export async function listen(handler, server: any = createServer(handler)) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.closeAllConnections?.();
    server.close();
  });
  return `http://127.0.0.1:${server.address().port}`;
}

/**
 * A model server that gives these responses in order, and repeats the last. Each is a body,
 * `{ status, headers, body }`, or a function of Node's response and the request's body.
 */
export async function modelServer(...responses) {
  const requests: any[] = [];
  const origin = await listen(async (request, response) => {
    const body = JSON.parse(await text(request));
    requests.push({ url: request.url, headers: request.headers, body, port: request.socket.remotePort });
    let next = responses[Math.min(requests.length, responses.length) - 1];
    if (typeof next === "function") next = await next(response, body);
    if (typeof next === "string") next = { body: next };
    if (!next || next === response || typeof next !== "object") return;
    response.writeHead(next.status ?? 200, next.headers);
    response.end(typeof next.body === "object" ? JSON.stringify(next.body) : next.body);
  });
  return { baseUrl: `${origin}/v1`, requests };
}

export const sse = (...events) =>
  events.map((event) => `data: ${typeof event === "string" ? event : JSON.stringify(event)}\n\n`).join("");

export const delta = (fields, finish_reason: any = null) => ({ choices: [{ index: 0, delta: fields, finish_reason }] });

const usage = { choices: [], usage: { prompt_tokens: 10, completion_tokens: 5 } };

export const says = (...pieces) =>
  sse(...pieces.map((content) => delta({ content })), delta({}, "stop"), usage, "[DONE]");

export const callsTool = (name, input = {}) =>
  sse(
    delta({ tool_calls: [{ index: 0, id: "c1", function: { name, arguments: JSON.stringify(input) } }] }, "tool_calls"),
    usage,
    "[DONE]",
  );

export const refuses = (status, message, headers = {}) => ({ status, headers, body: { error: { message } } });

/** A mock provider's reply, as a server gives it. */
export const replying = (reply) =>
  typeof reply === "string" ? says(reply) : callsTool(reply.toolCalls[0].name, reply.toolCalls[0].arguments);
