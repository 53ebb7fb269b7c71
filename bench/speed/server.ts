// A Chat Completions server that plays the script in its URL: /STEPS/DELTAS/ARG_BYTES/RESULT_BYTES/DELAY_MS/v1.
// It knows the step by counting the results in the request, so a client that drops history never ends.
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { argumentOf, deltaAt, TOOL_COUNT } from "./workloads.ts";

const FRAGMENT_BYTES = 20;
const rendered = new Map<string, Buffer>();

/** Each event is an HTTP chunk of its own, and the whole reply one write. */
function render(step: number, deltas: readonly object[], finish: string): Buffer {
  const head = { id: `chatcmpl-${step}`, object: "chat.completion.chunk", created: 1, model: "bench" };
  const chunk = (delta: object, reason: string | null): string =>
    JSON.stringify({ ...head, choices: [{ index: 0, delta, finish_reason: reason }] });
  const usage = JSON.stringify({
    ...head,
    choices: [],
    usage: { prompt_tokens: 10, completion_tokens: 10, total_tokens: 20 },
  });
  const events = [...deltas.map((delta) => chunk(delta, null)), chunk({}, finish), usage, "[DONE]"];
  return Buffer.from(
    `${events.map((data) => `${(data.length + 8).toString(16)}\r\ndata: ${data}\n\n\r\n`).join("")}0\r\n\r\n`,
  );
}

function textReply(step: number, count: number): Buffer {
  return render(
    step,
    [{ role: "assistant", content: "" }, ...Array.from({ length: count }, (_, i) => ({ content: deltaAt(i) }))],
    "stop",
  );
}

function callReply(step: number, argBytes: number): Buffer {
  const call = {
    index: 0,
    id: `call_${step}`,
    type: "function",
    function: { name: `tool_${step % TOOL_COUNT}`, arguments: "" },
  };
  const json = JSON.stringify({ n: step, text: argumentOf(argBytes) });
  const fragments = Array.from({ length: Math.ceil(json.length / FRAGMENT_BYTES) }, (_, i) => ({
    tool_calls: [{ index: 0, function: { arguments: json.slice(i * FRAGMENT_BYTES, (i + 1) * FRAGMENT_BYTES) } }],
  }));
  return render(step, [{ role: "assistant", content: null, tool_calls: [call] }, ...fragments], "tool_calls");
}

function occurrences(body: Buffer, text: string): number {
  let count = 0;
  for (let at = body.indexOf(text); at >= 0; at = body.indexOf(text, at + 1)) count++;
  return count;
}

let trafficBytes = 0;
const server = createServer(
  { keepAliveTimeout: 300_000, requestTimeout: 0, headersTimeout: 0 },
  (request, response) => {
    if (request.method === "GET") return void response.end(`${trafficBytes}`);
    const [steps = 0, deltas = 0, argBytes = 0, resultBytes = 0, delayMs = 0] = request
      .url!.split("/")
      .slice(1)
      .map(Number);
    const parts: Buffer[] = [];
    request
      .on("data", (part: Buffer) => parts.push(part))
      .on("end", () => {
        const body = Buffer.concat(parts);
        const step = occurrences(body, '"tool_call_id"');
        const isWhole =
          body.includes('"stream":true') &&
          body.includes(`"tool_${TOOL_COUNT - 1}"`) &&
          body.length >= step * (argBytes + resultBytes);
        if (!isWhole)
          return void response
            .writeHead(400)
            .end('{"error":{"message":"The request lacks its tools or its history."}}');
        const key = step < steps - 1 ? `call ${step} ${argBytes}` : `text ${step} ${deltas}`;
        const reply = rendered.get(key) ?? (step < steps - 1 ? callReply(step, argBytes) : textReply(step, deltas));
        rendered.set(key, reply);
        trafficBytes += body.length + reply.length;
        const send = (): void => {
          response.writeHead(200, {
            "content-type": "text/event-stream",
            "transfer-encoding": "chunked",
          }).chunkedEncoding = false;
          response.end(reply);
        };
        if (delayMs) setTimeout(send, delayMs);
        else send();
      });
  },
);
server.listen({ host: "127.0.0.1", port: 0, backlog: 16_384 }, () =>
  console.log((server.address() as AddressInfo).port),
);
// It goes when its parent does.
process.stdin.on("end", () => process.exit()).resume();
