import { expect, test } from "vitest";
import { applyBlocks, parseBlocks } from "../../src/coding/fix/reply-edits.ts";
import { memoryFiles } from "../support/basics.ts";

const F = "```";
const js =
  'import x from "x";\n\nexport function one() {\n  return "}";\n}\n\nclass C {\n  two(a) {\n    return 2;\n  }\n}\n';
const py = 'def one():\n    """Doc.\nat the margin"""\n    return 1\n\n\ndef two():\n    return 2\n';
const swap = (from, to) => `<<<<<<< SEARCH\n${from}\n=======\n${to}\n>>>>>>> REPLACE\n`;

function changes(reply) {
  const files = memoryFiles({ "src/a.js": js, "b.py": py, "README.md": "Old.\n" });
  applyBlocks(parseBlocks(reply), files, ["src/a.js", "b.py"]);
  return Object.fromEntries([...files.changes].map(([path, bytes]) => [path, bytes.toString()]));
}

test.each([
  [
    "a whole file",
    `Here.\n\n**src/a.js**:\n${F}js\n${js.replace('"x"', '"y"')}${F}`,
    { "src/a.js": js.replace('"x"', '"y"') },
  ],
  [
    "a function, which keeps its export",
    `a.js\n${F}\nfunction one() {\n  return 1;\n}\nconsole.log(one());\n${F}`,
    { "src/a.js": js.replace('"}"', "1") },
  ],
  [
    "a method, re-indented, whose path is in a sentence",
    `In a.js, use:\n${F}js\ntwo(a) {\n  return 3;\n}\n${F}`,
    { "src/a.js": js.replace("2", "3") },
  ],
  [
    "a Python function with a new import and helper",
    `File: b.py\n${F}python\nimport os\ndef help():\n    pass\ndef two():\n    return os\n${F}`,
    { "b.py": `import os\n${py.replace("def two", "def help():\n    pass\n\ndef two").replace("2", "os")}` },
  ],
  [
    "blocks for two files",
    `src/a.js\n${F}\n${swap("return 2;", "return 3;")}${F}\nb.py\n${swap("return 1", "return 0")}${swap("return 2", "return 4")}`,
    { "src/a.js": js.replace("2", "3"), "b.py": py.replace("1", "0").replace("2", "4") },
  ],
  [
    "a block without a path, in CRLF",
    swap("return 1", "return 0").replaceAll("\n", "\r\n"),
    { "b.py": py.replace("1", "0") },
  ],
  [
    "fences inside Markdown",
    `README.md\n${F}md\nA\n${F}sh\nb\n${F}\n${F}\nc\n${F}\n${F}\nnew.txt\n${F}\nd\n${F}`,
    { "README.md": `A\n${F}sh\nb\n${F}\n${F}\nc\n${F}\n`, "new.txt": "d\n" },
  ],
  [
    "fences inside a string",
    `c.py\n${F}python\nS = """\n${F}\nx\n${F}\n"""\n${F}\nDone.`,
    { "c.py": `S = """\n${F}\nx\n${F}\n"""\n` },
  ],
  ["only talk", `Run this:\n${F}sh\nnpm test\n${F}`, {}],
])("a reply with %s is read", (_, reply, expected) => {
  expect(changes(reply)).toEqual(expected);
});

test.each([
  [`b.py\n${swap("return", "yield")}`, /more than one place/],
  [`b.py\n${F}\ndef two():\n    # ... existing code ...\n    return 3\n${F}`, /in full/],
  [`b.py\n${F}\ndef two():\n    ...  # unchanged\n${F}`, /in full/],
  [`src/a.js\n${F}\nfunction one() { /* ... rest unchanged ... */ }\n${F}`, /in full/],
  [`b.py\n${F}\nreturn 3\n${F}`, /neither the whole file nor/],
  [`b.py\n${F}\ndef two():`, /not closed/],
  ["b.py\n<<<<<<< SEARCH\nx\n=======\n", /lacks/],
  [`gone.py\n${swap("a", "b")}`, /no file gone/],
])("a reply that cannot be applied goes back to the model (%#)", (reply, message) => {
  expect(() => changes(reply)).toThrow(message);
});

function merged(files, reply) {
  const staged = memoryFiles(files);
  applyBlocks(parseBlocks(reply), staged, Object.keys(files));
  return [...staged.changes].map(([path, bytes]) => `${path}:${bytes.toString()}`).join();
}

const twoMethods = "class A:\n    def f(self):\n        return 1\n\n    def g(self):\n        return 2\n";
const script =
  "#!/usr/bin/env python\nimport os\nimport sys\n\n@old\ndef f():\n    return 1\n\nif __name__:\n    f()\n";

test.each([
  [
    "a class with one of its methods",
    twoMethods,
    "class A:\n    def f(self):\n        return 0",
    twoMethods.replace("1", "0"),
  ],
  ["an import and the only function", script, "import os\ndef f():\n    return 0", script.replace("1", "0")],
  [
    "a new variable and decorator",
    script,
    "seen = set()\n@new\ndef f():\n    return seen\nprint(f())",
    script.replace("sys\n", "sys\nseen = set()\n").replace("old", "new").replace("1", "seen"),
  ],
  [
    "a first import, under a shebang",
    "#!/bin/x\ndef f():\n    1\nf()\nf()\n",
    "import re\ndef f():\n    re",
    "#!/bin/x\nimport re\ndef f():\n    re\nf()\nf()\n",
  ],
])("%s loses nothing else of the file", (_, before, code, after) => {
  expect(merged({ "a.py": before }, `a.py\n${F}\n${code}\n${F}`)).toBe(`a.py:${after}`);
});

test("a Go function brings the imports that it needs, and no others", () => {
  const file =
    '// A header\n// of\n// lines.\npackage a\n\nimport (\n\t"fmt"\n)\n\nfunc S() {\n\tfmt.Print("math")\n}\n\nfunc F() {\n\tS()\n}\n';
  const code = 'package a\n\nimport (\n\t"fmt"\n\t"math"\n\t"os"\n)\n\nfunc F() {\n\tmath.Abs(1)\n}';
  expect(merged({ "a.go": file }, `a.go\n${F}\n${code}\n${F}`)).toBe(
    `a.go:${file.replace("package a\n", '$&import "math"\n').replace("\tS()", "\tmath.Abs(1)")}`,
  );
});

test("code that fits two files goes to the one that the sentence names, or else back to the model", () => {
  const [files, block] = [{ "a.py": "def f():\n    1\n", "b.py": "def f():\n    1\n" }, `${F}\ndef f():\n    2\n${F}`];
  expect(merged(files, `In \`b.py\`, change this:\n${block}`)).toBe("b.py:def f():\n    2\n");
  expect(() => merged(files, block)).toThrow(/fits a\.py and b\.py/);
});
