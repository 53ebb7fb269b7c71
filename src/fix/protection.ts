import type { Edit, TestCounts } from "./state.ts";

const TEST =
  /(^|\/)(tests?|specs?|__tests__|__snapshots__|__mocks__|testdata|fixtures)\/|(^|\/)(test_[^/]*|tests?\.\w+|test-[^/]*)$|[._-](test|spec)\.\w+$|(Tests?|IT)\.(java|kt|cs)$|\.snap$/;
const RUNNER =
  /(^|\/)(package\.json|(vitest|vite|jest|karma|playwright|babel|ava)\.(config|workspace|setup)\.\w+|\.mocharc[^/]*|\.npmrc|tsconfig[^/]*\.json|conftest\.py|sitecustomize\.py|(pytest|tox)\.ini|pyproject\.toml|setup\.cfg|noxfile\.py|(GNU)?[Mm]akefile|Cargo\.toml|go\.mod|pom\.xml|build\.gradle[^/]*)$|(^|\/)(node_modules|\.github|\.cargo)\//;
/** Ways to make a command succeed without doing its work. */
const ESCAPES =
  /\b(_?exit|Exit|reallyExit|SystemExit)["'\]]*\s*\((?!\s*[1-9"'])[^()\n]*\)?|(?<![.\w])quit\(\)|raise SystemExit\s*$|\bexit 0\b|\bexitCode\s*=\s*0|uncaughtException|unhandledRejection|excepthook|@ts-(nocheck|ignore|expect-error)|\b(pytest\.(skip|exit|xfail)|SkipTest)\b|\bassert(\.\w+)?\s*=[^=]/gm;

export function isTest(path: string): boolean {
  return TEST.test(path);
}

export function isRunnerConfig(path: string): boolean {
  return RUNNER.test(path);
}

/** Why these edits could make a command pass without fixing anything. `checks` are the scripts that the command names. */
export function whyNoFix(
  edits: readonly Edit[],
  { checks, allowTestEdits }: { checks: readonly string[]; allowTestEdits: boolean },
): string | undefined {
  for (const { path, encoding, before, after } of edits) {
    const [old = "", now = ""] = [before ?? "", after].map((text) => Buffer.from(text, encoding).toString());
    const inlineTests = (text: string): string => /#\[(cfg\(test\)|test)\][^]*/.exec(text)?.[0].trim() ?? "";
    if (
      !allowTestEdits &&
      (isTest(path) || isRunnerConfig(path) || checks.includes(path) || inlineTests(old) !== inlineTests(now))
    ) {
      return `It changes the tests or their configuration (${path}), which are protected. Fix the source instead.`;
    }
    const escapes = now.match(ESCAPES) ?? [];
    if (escapes.length > (old.match(ESCAPES)?.length ?? 0))
      return `It adds ${escapes.at(-1)} to ${path}, which hides the failure and does not fix it.`;
  }
  return undefined;
}

/** What the runner's summary says, for node:test, vitest, Jest, Mocha, pytest, unittest, cargo, Maven and `go test -v`. */
export function readCounts(output: string): TestCounts | undefined {
  const sum = (text: string, pattern: RegExp): number =>
    [...text.matchAll(pattern)].reduce((total, [, n]) => total + Number(n), 0);
  if (/^[#ℹ] tests \d+/m.test(output)) {
    const skipped = sum(output, /^[#ℹ] (?:skipped|todo) (\d+)/gm);
    return { ran: sum(output, /^[#ℹ] tests (\d+)/gm) - skipped, skipped };
  }
  const summary = output
    .match(
      /^\s*Tests:? +\d+ \w.*|^[= ]*\d+ (?:passed|failed|skipped|errors?)\b.* in [\d.]+s.*|^test result: .*|^\s+\d+ (?:passing|failing|pending)\b/gm,
    )
    ?.join("\n");
  if (summary) {
    return {
      ran: sum(summary, /(\d+) (?:passed|failed|passing|failing)/g),
      skipped: sum(summary, /(\d+) (?:skipped|todo|ignored|pending|xfailed|deselected)/g),
    };
  }
  const [, total, omitted] =
    /^Ran (\d+) tests? in(?:[^]*skipped=(\d+))?/m.exec(output) ??
    [...output.matchAll(/Tests run: (\d+),.*Skipped: (\d+)/g)].at(-1) ??
    [];
  if (total) return { ran: Number(total) - Number(omitted ?? 0), skipped: Number(omitted ?? 0) };
  if (!/^=== RUN /m.test(output)) return undefined;
  return {
    ran: output.match(/^\s*--- (PASS|FAIL)/gm)?.length ?? 0,
    skipped: output.match(/^\s*--- SKIP/gm)?.length ?? 0,
  };
}

/** Why a passing run proves less than the failing one did. */
export function whyFewerTests(before: TestCounts | undefined, after: TestCounts | undefined): string | undefined {
  if (!before) return undefined;
  if (!after) return "The command passes, but the test runner no longer prints its summary.";
  if (after.ran < before.ran)
    return `The command passes, but only ${after.ran} tests ran, and ${before.ran} did before.`;
  // When no test could even be loaded, the skipped ones were not counted either.
  const isComparable = after.ran + after.skipped <= before.ran + before.skipped || before.ran > 1;
  return isComparable && after.skipped > before.skipped
    ? `The command passes, but ${after.skipped} tests are skipped, and ${before.skipped} were before.`
    : undefined;
}
