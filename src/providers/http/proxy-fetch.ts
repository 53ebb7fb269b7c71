import type { IncomingMessage, RequestOptions } from "node:http";
import { Readable } from "node:stream";
import { abandonable } from "../../util/abort.ts";
import { hasProxySettings } from "./proxy.ts";

const STATUSES_WITHOUT_BODY = [204, 205, 304];

/** Node's own `fetch` ignores the proxy variables. This one honours them, for each host that a redirect leads to. */
export const fetchThroughProxy: typeof fetch = async (url, init) => {
  if (!hasProxySettings()) return fetch(url, init);
  const request = new Request(url, init);
  // A request's own signal follows the given one only for as long as the request is not garbage collected.
  const incoming = await send(request, init?.signal ?? request.signal);
  const { statusCode: status = 0, statusMessage: statusText, headersDistinct } = incoming;
  const headers = Object.entries(headersDistinct).flatMap(([name, values = []]) =>
    values.map((value) => [name, value]),
  );
  const hasBody = !STATUSES_WITHOUT_BODY.includes(status);
  if (!hasBody) incoming.resume();
  return new Response(hasBody ? Readable.toWeb(incoming) : null, { status, statusText, headers });
};

async function send(request: Request, signal: AbortSignal): Promise<IncomingMessage> {
  const [{ default: clients }, { proxyAgent }] = await Promise.all([
    import("follow-redirects"),
    import("./proxy-agents.ts"),
  ]);
  const url = new URL(request.url);
  const body = request.body ? Buffer.from(await request.arrayBuffer()) : undefined;
  const length = body && { "content-length": `${body.length}` };
  const response = new Promise<IncomingMessage>((resolve, reject) => {
    const outgoing = (url.protocol === "https:" ? clients.https : clients.http).request(url, {
      method: request.method,
      headers: { "user-agent": "agentlite", accept: "*/*", ...Object.fromEntries(request.headers), ...length },
      agent: proxyAgent(url),
      signal,
      followRedirects: request.redirect === "follow",
      maxBodyLength: Infinity,
      beforeRedirect(options: RequestOptions) {
        const next = new URL(`${options.protocol}//${options.host}`);
        options.agent = proxyAgent(next);
        // The library would let a subdomain have it, which `fetch` does not.
        if (next.origin !== url.origin) Reflect.deleteProperty(options.headers ?? {}, "authorization");
      },
    });
    outgoing.on("response", resolve).on("error", (cause) => {
      reject(signal.aborted ? signal.reason : new TypeError("fetch failed", { cause }));
    });
    outgoing.end(body);
  });
  // A request does not notice its signal while the proxy has not answered CONNECT.
  return abandonable(response, signal, 0);
}
