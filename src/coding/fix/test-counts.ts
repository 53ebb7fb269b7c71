import { plural } from "../../util/index.ts";
import type { TestCounts } from "./state.ts";

/** A runner stopped at a failure, or could not load a file, and so did not count all the tests. */
const PARTIAL =
  /^error: test failed, to rerun|stopping after \d+ failures|errors? during collection|Failed Suites|Test suite failed to run|^\s*(error: )?'test failed'$|\[(build|setup) failed\]|^panic: |^\[INFO\] .* SKIPPED$/m;

/** What the runner's summary says, for node:test, vitest, Jest, Mocha, pytest, unittest, cargo, Maven and `go test -v`. */
export function readCounts(output: string): TestCounts | undefined {
  const counts = readSummary(output);
  return counts && PARTIAL.test(output) ? { ...counts, isPartial: true } : counts;
}

function readSummary(output: string): TestCounts | undefined {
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
    return `The command passes, but only ${plural(after.ran, "test")} ran, and ${before.ran} did before.`;
  // Skipped tests that the failing run never reached were not counted either.
  return !before.isPartial && before.ran > 0 && after.skipped > before.skipped
    ? `The command passes, but skips ${plural(after.skipped, "test")}, and skipped ${before.skipped} before.`
    : undefined;
}
