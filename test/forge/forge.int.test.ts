import { generateKeyPairSync } from "node:crypto";
import { chmodSync } from "node:fs";
import { inspect } from "node:util";
import { resolvePipeline } from "agentlite/pipelines";
import { expect, test, vi } from "vitest";
import { findAccess } from "../../src/coding/forge/access.ts";
import { Forge } from "../../src/coding/forge/forge.ts";
import { tempDir } from "../support/basics.ts";
import { TOKEN } from "../support/github.ts";
import { forgeWith, HAPPY } from "../support/pipelines.ts";
import { listen } from "../support/server.ts";

async function connect(hub, options: any = { token: TOKEN }) {
  const waits: string[] = [];
  const access = await findAccess(hub.url, [{ url: `${hub.url}/`, ...options }]);
  const hooks = { signal: new AbortController().signal, onWait: (message) => waits.push(message), onSecret() {} };
  return { waits, forge: new Forge(access, { forgeUrl: hub.url, owner: "acme", repo: "shop" }, hooks) };
}

/** Answers the first request with this method in the server's place. */
const once = (hub, method, answer) =>
  (hub.intercept = (request, ...rest) =>
    request.method === method && (answer(...rest), (hub.intercept = undefined), true));

const keys = () =>
  generateKeyPairSync("rsa", {
    modulusLength: 2048,
    publicKeyEncoding: { type: "spki", format: "pem" },
    privateKeyEncoding: { type: "pkcs1", format: "pem" },
  });

test("every page is read", async () => {
  const { hub } = await forgeWith();
  for (const body of "abcde") hub.add("comments", { issue: 1, body });
  expect((await (await connect(hub)).forge.comments(1)).map(({ body }) => body).join("")).toBe("abcde");
});

test.each([
  ["a server error", 502, {}, "Bad gateway", 0],
  ["a rate limit", 403, { "x-ratelimit-remaining": "0", "x-ratelimit-reset": "1" }, "API rate limit exceeded", 1],
  ["a secondary rate limit", 429, { "retry-after": "1" }, "You have exceeded a secondary rate limit", 1],
])("a read is tried again after %s", async (_, status, headers, message, warnings) => {
  const { hub } = await forgeWith();
  const { forge, waits } = await connect(hub);
  once(hub, "GET", (respond) => respond(status, { message }, headers));
  expect(await forge.defaultBranch()).toBe("trunk");
  expect(waits).toHaveLength(warnings);
});

test("a post that took effect and was answered with an error is not made twice", async () => {
  const { hub } = await forgeWith();
  once(hub, "POST", (respond, act) => (act(), respond(502, {})));
  const url = await (await connect(hub)).forge.comment(1, { key: "k", body: "Hello" });
  expect(hub.comments.map((each) => each.html_url)).toEqual([url]);
});

test("a marker in someone else's comment does not count as ours", async () => {
  const { hub } = await forgeWith();
  hub.add("comments", { issue: 1, body: "Mine <!-- agentlite:k -->" });
  await (await connect(hub)).forge.comment(1, { key: "k", body: "Hello" });
  expect(hub.comments.map(({ body }) => body.slice(0, 5))).toEqual(["Mine ", "Hello"]);
});

test("neither a link nor a redirect takes the token to another host", async () => {
  const { hub } = await forgeWith();
  const seen: unknown[] = [];
  const other = await listen((request, response) => (seen.push(request.headers.authorization), response.end()));
  const { forge } = await connect(hub);
  once(hub, "GET", (respond) => respond(200, [{}], { link: `<${other}/next>; rel="next"` }));
  await expect(forge.comments(1)).rejects.toThrow("another host");
  once(hub, "GET", (respond) => respond(302, {}, { location: other }));
  await forge.defaultBranch();
  expect(seen).toEqual([undefined]);
});

