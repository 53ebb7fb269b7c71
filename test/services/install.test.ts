// The tarball, installed in an empty folder.
import { execFileSync } from "node:child_process";
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { buildSync } from "esbuild";
import { afterAll, beforeAll, expect, test } from "vitest";
import { root } from "../support/basics.ts";
import { startNode } from "../support/cli.ts";
import { program } from "../support/programs.ts";
import { modelServer, says } from "../support/server.ts";

/** Mastra's install, as the benchmark measures it, is 134 MB. */
const MAX_INSTALLED_BYTES = 120_000_000;

const subpaths = Object.keys(JSON.parse(readFileSync(`${root}/package.json`, "utf8")).exports)
  .filter((path) => !path.endsWith(".json"))
  .map((path) => `agentlite${path.slice(1)}`);
const typed = {
  "all.mts": subpaths.map((name, index) => `export * as part${index} from "${name}";`).join("\n"),
  "tsconfig.json": JSON.stringify({
    compilerOptions: {
      module: "nodenext",
      strict: true,
      exactOptionalPropertyTypes: true,
      skipLibCheck: false,
      noEmit: true,
      types: ["node"],
      typeRoots: [`${root}/node_modules/@types`],
    },
  }),
};

/** It loads every subpath, and then uses what needs a binary, an embedded file or a dependency. */
const app = (load) => `
async function main() {
  const parts = [${subpaths.map(load).join()}];
  const all = Object.assign({}, ...parts);
  const config = all.parseConfig("default_model: openai/m");
  const provider = new all.OpenAIProvider({ model: "m", baseUrl: process.argv[2] });
  const store = await all.openSqliteStore("runs-" + process.pid + ".db");
  const agents = { helper: new all.Agent({ provider }) };
  const authenticate = () => ({ owner: "me", isAdmin: true });
  const handler = all.createHandler({ agents, store, authenticate, log() {} });
  const server = process.getBuiltinModule("node:http").createServer(handler.listener);
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  const url = "http://127.0.0.1:" + server.address().port;

  const body = JSON.stringify({ model: "helper", messages: [{ role: "user", content: "Hi" }] });
  const headers = { "content-type": "application/json" };
  const completion = await (await fetch(url + "/v1/chat/completions", { method: "POST", headers, body })).json();
  const mcp = await all.connectMcp({ own: { url: url + "/mcp" } });
  const studio = await (await fetch(url + "/studio")).text();
  all.resolvePipeline({ provider });
  console.log(completion.choices[0].message.content, (await store.listRuns())[0].status, mcp.tools.list().length);
  console.log(config.data.default_model, studio.includes("Waiting for you"));
  await mcp.close();
  await handler.close();
  await store.close();
  server.close();
}
main();`;
const WORKED = { code: 0, stdout: "Hello. done 1\nopenai/m true\n", stderr: "" };

const cwd = mkdtempSync(join(tmpdir(), "agentlite-install-"));
const installed = join(cwd, "node_modules/agentlite");
const filesIn = (folder) =>
  readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name));
const runApp = async (file, options = {}) =>
  startNode([file, (await modelServer(says("Hello."))).baseUrl], { cwd, ...options }).done;

beforeAll(() => {
  const files = {
    "package.json": "{}",
    "app.mjs": app((name) => `await import("${name}")`),
    "app.cjs": app((name) => `require("${name}")`),
    ...typed,
  };
  for (const [name, text] of Object.entries(files)) writeFileSync(join(cwd, name), text);
  const npm = (...args) =>
    execFileSync("npm", [...args, "--silent", "--ignore-scripts"], { cwd, encoding: "utf8" }).trim();
  // This fails if a dependency asks for a newer Node than the one that runs the tests.
  npm("install", "--engine-strict", `./${npm("pack", root).split("\n").at(-1)}`);
});
afterAll(() => rmSync(cwd, { recursive: true, force: true }));

test("it is smaller than Mastra", () => {
  const bytes = filesIn(join(cwd, "node_modules")).reduce((sum, file) => sum + statSync(file).size, 0);
  expect(bytes).toBeLessThan(MAX_INSTALLED_BYTES);
});

