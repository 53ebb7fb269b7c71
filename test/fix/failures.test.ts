import { expect, test } from "vitest";
import { onlyFailures } from "../../src/coding/fix/failures.ts";

// In each output, "fine" marks what passed, and "broken" and "2 != 3" what must stay.
test.each([
  [
    "tape",
    "# fine\nok 1 fine\n# broken\nok 2 fine\nnot ok 3 equal\n  ---\n    actual: 2 != 3\n  ...\n# fine\nok 4 fine\n\n1..4\n# tests 4",
  ],
  [
    "node:test as TAP",
    "# Subtest: fine\nok 1 - fine\n  ---\n  note: fine\n  ...\nnot ok 2 - broken\n  ---\n  error: '2 != 3'\n  ...",
  ],
  ["node:test", "✔ fine (1ms)\nfine log\n✖ broken\n\n✖ failing tests:\n\n✖ broken (6ms)\n  AssertionError: 2 != 3"],
  ["node:test, with a file that crashed", "Error: 2 != 3\n✔ fine\n\n✖ failing tests:\n\n✖ broken.js\n  'test failed'"],
  [
    "Mocha",
    "  fine group\n    ✔ fine\n    1) broken\n\n  1 passing (9ms)\n  1 failing\n\n  1) broken:\n     Error: 2 != 3",
  ],
  [
    "Jest",
    "PASS ./fine.test.js\nFAIL ./a.test.js\n  ✓ fine (2 ms)\n  ○ skipped fine\n  ● broken\n    2 != 3\nfine.js | 90 | 80 | 100 | 90 | 3",
  ],
  [
    "Vitest",
    " ✓ fine.test.js (1 test)\nfine log\n⎯⎯⎯ Failed Tests 1 ⎯⎯⎯\n FAIL  a.test.js > broken\nAssertionError: 2 != 3",
  ],
  [
    "pytest",
    "a.py::fine PASSED\n=== FAILURES ===\n__ broken __\nE   2 != 3\n=== warnings summary ===\nfine\n=== 1 failed in 1s ===",
  ],
  ["unittest", "fine (a.Tests) ... ok\nbroken (a.Tests) ... FAIL\nAssertionError: 2 != 3"],
  [
    "go test",
    "=== RUN   fine\n    a_test.go:3: fine\n--- PASS: fine (0s)\n=== RUN   broken\n    a_test.go:4: 2 != 3\n--- FAIL: broken (0s)\nok  \tfine\t0.1s",
  ],
  ["cargo", "   Compiling fine v0.1.0\ntest fine ... ok\ntest broken ... FAILED\npanicked at src/lib.rs:2:21:\n2 != 3"],
])("of the output of %s, only the failure is kept", (_, output) => {
  const kept = onlyFailures(output);
  expect(["fine", "broken", "2 != 3"].map((mark) => kept.includes(mark))).toEqual([false, true, true]);
});

test("the output of another tool stays as it is", () => {
  const output = "src/a.ts(1,5): error TS2322: Type 'string' is not assignable.\n\nFound 1 error.";
  expect(onlyFailures(output)).toBe(output);
});

test("the frames of installed packages go, and a message that names one stays", () => {
  const messages = [
    "ImportError: cannot import name 'x' from 'dep' (/venv/site-packages/dep/__init__.py)",
    "  error: 'Cannot load /app/node_modules/dep/x.js: needs v2'",
    "SyntaxError: Unexpected token in /app/node_modules/dep/x.js:3",
  ];
  const frames = [
    "    at run (/app/node_modules/dep/x.js:1:2) {",
    "    Test.run (/app/node_modules/dep/x.js:1:2)",
    '  File "/venv/site-packages/dep/x.py", line 3, in run',
    "/venv/site-packages/dep/x.py:3: in run",
  ];
  expect(onlyFailures([...messages, ...frames].join("\n"))).toBe(messages.join("\n"));
});