test("a refusal says what to do, and does not hold the token", async () => {
  const { hub } = await forgeWith();
  const error = await (await connect(hub, { token: "wrong-9" })).forge.issue(1).catch((each) => each);
  expect(error).toMatchObject({
    code: "forge_failed",
    message: expect.stringMatching(/401, Bad credentials\. Check the token/),
  });
  expect(inspect(error, { depth: 9 })).not.toContain("wrong-9");
  await expect((await connect(hub)).forge.issue(7)).rejects.toThrow("Check the name");
});

test.each([
  ["is kept while it lasts", 3_600_000, (count) => count === 1],
  ["is renewed before it expires", 60_000, (count) => count > 3],
])("an App's token opens a pull request, and %s", async (_, lifeMs, isRight) => {
  const { publicKey, privateKey } = keys();
  const { hub, optionsFor } = await forgeWith({}, { app: { publicKey, lifeMs } });
  await resolvePipeline(optionsFor(HAPPY, { forges: [{ url: hub.url, app: { id: 77, privateKey } }] })).run({
    target: "1",
  });
  expect(hub.pulls[0].user.type).toBe("Bot");
  expect(hub.tokens.length).toSatisfy(isRight);
  expect(hub.requests.find(({ path }) => path.endsWith("access_tokens")).body).toEqual({ repositories: ["shop"] });
});

test("an App knows its own comments, and a wrong key is named", async () => {
  const { publicKey, privateKey } = keys();
  const { hub } = await forgeWith({}, { app: { publicKey, lifeMs: 3_600_000 } });
  const { forge } = await connect(hub, { app: { id: "77", privateKey, installationId: 9 } });
  for (const body of ["One", "Two"]) await forge.comment(1, { key: "k", body });
  expect(hub.comments).toMatchObject([{ body: expect.stringMatching(/^Two/) }]);
  await expect((await connect(hub, { app: { id: 77, privateKey: "key" } })).forge.issue(1)).rejects.toThrow(
    "private key cannot be read",
  );
  await expect((await connect(hub, { app: { id: 77, privateKey: keys().privateKey } })).forge.issue(1)).rejects.toThrow(
    "Bad JWT",
  );
});

test.each([
  [{ GITHUB_TOKEN: "a" }, "https://github.com", "a", "https://api.github.com"],
  [{ GITHUB_TOKEN: "a" }, "https://ghe.test", "forge_unknown"],
  [{ GITHUB_TOKEN: "a", GITHUB_SERVER_URL: "https://ghe.test" }, "https://ghe.test", "a", "https://ghe.test/api/v3"],
  [
    { GITHUB_TOKEN: "a", GITHUB_SERVER_URL: "https://ghe.test" },
    "https://github.com",
    undefined,
    "https://api.github.com",
  ],
  [{ GH_ENTERPRISE_TOKEN: "e", GH_HOST: "x.ghe.com" }, "https://x.ghe.com", "e", "https://api.x.ghe.com"],
  [{ GH_ENTERPRISE_TOKEN: "e", GH_HOST: "ghe.test" }, "https://other.test", "forge_unknown"],
  [{}, "https://logged-in.test", "from-gh", "https://logged-in.test/api/v3"],
  [{}, "http://logged-in.test", "forge_unknown"],
])("with %j, %s gets the token %s", async (env, url, token, apiUrl?) => {
  // Like the real one, this hands back a variable's token for any host.
  const bin = tempDir({
    gh: '#!/bin/sh\n[ "$4" = logged-in.test ] && echo from-gh || echo "$GH_ENTERPRISE_TOKEN$GITHUB_TOKEN"\n',
  });
  chmodSync(`${bin}/gh`, 0o755);
  const none = { GH_TOKEN: "", GITHUB_TOKEN: "", GITHUB_SERVER_URL: "", GH_HOST: "" };
  for (const [name, value] of Object.entries({ ...none, ...env, PATH: bin })) vi.stubEnv(name, value);
  expect(await findAccess(url, []).catch(({ code }) => ({ token: code }))).toMatchObject({
    token,
    ...(apiUrl && { apiUrl }),
  });
});
