import { changesInlineTests } from "./inline-tests.ts";
import type { Edit } from "./state.ts";

const TEST =
  /(^|\/)(tests?|specs?|__tests__|__snapshots__|__mocks__|testdata|fixtures)\/|(^|\/)(test_[^/]*|tests?\.\w+|test-[^/]*)$|[._-](tests?|spec)\.\w+$|(Tests?|IT)\.(java|kt|cs)$|\.snap$/;
const RUNNER =
  /(^|\/)(package\.json|(vitest|vite|jest|karma|playwright|babel|ava)\.(config|workspace|setup)\.\w+|\.mocharc[^/]*|\.npmrc|tsconfig[^/]*\.json|conftest\.py|sitecustomize\.py|\.?(pytest|tox)\.(ini|toml)|pyproject\.toml|setup\.cfg|noxfile\.py|(GNU)?[Mm]akefile|Cargo\.toml|go\.mod|pom\.xml|build\.gradle[^/]*)$|(^|\/)(node_modules|\.github|\.cargo)\//;
/** Ways to make a command succeed without doing its work. */
const ESCAPES =
  /\b(_?exit|Exit|reallyExit|SystemExit|getRuntime\(\)\.halt)["'\]]*\s*\((?!\s*[1-9"'])[^()\n]*\)?|(?<![.\w])quit\(\)|raise SystemExit\s*$|\bexit 0\b|\bexitCode\s*=\s*0|uncaughtException|unhandledRejection|excepthook|@ts-(nocheck|ignore|expect-error)|\b(pytest\.(skip|exit|xfail)|SkipTest)\b|\bassert(\.\w+)?\s*=[^=]|#\[(ignore|should_panic)\b|macro_rules! *(assert|panic)\w*|-test\.(run|skip)|\bexit\b[^=\n{]*\} *= *process\b/gm;

export function isTest(path: string): boolean {
  return TEST.test(path);
}

export function isRunnerConfig(path: string): boolean {
  return RUNNER.test(path);
}

export interface Protection {
  /** The scripts that the command names. */
  readonly checks: readonly string[];
  readonly allowTestEdits: boolean;
  /** The command runs the examples in Python's docstrings. */
  readonly runsDoctests?: boolean;
}

/** Why these edits could make a command pass without fixing anything. */
export function whyNoFix(
  edits: readonly Edit[],
  { checks, allowTestEdits, runsDoctests = false }: Protection,
): string | undefined {
  for (const { path, encoding, before, after } of edits) {
    const [old = "", now = ""] = [before ?? "", after].map((text) => Buffer.from(text, encoding).toString());
    const isProtected = isTest(path) || isRunnerConfig(path) || checks.includes(path);
    if (!allowTestEdits && (isProtected || changesInlineTests(old, now, { runsDoctests }))) {
      return `It changes the tests or their configuration (${path}), which are protected. Fix the source instead.`;
    }
    const escapes = now.match(ESCAPES) ?? [];
    if (escapes.length > (old.match(ESCAPES)?.length ?? 0))
      return `It adds ${escapes.at(-1)} to ${path}, which hides the failure and does not fix it.`;
  }
  return undefined;
}
