import { expect, test } from "vitest";
import { failingPart } from "../../src/coding/pipelines/feedback.ts";
import { detectGate, detectInstaller } from "../../src/coding/pipelines/toolchain.ts";

const npm = (more = {}) => ({ "package.json": '{"scripts":{"test":"x"},"devDependencies":{"x":"1"}}', ...more });
const PYTEST = ".venv/bin/python -m pytest";

test.each([
  [npm({ "package-lock.json": "" }), /^npm ci/, ["npm run test"]],
  [npm(), /^npm install .*--no-package-lock/, ["npm run test"]],
  [npm({ "pnpm-lock.yaml": "" }), /^pnpm install --frozen/, ["pnpm run test"]],
  [npm({ "yarn.lock": "" }), /^yarn install --frozen/, ["yarn run test"]],
  [{ "package.json": '{"scripts":{"lint":"x","typecheck":"x"}}' }, /^true$/, ["npm run lint", "npm run typecheck"]],
  [{ "uv.lock": "", "pyproject.toml": "[project]", "test_a.py": "" }, /^uv sync --frozen$/, [PYTEST]],
  [
    { "requirements.txt": "", "requirements-dev.txt": "", "test_a.py": "" },
    /-r requirements.txt -r requirements-dev.txt pytest$/,
    [PYTEST],
  ],
  [{ "pyproject.toml": "[project]\n[project.optional-dependencies]\ndev = []\ntest = []\n" }, /-e '\.\[test\]'/, []],
  [{ "pyproject.toml": '[project]\noptional-dependencies.tests = ["pytest"]\n' }, /-e '\.\[tests\]'/, []],
  [{ "test_a.py": "" }, /^$/, ["python3 -m pytest"]],
  [{ "go.mod": "" }, /^go mod download$/, ["go vet ./...", "go test ./..."]],
  [{ "Cargo.toml": "" }, /^cargo fetch$/, ["cargo test"]],
  [{ Makefile: "test:\n" }, /^$/, ["make test"]],
])("set-up and checks are detected from %j", async (files, setup, gate) => {
  const [paths, read] = [new Set(Object.keys(files)), async (path) => files[path] ?? ""];
  const { setup: found = "" } = (await detectInstaller(paths, read)) ?? {};
  expect([found, Object.values(await detectGate(paths, read, /venv|uv/.test(found)))]).toEqual([
    expect.stringMatching(setup),
    gate,
  ]);
});

test("of a log whose steps are not marked, the end is kept", () => {
  const part = failingPart(`${"noise\n".repeat(100_000)}\x1b[31mthe cause\x1b[0m\r\n`);
  expect([part.endsWith("noise\nthe cause"), part.length]).toEqual([true, 4000]);
});
