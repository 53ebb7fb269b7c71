import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { parseConfig } from "agentlite/config";
import { beforeAll, expect, test } from "vitest";
import { root, tempDir } from "./support/basics.ts";
import { startNode } from "./support/cli.ts";
import { modelServer, says } from "./support/server.ts";

const pages = [
  "README.md",
  "CONTRIBUTING.md",
  "CHANGELOG.md",
  "src/README.md",
  "bench/README.md",
  ...readdirSync(`${root}/docs`)
    .filter((name) => name.endsWith(".md"))
    .map((name) => `docs/${name}`),
];
const read = (page) => readFileSync(join(root, page), "utf8");
const blocks = (language) =>
  pages.flatMap((page) =>
    [...read(page).matchAll(new RegExp(`^\`\`\`${language}\n([^]*?)^\`\`\``, "gm"))].map(([, code], i) => ({
      name: `${page.replace(/\W/g, "-")}-${i + 1}`,
      code: code!,
    })),
  );
const out = `${root}/.tmp/docs`;

// Inside the package, so that "agentlite" is the build with its published types.
beforeAll(() => {
  rmSync(out, { recursive: true, force: true });
  mkdirSync(out, { recursive: true });
  for (const { name, code } of blocks("ts")) writeFileSync(`${out}/${name}.ts`, code);
  const compilerOptions = {
    strict: true,
    module: "nodenext",
    target: "es2023",
    lib: ["esnext"],
    types: ["node"],
    skipLibCheck: true,
    rootDir: ".",
  };
  writeFileSync(`${out}/tsconfig.json`, JSON.stringify({ compilerOptions }));
  expect(spawnSync("npx", ["tsc", "-p", out], { encoding: "utf8" }).stdout).toBe("");
});

test.each(blocks("ts"))("$name runs, and prints what its comments say", async ({ name, code }) => {
  const env = {
    ...process.env,
    CI: "",
    MODEL_URL: (await modelServer(says("Hello."))).baseUrl,
    PATH: `${root}/node_modules/.bin:${process.env.PATH}`,
  };
  const result = await startNode([`${out}/${name}.js`], { cwd: tempDir(), env }).done;
  expect(result, result.stderr).toMatchObject({ code: 0 });
  for (const [, printed] of code.matchAll(/console\.log\(.*\); \/\/ (.*)/g)) expect(result.stdout).toContain(printed);
});

test.each(blocks("yaml"))("$name is a valid config", ({ code }) => {
  expect(() => parseConfig(code, { env: new Proxy({}, { get: () => "set" }) })).not.toThrow();
});

const anchorsOf = (path) =>
  [...readFileSync(path, "utf8").matchAll(/^#+ (.*)/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );

test.each(pages)("the links in %s lead to files in the repository, and to their headings", (page) => {
  const links = [...read(page).matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)];
  const broken = links.filter(([, file, anchor]) => {
    const path = file ? join(root, dirname(page), file) : join(root, page);
    return !existsSync(path) || (anchor && !anchorsOf(path).includes(anchor));
  });
  expect(broken.map(([link]) => link)).toEqual([]);
});

test("the package is well-formed", () => {
  expect(
    execFileSync("npx", ["publint", "--strict", "--level", "warning", "--pack", "false"], {
      cwd: root,
      encoding: "utf8",
    }),
  ).toContain("All good");
});
