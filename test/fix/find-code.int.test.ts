import { mkdirSync, symlinkSync } from "node:fs";
import { expect, test } from "vitest";
import { findCode } from "../../src/coding/fix/find-code.ts";
import { Project } from "../../src/coding/fix/project.ts";
import { findRoot, Workspace } from "../../src/workspace/internal.ts";
import { tempDir } from "../support/basics.ts";

const find = (root, error, maxChars = 10_000) =>
  findCode(new Project(new Workspace(root), root), { error: error.replaceAll("ROOT", root), checks: [], maxChars });

test.each([
  ["src/a.js", "TypeError: x\n    at f (file://ROOT/src/a.js:1:5)"],
  ["my pkg/a.py", '  File "ROOT/my pkg/a.py", line 1, in f'],
  ["src/a.rs", "thread 'main' panicked at src/a.rs:1:5:"],
  ["pkg/a.go", "panic: x\n\tROOT/pkg/a.go:1 +0x1d"],
  ["src/main/java/x/A.java", "\tat x.A.f(A.java:1)"],
  ["src/a.ts", "src/a.ts(1,5): error TS2322: x"],
])("a trace leads to %s", (path, error) => {
  expect(find(tempDir({ [path]: "code", "0.js": "other" }), error).paths).toEqual([path]);
});

test("where no trace names it, the failing test's imports lead to the function", () => {
  const root = tempDir({
    "test/a.test.js": 'import { slug } from "lib";\nassert.equal(slug("A"), "a");',
    "package.json": '{ "name": "lib", "main": "index.js" }',
    "index.js": 'export * from "./src/other.js";\nexport * from "./src/slug.js";',
    "src/other.js": "export function other() {}",
    "src/slug.js": "export function slug(text) {\n  return text;\n}",
    "src/unrelated.js": "export function unrelated() {}",
  });
  expect(find(root, "AssertionError\n    at test/a.test.js:2:8")).toMatchObject({
    paths: ["src/slug.js", "index.js", "src/other.js"],
    suspects: [{ name: "slug" }],
    failingLines: 'assert.equal(slug("A"), "a");',
  });
});

test("of a large library, what the failing test calls is shown, and not its other functions, tests or benchmarks", () => {
  const filler = (name) =>
    Array.from({ length: 200 }, (_, i) => `function ${name}${i}() {\n  return ${i};\n}\n`).join("");
  const root = tempDir({
    "test/a.js": `const lib = require("..");\n${'test("passes", () => {\n  lib.other1();\n});\n'.repeat(50)}test("fails", () => {\n  assert(lib.slug("A"));\n});\n`,
    "index.js": `const { lower } = require("./text");\n${filler("other")}function slug(text) {\n  return lower(text);\n}\n`,
    "text.js": `${filler("more")}function lower(text) {\n  return "faulty";\n}\n`,
    "bench/speed.js": 'function slug() {\n  return "benchmark";\n}\n',
  });
  const { codeContext, tests } = find(root, "AssertionError\n    at test/a.js:153:3");
  expect([codeContext.includes("faulty"), /other\d|more\d|benchmark/.test(codeContext), tests]).toEqual([
    true,
    false,
    expect.stringMatching(/^[^]*lines 152 to 154[^]*"fails"/),
  ]);
});

test("Python imports are followed, and an identifier is the last resort", () => {
  const root = tempDir({
    "tests/test_a.py": "from pkg import mod",
    "src/pkg/mod.py": "from .deep import x",
    "src/pkg/deep.py": "x = 1",
    "far.rs": "fn parse_date() {\n}",
  });
  expect(find(root, "tests/test_a.py:1: failed").paths).toEqual(["src/pkg/mod.py", "src/pkg/deep.py"]);
  expect(
    find(tempDir({ "a.rs": "fn other() {\n}", "far.rs": "fn parse_date() {\n}" }), "parse_date gave 0").paths,
  ).toEqual(["far.rs"]);
});

test("in a monorepo, a workspace link and a built file lead back to the source", () => {
  const root = tempDir({
    ".git/x": "",
    ".gitignore": "dist\n",
    "packages/u/dist/a.js": "built",
    "packages/u/src/a.ts": "source",
    "packages/u/dist/bundle.js": "built",
    "packages/u/dist/bundle.js.map": '{ "sources": ["../code/b.ts"] }',
    "packages/u/code/b.ts": "source",
  });
  mkdirSync(`${root}/node_modules`);
  symlinkSync("../packages/u", `${root}/node_modules/u`);
  expect(find(root, "at ROOT/node_modules/u/dist/a.js:1:1\nat ROOT/packages/u/dist/bundle.js:1:1").paths).toEqual([
    "packages/u/src/a.ts",
    "packages/u/code/b.ts",
  ]);
  expect(findRoot(`${root}/packages/u`)).toBe(root);
});

test("a file that is too large is shown around the failure, within the limit", () => {
  const { codeContext } = find(
    tempDir({ "a.js": `${"// filler\n".repeat(5000)}function bad() {\n  boom();\n}\n` }),
    "at a.js:5002:3",
    2000,
  );
  expect(codeContext).toContain("boom()");
  expect(codeContext.length).toBeLessThan(2000);
});
