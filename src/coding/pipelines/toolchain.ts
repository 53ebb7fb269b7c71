/** What a project's files say of how to install its packages and check it. */
import { isRecord, list, record, text, tryParseJson } from "../../util/index.ts";
import { readToml } from "../fix/internal.ts";

export type Read = (path: string) => Promise<string>;

export interface Installer {
  /** Installs exactly what the lock file has. */
  readonly setup: string;
  /** Installs what a changed manifest asks for, and brings the lock file up to date. */
  readonly update: string;
}

const TEST_GROUPS = ["test", "tests", "testing", "dev"];
const PYTHON_TESTS = /(^|\/)(test_[^/]*|[^/]*_test)\.py$/;
const REQUIREMENTS = /^requirements(?:[-_](?:dev|tests?))?\.txt$|^(?:dev|test)[-_]requirements\.txt$/;

/** Nothing, for a project with no packages to install. */
export async function detectInstaller(paths: ReadonlySet<string>, read: Read): Promise<Installer | undefined> {
  const same = (command: string): Installer => ({ setup: command, update: command });
  const python = paths.has("uv.lock")
    ? { setup: "uv sync --frozen", update: "uv sync" }
    : await pipCommand(paths, read).then((command) => (command ? same(command) : undefined));
  const found = [
    await nodeInstaller(paths, read),
    python,
    paths.has("go.mod") ? { setup: "go mod download", update: "go mod download all" } : undefined,
    paths.has("Cargo.toml") ? same("cargo fetch") : undefined,
  ].filter((each) => each !== undefined);
  const joined = (field: keyof Installer): string => found.map((each) => each[field]).join(" && ");
  return found.length > 0 ? { setup: joined("setup"), update: joined("update") } : undefined;
}

async function nodeInstaller(paths: ReadonlySet<string>, read: Read): Promise<Installer | undefined> {
  if (!paths.has("package.json")) return undefined;
  const { dependencies, devDependencies, optionalDependencies, workspaces } = record(
    tryParseJson(await read("package.json")),
  );
  const wanted = [dependencies, devDependencies, optionalDependencies, workspaces];
  const isEmpty = wanted.every((each) => Object.keys(each ?? {}).length === 0) && !paths.has("pnpm-workspace.yaml");
  const npm = "npm install --no-audit --no-fund";
  const installer = paths.has("pnpm-lock.yaml")
    ? { setup: "pnpm install --frozen-lockfile", update: "pnpm install --no-frozen-lockfile" }
    : paths.has("yarn.lock")
      ? { setup: "yarn install --frozen-lockfile", update: "YARN_ENABLE_IMMUTABLE_INSTALLS=false yarn install" }
      : paths.has("package-lock.json") || paths.has("npm-shrinkwrap.json")
        ? { setup: "npm ci --no-audit --no-fund", update: npm }
        : { setup: `${npm} --no-package-lock`, update: `${npm} --no-package-lock` };
  // A change may still add its first package.
  return isEmpty ? { ...installer, setup: "true" } : installer;
}

async function pipCommand(paths: ReadonlySet<string>, read: Read): Promise<string | undefined> {
  const pyproject = await readToml(await read("pyproject.toml"));
  const forTests = (tables: unknown): string | undefined => TEST_GROUPS.find((name) => name in record(tables));
  const extra = forTests(record(pyproject.project)["optional-dependencies"]);
  const groups = record(pyproject["dependency-groups"]);
  const grouped = list(groups[forTests(groups) ?? ""]).filter((each) => /^\w[^'\n]*$/.test(text(each)));
  const isPackage = paths.has("setup.py") || "project" in pyproject || "build-system" in pyproject;
  const wanted = [
    ...[...paths].filter((path) => REQUIREMENTS.test(path)).map((path) => `-r ${path}`),
    ...(isPackage ? [`-e '.${extra ? `[${extra}]` : ""}'`] : []),
    ...grouped.map((each) => `'${text(each)}'`),
  ];
  return wanted.length > 0 ? `python3 -m venv .venv && .venv/bin/pip install -q ${wanted.join(" ")} pytest` : undefined;
}

/** `hasVenv` says that the setup makes `.venv`. */
export async function detectGate(
  paths: ReadonlySet<string>,
  read: Read,
  hasVenv: boolean,
): Promise<Record<string, string>> {
  const { scripts } = record(tryParseJson(await read("package.json")));
  if (isRecord(scripts)) {
    const manager = paths.has("pnpm-lock.yaml") ? "pnpm" : paths.has("yarn.lock") ? "yarn" : "npm";
    const candidates = { lint: ["lint"], types: ["typecheck", "type-check", "check-types"], test: ["test"] };
    const found = Object.entries(candidates).flatMap(([check, names]) => {
      const script = names.find((name) => text(scripts[name]) && !text(scripts[name]).includes("no test specified"));
      return script ? [[check, `${manager} run ${script}`]] : [];
    });
    if (found.length > 0) return Object.fromEntries(found);
  }
  if (paths.has("Cargo.toml")) return { test: "cargo test" };
  if (paths.has("go.mod")) return { lint: "go vet ./...", test: "go test ./..." };
  if (/^test\s*:/m.test(await read("Makefile"))) return { test: "make test" };
  const python = hasVenv ? ".venv/bin/python" : "python3";
  return [...paths].some((path) => PYTHON_TESTS.test(path)) ? { test: `${python} -m pytest` } : {};
}
