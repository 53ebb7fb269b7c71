import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { root, tempDir } from "../support/basics.ts";
import { startNode } from "../support/cli.ts";
import { modelServer, says } from "../support/server.ts";

const program = `import { Agent, OpenAIProvider } from "agentlite";
import { createRequire } from "node:module";
const { exports } = createRequire(import.meta.url)("agentlite/package.json");
for (const path of Object.keys(exports)) if (!path.endsWith(".json")) await import("agentlite" + path.slice(1));
console.log(await new Agent({ provider: new OpenAIProvider({ model: "m", baseUrl: process.argv[2] }) }).run("Hi"));`;

const subpaths = Object.keys(JSON.parse(readFileSync(`${root}/package.json`, "utf8")).exports);
const typed = {
  "all.mts": subpaths
    .filter((path) => !path.endsWith(".json"))
    .map((path, index) => `export * as part${index} from "agentlite${path.slice(1)}";`)
    .join("\n"),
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

test("the tarball, installed in an empty folder, has sound types, and runs an agent through the library and the command", async () => {
  const cwd = tempDir({ "package.json": "{}", "main.mjs": program, ...typed });
  const npm = (...args) =>
    execFileSync("npm", [...args, "--silent", "--ignore-scripts"], { cwd, encoding: "utf8" }).trim();
  npm("install", `./${npm("pack", root).split("\n").at(-1)}`);
  const { baseUrl } = await modelServer(says("Hello."));
  const command = (...args) => startNode(["node_modules/.bin/agentlite", "run", ...args, "Hi"], { cwd }).done;

  expect(await startNode(["main.mjs", baseUrl], { cwd }).done).toEqual({ code: 0, stdout: "Hello.\n", stderr: "" });
  expect(await command("--model", "openai/m", "--base-url", baseUrl)).toMatchObject({ code: 0, stdout: "Hello.\n" });
  expect(await startNode([`${root}/node_modules/.bin/tsc`], { cwd }).done).toMatchObject({ code: 0, stdout: "" });
  expect(await command("--model", "local")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("npm install node-llama-cpp"),
  });
});
