import { readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { Agent, createMemoryStore } from "agentlite";
import { documents, memory, openaiEmbedder } from "agentlite/memory";
import { openSqliteStore } from "agentlite/sqlite";
import { expect, onTestFinished, test } from "vitest";
import { termKeysOf } from "../../src/stores/shelf-keys.ts";
import { chdir, tempDir } from "../support/basics.ts";
import { cli } from "../support/cli.ts";
import { listener, topicEmbedder } from "../support/recall.ts";
import { modelServer, refuses, says } from "../support/server.ts";

const pdfOf = (text) => `%PDF-1.4
1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj
2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj
3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]/Contents 4 0 R/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>>endobj
4 0 obj<</Length 40>>stream
BT /F 12 Tf 50 700 Td (${text}) Tj ET
endstream endobj
trailer<</Root 1 0 R>>`;

test("a folder is read as people save it, and what cannot be read is named", async () => {
  const folder = tempDir({
    "a b.md": "---\r\ntitle: Ann's travel\r\n---\r\n# Trains\r\nBook a zebra.<!-- Not for customers. -->",
    "deep/page.HTML":
      "<html><head><title>Page</title><style>.zebra{}</style></head><h2>Pets</h2><p>A <a href=x>zebra</a> &amp; me",
    "wide.txt": Buffer.from("\uFEFFEin Zebra für dich", "utf16le"),
    "paper.pdf": pdfOf("One zebra"),
    "scan.pdf": pdfOf(""),
    "broken.pdf": "not a pdf",
    "photo.png": "zebra",
    ".hidden/x.md": "zebra",
  });
  symlinkSync(`${tempDir({ "secret.txt": "zebra" })}/secret.txt`, `${folder}/link.txt`);
  const book = documents({ store: createMemoryStore(), name: "book" });
  const { failed, skipped } = await book.sync(folder, { baseUrl: "/docs/" });
  expect([failed.map(({ path }) => path), skipped]).toEqual([["broken.pdf", "link.txt", "scan.pdf"], ["photo.png"]]);
  expect((await book.search({ query: "zebra" })).sort((a, b) => a.id.localeCompare(b.id))).toEqual([
    { id: "a b.md", title: "Ann's travel", url: "/docs/a%20b.md", heading: "Trains", text: "Book a zebra." },
    { id: "deep/page.HTML", title: "Page", url: "/docs/deep/page.HTML", heading: "Pets", text: "A zebra & me" },
    { id: "paper.pdf", title: "paper", url: "/docs/paper.pdf", heading: "Page 1", text: "One zebra" },
    { id: "wide.txt", title: "wide", url: "/docs/wide.txt", text: "Ein Zebra für dich" },
  ]);
});

test("a second sync embeds only what has changed, and deletes only the folder's own documents", async () => {
  const folder = tempDir({ "a.md": "dog", "b.md": "car", "c.md": "rain", "d.md": "same" });
  const embed = topicEmbedder();
  const book = documents({ store: createMemoryStore(), name: "book", embed });
  await book.put({ id: "by-code", text: "weather" });
  await book.sync(folder);
  writeFileSync(`${folder}/a.md`, "puppy");
  writeFileSync(`${folder}/d.md`, "same");
  rmSync(`${folder}/c.md`);
  embed.texts.length = 0;
  expect(await book.sync(folder)).toMatchObject({ changed: ["a.md"], unchanged: ["b.md", "d.md"], deleted: ["c.md"] });
  expect(embed.texts).toEqual(["a: puppy"]);
  expect(await book.search({ query: "rain" })).toMatchObject([{ id: "by-code" }]);
});

test("the config's agent answers from what `index` has read, and remembers its owner", async () => {
  const server = await modelServer(says("Noted."), says("Fine."));
  const config = `providers: { mine: { type: openai, base_url: "${server.baseUrl}" } }
default_model: mine/m
documents: { book: { folder: docs } }
agents: { default: { memory: true, documents: [book], tools: [] } }`;
  chdir(tempDir({ "agentlite.yaml": config, "docs/a.md": "Zebras need hay.", "docs/bad.pdf": "x" }));
  expect(await cli(["index"])).toMatchObject({
    code: 1,
    stdout: "book: 1 indexed, 0 unchanged, 0 deleted, 1 failed\n",
    stderr: expect.stringContaining("bad.pdf could not be read"),
  });
  await cli(["run", "--trust", "--owner", "ann", "My zebra is Zed"]);
  await cli(["run", "--owner", "ann", "Feed the zebra"]);
  expect(JSON.stringify(server.requests[1].body)).toMatch(/My zebra is Zed.*Zebras need hay/);
  expect(await cli(["index", "nowhere"])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("is not a folder"),
  });
});

test("a server's vectors are put in order, it is tried again when busy, and its error hides the key", async () => {
  const data = [1, 0].map((index) => ({ index, embedding: [index] }));
  const server = await modelServer(
    refuses(429, "Busy"),
    { status: 200, body: { data } },
    refuses(401, "Bad key sk-0123456789abcdefgh"),
  );
  const embed = openaiEmbedder({
    model: "e",
    baseUrl: server.baseUrl,
    apiKey: "sk-0123456789abcdefgh",
    retryDelayMs: 1,
  });
  expect(await embed(["a", "b"])).toEqual([[0], [1]]);
  expect(server.requests[1].body).toEqual({ model: "e", input: ["a", "b"], encoding_format: "float" });
  await expect(embed(["a"])).rejects.toThrow(/Bad key (?!sk-0123456789abcdefgh)/);
});

test("erased chats, owners and tenants leave no word, index entry or vector in the file", async () => {
  const folder = tempDir();
  const store = await openSqliteStore(`${folder}/runs.db`);
  onTestFinished(() => store.close());
  const vectorOf = (number) => [1, 2, 3, 4].map((each) => Math.fround(Math.sin(number * each + 1)));
  const unit = (vector) => vector.map((each) => each / Math.hypot(...vector));
  const embed = async (texts) => texts.map((text) => vectorOf(Number(/mark(\d+)x/.exec(text)?.[1] ?? -5)));
  const agent = new Agent({ provider: listener().provider, store, use: [memory({ store, embed })] });
  const chats = Array.from({ length: 240 }, (_, number) => ({
    owner: `o${number % 12}`,
    tenant: `t${number % 4}`,
    session: `s${number}`,
  }));
  for (const [number, chat] of chats.entries())
    await agent.run(`Note mark${number}x ${"and so on ".repeat(number % 40)}`, chat);

  const isErased = (number) => number % 4 === 0 || number % 12 === 1 || number % 7 === 0;
  await store.erase({ tenant: "t0" });
  await store.erase({ owner: "o1" });
  for (const [number, { session }] of chats.entries()) if (number % 7 === 0) await store.erase({ session });
  const bytes = Buffer.concat(readdirSync(folder).map((name) => readFileSync(`${folder}/${name}`)));
  const traces = chats.map(({ owner, tenant }, number) => [
    bytes.includes(`mark${number}x`),
    bytes.includes(termKeysOf({ name: "messages", owner, tenant })(`mark${number}x`)),
    bytes.includes(Buffer.from(Float32Array.from(unit(vectorOf(number))).buffer)),
  ]);
  expect(traces).toEqual(chats.map((_, number) => Array(3).fill(!isErased(number))));
});
