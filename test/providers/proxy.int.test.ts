import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { findAccess } from "../../src/coding/forge/access.ts";
import { Forge } from "../../src/coding/forge/forge.ts";
import { fetchThroughProxy } from "../../src/providers/http/proxy-fetch.ts";
import { Hub } from "../../src/providers/local/hub.ts";
import { chatRequest } from "../support/basics.ts";
import { listen, modelServer, says } from "../support/server.ts";
import { chat } from "../support/wires.ts";

beforeEach(() => {
  for (const name of ["http_proxy", "https_proxy", "all_proxy", "no_proxy"])
    for (const each of [name, name.toUpperCase()]) vi.stubEnv(each, "");
});

test.each(["http://", ""])("HTTPS_PROXY=%shost:port gets a CONNECT, which does not carry the key", async (scheme) => {
  const seen: any[] = [];
  const proxy = createServer().on("connect", ({ url, headers }, socket) => {
    seen.push([url, headers.authorization]);
    socket.end("HTTP/1.1 407 Who are you\r\ncontent-length: 0\r\n\r\n");
  });
  vi.stubEnv("HTTPS_PROXY", (await listen(undefined, proxy)).replace("http://", scheme));
  const target = new URL((await modelServer()).baseUrl).host;
  await expect(chat({ baseUrl: `https://${target}/v1`, apiKey: "k" }).chat(chatRequest())).rejects.toMatchObject({
    statusCode: 407,
  });
  expect(seen).toEqual([[target, undefined]]);
});

test("HTTP_PROXY is used, unless NO_PROXY names the host", async () => {
  const [proxy, direct] = [await modelServer(says("proxied")), await modelServer(says("direct"))];
  vi.stubEnv("HTTP_PROXY", new URL(proxy.baseUrl).origin);
  expect((await chat({ baseUrl: direct.baseUrl }).chat(chatRequest())).content).toMatchObject([{ text: "proxied" }]);
  vi.stubEnv("NO_PROXY", "example.com, 127.0.0.1");
  expect((await chat({ baseUrl: direct.baseUrl }).chat(chatRequest())).content).toMatchObject([{ text: "direct" }]);
});

test.each([
  ["the model hub", (url, signal) => new Hub(url, signal).list("a/b")],
  [
    "a forge",
    async (url, signal) => {
      const access = await findAccess(url, [{ url, token: "t" }]);
      const forge = new Forge(access, { forgeUrl: url, owner: "a", repo: "b" }, { signal, onWait() {}, onSecret() {} });
      await forge.defaultBranch();
    },
  ],
])("HTTP_PROXY is used for %s, unless NO_PROXY names the host", async (_, use) => {
  const seen: string[] = [];
  const server = (name) => listen((_, response) => (seen.push(name), response.end("[]")));
  vi.stubEnv("HTTP_PROXY", await server("proxy"));
  await use(await server("direct"), new AbortController().signal);
  vi.stubEnv("NO_PROXY", "127.0.0.1");
  await use(await server("direct"), new AbortController().signal);
  expect(seen).toEqual(["proxy", "direct"]);
});

test("through a proxy, a redirect chooses its own way and leaves the token behind, and a request keeps its body", async () => {
  const seen: unknown[] = [];
  const direct = await listen(async (request, response) => {
    seen.push(["direct", request.headers.authorization, await text(request)]);
    response.writeHead(201, { "x-kind": "made" }).end("Made.");
  });
  const proxy = await listen((request, response) => {
    seen.push([request.url, request.headers.authorization]);
    response.writeHead(request.method === "DELETE" ? 204 : 307, { location: direct }).end();
  });
  vi.stubEnv("HTTP_PROXY", proxy);
  vi.stubEnv("NO_PROXY", new URL(direct).host);
  const url = `${await listen(() => {})}/a`;
  const request = { method: "POST", body: "é", headers: { authorization: "token t" } };

  const response = await fetchThroughProxy(url, request);
  expect([response.status, response.headers.get("x-kind"), await response.text()]).toEqual([201, "made", "Made."]);
  expect(seen).toEqual([
    [url, "token t"],
    ["direct", undefined, "é"],
  ]);
  expect((await fetchThroughProxy(url, { redirect: "manual" })).status).toBe(307);
  expect((await fetchThroughProxy(url, { method: "DELETE" })).status).toBe(204);
});

test("through a proxy, a signal stops a reply that has begun", async () => {
  vi.stubEnv("HTTP_PROXY", await listen((_, response) => response.write("The start")));
  const controller = new AbortController();
  const response = await fetchThroughProxy(await listen(() => {}), { signal: controller.signal });
  controller.abort();
  await expect(response.text()).rejects.toThrow(/abort/);
});

test("a signal stops the wait for a proxy that does not answer CONNECT", async () => {
  const controller = new AbortController();
  const proxy = createServer().on("connect", (_, socket) => {
    onTestFinished(() => void socket.destroy());
    controller.abort(new Error("Given up."));
  });
  vi.stubEnv("HTTPS_PROXY", await listen(undefined, proxy));
  const url = (await listen(() => {})).replace("http:", "https:");
  await expect(fetchThroughProxy(url, { signal: controller.signal })).rejects.toThrow("Given up.");
});
