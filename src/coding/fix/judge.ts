/** What `fix`, `resolve` and `revise` all ask before they say that a change passes. Test counts are in test-counts.ts. */
import { isRecord, record, tryParseJson } from "../../util/index.ts";

const TOOLS =
  "vitest vite jest karma playwright cypress babel ava mocha nyc c8 eslint biome oxlint prettier stylelint knip dprint turbo nx";
const NAMES = TOOLS.replaceAll(" ", "|");
/** Files that say nothing but how the checks are run. */
const CHECK_CONFIG = new RegExp(
  `(^|/)(${[
    String.raw`(${NAMES})\.((config|workspace|setup)\.\w+|jsonc?)`,
    String.raw`\.(${NAMES}|swc|markdownlint)(rc[^/]*|ignore)`,
    String.raw`\.(npmrc|yarnrc[^/]*|editorconfig|flake8|coveragerc|rubocop\.yml|rspec|shellcheckrc|golangci\.\w+|pre-commit-config\.yaml)`,
    String.raw`[tj]sconfig[^/]*\.json|pyrightconfig\.json|deno\.jsonc?|bunfig\.toml|agentlite\.ya?ml`,
    String.raw`conftest\.py|(site|user)customize\.py|noxfile\.py|setup\.cfg|\.?pylintrc`,
    String.raw`\.?(pytest|tox|mypy|ruff|clippy|rustfmt|nextest)\.(ini|toml)`,
    "(GNU)?[Mm]akefile|[Jj]ustfile|Rakefile",
  ].join("|")})$|(^|/)(node_modules|\\.cargo|\\.husky)/`,
);
/** These also say what a project depends on. */
const MANIFEST = /(^|\/)(package\.json|pyproject\.toml|Cargo\.toml|go\.mod|pom\.xml|build\.gradle[^/]*)$/;
const PACKAGE_FIELDS = ["scripts", "config", "eslintConfig", "eslintIgnore", "workspaces", ...TOOLS.split(" ")];
/** Comments and marks that turn a check off where they stand. */
const SUPPRESSION =
  /\b(eslint|oxlint|stylelint)-disable|\b(biome|prettier|deno-lint)-ignore|@ts-(nocheck|ignore|expect-error)|#\s*(noqa|nosec|type:\s*ignore|(ruff|flake8): *noqa|(pylint|shellcheck):? *disable|(mypy|pyright): *ignore)|\/\/\s*nolint|#!?\[allow\(|@SuppressWarnings|rubocop:disable/g;

export function isCheckConfig(path: string): boolean {
  return CHECK_CONFIG.test(path);
}

export function isManifest(path: string): boolean {
  return MANIFEST.test(path);
}

/** A suppression that the new text has more of than the old. */
export function addedSuppression(before: string, after: string): string | undefined {
  const [old, now] = [before, after].map((text) => [...text.matchAll(SUPPRESSION)].map(([found]) => found));
  return now!.length > old!.length ? now!.at(-1) : undefined;
}

/** A manifest with the base's settings for its checks, and all else as it is now. Nothing, if those have not changed. */
export async function withBaseChecks(path: string, before: string, after: string): Promise<string | undefined> {
  if (path.endsWith("package.json")) {
    const [old, now] = [record(tryParseJson(before.trim())), record(tryParseJson(after.trim()))];
    const changed = PACKAGE_FIELDS.filter((field) => JSON.stringify(old[field]) !== JSON.stringify(now[field]));
    const restored = { ...now, ...Object.fromEntries(changed.map((field) => [field, old[field]])) };
    return changed.length > 0 ? `${JSON.stringify(restored, null, 2)}\n` : undefined;
  }
  if (!path.endsWith(".toml")) return undefined;
  const { stringify } = await import("smol-toml");
  const [old, now] = await Promise.all([readToml(before), readToml(after)]);
  const table = path.endsWith("Cargo.toml") ? "lints" : "tool";
  if (JSON.stringify(old[table]) === JSON.stringify(now[table])) return undefined;
  return stringify({ ...now, [table]: isRecord(old[table]) ? old[table] : {} });
}

/** A file that is not valid has no settings. */
export async function readToml(text: string): Promise<Record<string, unknown>> {
  const { parse } = await import("smol-toml");
  try {
    return parse(text);
  } catch {
    return {};
  }
}