test("only the libraries of its pages, its terminal and its prices are copied in, each with its licence", () => {
  const list = readFileSync(join(installed, "dist/THIRD-PARTY-LICENCES.txt"), "utf8");
  const names = Array.from(list.matchAll(/^(\S+) [\d.]+ \([^)]+\)$/gm), ([, name]) => name);
  expect(new Set(names)).toEqual(
    new Set([
      "@dagrejs/dagre",
      "diff",
      "marked",
      "preact",
      "@earendil-works/pi-tui",
      "get-east-asian-width",
      "@pydantic/genai-prices",
    ]),
  );
  expect(list).not.toContain("(undefined)");
});

test("a stack trace names our functions, and with source maps their files", async () => {
  writeFileSync(join(cwd, "throws.mjs"), 'import { Agent } from "agentlite"; new Agent({ provder: 1 });');
  const traceOf = async (...flags) => (await startNode([...flags, "throws.mjs"], { cwd }).done).stderr;
  expect(await traceOf()).toMatch(/at define [^]*at new Agent \(.*dist\/chunks\/core\.js/);
  expect(await traceOf("--enable-source-maps")).toMatch(/at new Agent \(.*src\/agent\/agent\.ts:\d+/);
});

test("the links of its docs lead to files that it has", () => {
  const pages = filesIn(installed).filter((file) => file.endsWith(".md"));
  const targets = pages.flatMap((page) =>
    [...readFileSync(page, "utf8").matchAll(/\]\((?!https?:|#)([^)#]+)/g)].map(([, to]) => join(dirname(page), to!)),
  );
  expect(targets).toContain(join(installed, "docs/agents.md"));
  expect(targets.filter((target) => !existsSync(target))).toEqual([]);
});

test("its types are sound", async () => {
  expect(await startNode([`${root}/node_modules/.bin/tsc`], { cwd }).done).toMatchObject({ code: 0, stdout: "" });
});

test("its command runs an agent, and names the peer that the embedded model needs", async () => {
  const { baseUrl } = await modelServer(says("Hello."));
  const command = (...args) => startNode(["node_modules/.bin/agentlite", "run", ...args, "Hi"], { cwd }).done;
  expect(await command("--model", "openai/m", "--base-url", baseUrl)).toMatchObject({ code: 0, stdout: "Hello.\n" });
  expect(await command("--model", "local")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("npm install node-llama-cpp"),
  });
});

test.each(["app.mjs", "app.cjs"])("%s works", async (file) => {
  expect(await runApp(file)).toEqual(WORKED);
});

test.each([
  ["Bun", () => program("BUN", "bun", "conda-forge has bun")],
  ["a newer Node", () => program("NEWER_NODE", "node", "24 or later")],
])("the app works on %s", async (_, findRuntime) => {
  expect(await runApp("app.mjs", { runtime: findRuntime() })).toEqual(WORKED);
});

test.each([
  ["esm", "bundle.mjs"],
  ["cjs", "bundle.cjs"],
] as const)("the app works as one %s file made by esbuild", async (format, outfile) => {
  const options = { absWorkingDir: cwd, entryPoints: ["app.mjs"], bundle: true, platform: "node" as const };
  // As the docs say, an ES module needs this for the dependencies that are CommonJS.
  const js =
    format === "esm" ? 'const require = process.getBuiltinModule("node:module").createRequire(import.meta.url);' : "";
  expect(buildSync({ ...options, format, outfile, banner: { js }, logLevel: "silent" }).warnings).toEqual([]);
  expect(await runApp(outfile)).toEqual(WORKED);
});

test("the root entry bundles for a browser", () => {
  const stdin = { contents: 'export * from "agentlite"; export * from "agentlite/testing";', resolveDir: cwd };
  const { outputFiles } = buildSync({ stdin, bundle: true, platform: "browser", format: "esm", write: false });
  expect(outputFiles[0]!.text).toContain("OpenAIProvider");
});
