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

const MAX_INSTALLED_BYTES = 4_000_000;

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
      // Whoever imports `agentlite/otel` has this peer.
      paths: { "@opentelemetry/api": [`${root}/node_modules/@opentelemetry/api/build/src/index.d.ts`] },
      typeRoots: [`${root}/node_modules/@types`],
    },
  }),
};

/** It loads every subpath, and then uses what needs a binary, an embedded file or a bundled package. */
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
  npm("install", `./${npm("pack", root).split("\n").at(-1)}`);
});
afterAll(() => rmSync(cwd, { recursive: true, force: true }));

test("without the SQLite driver it takes less than 4 MB", () => {
  const isDriver = (file) => /node_modules.(@photostructure|node-addon-api|node-gyp-build)/.test(file);
  const bytes = filesIn(join(cwd, "node_modules"))
    .filter((file) => !isDriver(file))
    .reduce((sum, file) => sum + statSync(file).size, 0);
  expect(bytes).toBeLessThan(MAX_INSTALLED_BYTES);
});

test("what is bundled is listed with its version and its licence", () => {
  const list = readFileSync(join(installed, "dist/THIRD-PARTY-LICENCES.txt"), "utf8");
  for (const name of ["zod", "yaml", "hono", "preact", "@modelcontextprotocol/client", "@pydantic/genai-prices"]) {
    const { version, license } = JSON.parse(readFileSync(`${root}/node_modules/${name}/package.json`, "utf8"));
    expect(list).toContain(`${name} ${version} (${license})`);
  }
  expect(list).not.toContain("(undefined)");
});

test("the links of its docs lead to files that it has", () => {
  const pages = filesIn(installed).filter((file) => file.endsWith(".md"));
  const targets = pages.flatMap((page) =>
    [...readFileSync(page, "utf8").matchAll(/\]\((?!https?:|#)([^)#]+)/g)].map(([, to]) => join(dirname(page), to!)),
  );
  expect(targets).toContain(join(installed, "docs/agents.md"));
  expect(targets.filter((target) => !existsSync(target))).toEqual([]);
});

test("its types are sound without the packages that it bundles", async () => {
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
  expect(buildSync({ ...options, format, outfile, logLevel: "silent" }).warnings).toEqual([]);
  expect(await runApp(outfile)).toEqual(WORKED);
});

test("the root entry bundles for a browser", () => {
  const stdin = { contents: 'export * from "agentlite"; export * from "agentlite/testing";', resolveDir: cwd };
  const { outputFiles } = buildSync({ stdin, bundle: true, platform: "browser", format: "esm", write: false });
  expect(outputFiles[0]!.text).toContain("OpenAIProvider");
});
