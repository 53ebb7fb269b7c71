/** Takes from a test runner's output what says nothing about its failures. Output that is not recognised stays. */

/** From such a line on, a runner reports only what failed: Mocha, Jest, Vitest, pytest and node:test. */
const REPORTS = [
  /^ +\d+ passing\b.*\n(?: +\d+ pending\n)? +\d+ failing$/m,
  /^Summary of all failing tests$/m,
  /^⎯+ Failed (?:Suites|Tests) \d+ ⎯+$/m,
  /^=+ (?:ERRORS|FAILURES) =+$/m,
  // Why a whole file failed is told only further up.
  /^✖ failing tests:$(?![^]*^\s*'test failed'$)/m,
];

/** What passed or was skipped. */
const PASSES = [
  /^\s*(ok \d+\b|1\.\.\d+$|# Subtest: )/,
  /^\s*([✔✓√↓○﹣▶] |PASS\b)/,
  /^\S.* \.\.\. (ok|ignored|skipped)\b|^\S+::\S.* (PASSED|SKIPPED)\b/,
  /^(ok|\?) +\t|^\s*--- (PASS|SKIP): /,
  /^test result: ok\.|^running \d+ tests?$|^ +(Compiling|Finished|Running|Doc-tests|Downloaded|Downloading) /,
];

/** The runtime's own frames, timings, tables of coverage and the runner's bookkeeping. */
const NOISE = [
  /\(node:|at node:|^node:|at \/rustc\/|^ +\d+: (__rustc|core|std)::/,
  // A frame in an installed package. An error's message may name one too, and stays.
  /^(?=.*(\/node_modules\/|site-packages\/))(?!E |\s*\w*Error\b)(\s*at |.*(:\d+\)?$|", line \d|:\d+:( |$)))/,
  /^\s*(duration_ms:|failureType:|type: '|---$|\.\.\.$|TAP version|Node\.js v|throw err;|generatedMessage:)/,
  /^\s*(code: 'ERR_|name: '|operator:|diff: '|stack: \|)|^[#ℹ] (suites|cancelled|duration_ms)/,
  /^[^|]*\|( +[\d.]+ +\|){4}|^-+(\|-+)+$|^(_ )+_?$/,
];

const PYTEST_WARNINGS = /^=+ warnings summary =+$[^]*?(?=^=+ \w)/m;

export function onlyFailures(output: string): string {
  const start = REPORTS.map((report) => output.search(report)).find((at) => at !== -1) ?? 0;
  const lines = output.slice(start).replace(PYTEST_WARNINGS, "").split("\n");
  const unwanted = [...PASSES, ...NOISE];
  return withoutPassedTap(withoutPassedGo(lines))
    .filter((line) => !unwanted.some((pattern) => pattern.test(line)))
    .join("\n")
    .replace(/\n{3,}/g, "\n\n")
    .trim();
}

/** TAP has a test's name as a comment before its results, and may have a block of YAML after each. */
function withoutPassedTap(lines: readonly string[]): string[] {
  const kept: string[] = [];
  /** Where the comments are that no result has followed yet. */
  let comments: number[] = [];
  let isInPassedBlock = false;
  for (const [index, line] of lines.entries()) {
    const isPass = /^\s*ok \d+\b/.test(line);
    if (isInPassedBlock) isInPassedBlock = line.trim() !== "...";
    else if (isPass) isInPassedBlock = lines[index + 1]?.trim() === "---";
    else kept.push(line);
    if (/^\s*not ok\b/.test(line)) comments = [];
    if (!/^\s*# /.test(line) || isInPassedBlock) continue;
    // A new comment after only passes shows that the earlier ones were about a test that passed.
    if (comments.length > 0 && hasPassBefore(lines, index)) {
      for (const at of comments.reverse()) kept.splice(at, 1);
      comments = [];
    }
    comments.push(kept.length - 1);
  }
  return kept;
}

/** Whether the lines since the last comment hold a pass. */
function hasPassBefore(lines: readonly string[], index: number): boolean {
  for (let at = index - 1; at >= 0 && !/^\s*# /.test(lines[at]!); at--)
    if (/^\s*ok \d+\b/.test(lines[at]!)) return true;
  return false;
}

/** `go test -v` prints each test's log after its name, and its verdict later. */
function withoutPassedGo(lines: readonly string[]): string[] {
  const passed = new Set(lines.map((line) => /^\s*--- (?:PASS|SKIP): (\S+)/.exec(line)?.[1]).filter(Boolean));
  let current: string | undefined;
  return lines.filter((line) => {
    if (!line.startsWith(" ") || /^\s*--- /.test(line)) current = /^=== (?:RUN|CONT|NAME|PAUSE) +(\S+)/.exec(line)?.[1];
    return !passed.has(current);
  });
}
