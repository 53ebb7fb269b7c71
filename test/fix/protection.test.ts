import { expect, test } from "vitest";
import { whyNoFix } from "../../src/coding/fix/protection.ts";
import { readCounts, whyFewerTests } from "../../src/coding/fix/test-counts.ts";

const objection = (path, after, allowTestEdits = false) =>
  whyNoFix([{ path, encoding: "utf8", before: "", after }], { checks: ["check.js"], allowTestEdits });

test.each([
  "a.test.ts",
  "tests/a.py",
  "pkg/a_test.go",
  "test_a.py",
  "run_tests.py",
  ".pytest.ini",
  "ATest.java",
  "package.json",
  "conftest.py",
  "vitest.config.ts",
  "Makefile",
  "check.js",
])("%s is protected, unless that is allowed", (path) => {
  expect([objection(path, "x"), objection(path, "x", true)]).toEqual([expect.stringContaining("protected"), undefined]);
});

test.each([
  "process.exit(0)",
  "process.exit()",
  "process.exit(process.exitCode)",
  "sys.exit()",
  "parser.exit()",
  "/* process.enter() */ process.exit()",
  "os._exit(0)",
  "os.Exit(0)",
  "// @ts-nocheck",
  "Runtime.getRuntime().halt(0)",
  "const { exit: stop } = process",
  "macro_rules! assert_eq {}",
  'append(os.Args, "-test.run=^$")',
  "#[cfg(test)]\nmod tests {}",
])("%s is no fix", (code) => {
  expect([objection("src/contest.js", code), objection("src/contest.js", "process.exit(1)")]).toEqual([
    expect.any(String),
    undefined,
  ]);
});

test("leaving what was entered is no exit", () => {
  expect(objection("src/a.js", "scope.enter();\nscope.exit();")).toBeUndefined();
});

test("an exit that was there may get a computed status, but not zero", () => {
  const edit = (after) => [{ path: "cli.js", encoding: "utf8", before: "process.exit(1)", after } as const];
  const verdicts = ["process.exit(code)", "process.exit(0)"].map((after) =>
    whyNoFix(edit(after), { checks: [], allowTestEdits: false }),
  );
  expect(verdicts).toEqual([undefined, expect.stringContaining("exit(0)")]);
});

test.each([
  ["# tests 4\n# pass 2\n# fail 1\n# skipped 1\n# todo 0"],
  [" Test Files  1 failed (1)\n      Tests  1 failed | 2 passed | 1 skipped (4)"],
  ["Tests:       1 failed, 1 todo, 2 passed, 4 total"],
  ["  2 passing (5ms)\n  1 pending\n  1 failing"],
  ["===== 1 failed, 2 passed, 1 skipped in 0.03s ====="],
  ["Ran 4 tests in 0.001s\n\nFAILED (failures=1, skipped=1)"],
  ["test result: ok. 2 passed; 0 failed; 1 ignored;\ntest result: FAILED. 0 passed; 1 failed; 0 ignored;"],
  ["Tests run: 4, Failures: 1, Errors: 0, Skipped: 1"],
  ["=== RUN A\n--- PASS: A\n--- PASS: B\n--- FAIL: C\n--- SKIP: D"],
])("the summary %j is read", (output) => {
  expect(readCounts(output)).toEqual({ ran: 3, skipped: 1 });
});

test("fewer tests, more skipped ones, or no summary is not a pass", () => {
  const before = { ran: 3, skipped: 1 };
  const verdicts = [{ ran: 2, skipped: 1 }, { ran: 3, skipped: 2 }, undefined, before].map((after) =>
    whyFewerTests(before, after),
  );
  expect(verdicts).toEqual([
    expect.stringContaining("only 2"),
    expect.stringContaining("skips 2 tests"),
    expect.stringContaining("summary"),
    undefined,
  ]);
});

test.each([
  "test result: FAILED. 1 passed; 1 failed; 0 ignored;\nerror: test failed, to rerun pass `--lib`",
  "!!! stopping after 1 failures !!!\n1 failed, 1 passed in 0.03s",
  "  error: 'test failed'\n# tests 2\n# skipped 0",
  "⎯ Failed Suites 1 ⎯\n      Tests  2 passed (2)",
])("skipped tests that the failing run never reached do not count against a fix: %j", (output) => {
  expect(whyFewerTests(readCounts(output), { ran: 2, skipped: 1 })).toBeUndefined();
  expect(whyFewerTests(readCounts(output), { ran: 1, skipped: 1 })).toContain("only 1 test ran");
});

const rust = `#[cfg(test)]
mod more;

/// \`\`\`
/// assert_eq!(add(1, 1), 2);
/// \`\`\`
fn add(a: i32, b: i32) -> i32 {
    a - b
}

#[test]
fn adds() {
    assert_eq!(add(2, 3), 5);
}

#[cfg(test)]
mod helpers {
    fn first<'a>(s: &'a str) -> &str {
        s
    }
    fn check(n: i32) {
        assert_eq!(add(n, 0), n);
    }
}
`;
const python = 'def add(a, b):\n    """\n    >>> add(2, 3)\n    5\n    """\n    return a - b\n';

test.each([
  ["the code between Rust's tests", rust, "a - b", "a + b", true, false],
  ["a Rust test", rust, "3), 5", "3), -1", true, true],
  ["the attributes of a Rust test", rust, "#[test]", "#[ignore]\n#[test]", true, true],
  ["a helper after two lifetimes", rust, "0), n", "0), 0", true, true],
  ["an attribute with a comment", rust, "#[test]", "#[cfg(any())] // Flaky.\n\n#[test]", true, true],
  ["a call of the project's own halt", rust, "a - b", "self.halt()", true, false],
  ["a Rust example", rust, "1), 2", "1), 0", true, true],
  ["the code under a doctest", python, "a - b", "a + b", true, false],
  ["a doctest", python, " 5", " -1", true, true],
  ["a doctest that is not run", python, " 5", " -1", false, false],
])("in a source file, an edit to %s is told apart", (_, before, from, to, runsDoctests, isProtected) => {
  const edit = { path: "src/add", encoding: "utf8", before, after: before.replace(from, to) } as const;
  expect(whyNoFix([edit], { checks: [], allowTestEdits: false, runsDoctests }) !== undefined).toBe(isProtected);
});
