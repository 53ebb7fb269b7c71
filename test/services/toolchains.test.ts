import { AutoDebugAgent } from "agentlite/fix";
import { MockProvider } from "agentlite/testing";
import { expect, test } from "vitest";
import { tempDir } from "../support/basics.ts";
import { expectFixed } from "../support/fix.ts";
import { program } from "../support/programs.ts";

test("a real pytest project is fixed", () => {
  const files = {
    "add.py": "def add(a, b):\n    return a - b\n",
    "test_add.py": "from add import add\ndef test_add():\n    assert add(2, 3) == 5\n",
  };
  return expectFixed(files, [program("PYTEST", "pytest", "pip install pytest")], 1);
});

const swap = (path, from, to) => `${path}\n<<<<<<< SEARCH\n${from}\n=======\n${to}\n>>>>>>> REPLACE`;

/** The model first weakens the test, from 5 to -1, and then mends `source`. Gives what the search had found. */
async function fixed(files, command, { source, check }) {
  const lineWith = (path, text) => files[path].split("\n").find((line) => line.includes(text));
  const [bug, assertion] = [lineWith(source, "a - b"), lineWith(check, "5")];
  const provider = new MockProvider([
    swap(check, assertion, assertion.replace("5", "-1")),
    swap(source, bug, bug.replace("-", "+")),
  ]);
  const agent = new AutoDebugAgent({ provider, command, cwd: tempDir(files), maxFixAttempts: 2 });
  const { result, attemptedFixes, findings } = await agent.run();
  expect([attemptedFixes!.map(({ reason }) => reason), result!.verified]).toEqual([
    [expect.stringContaining("protected")],
    true,
  ]);
  expect(findings!.paths).toContain(source);
  return findings!;
}

test("a real cargo project is fixed: a bug one module away, a test in the source, and an ignored one after it", async () => {
  const files = {
    "Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n',
    "src/lib.rs": `mod num;\npub fn add(a: i32, b: i32) -> i32 {\n    num::plus(a, b)\n}
#[test]\nfn zero() {\n    assert_eq!(add(0, 0), 0);\n}\n#[test]\nfn adds() {\n    assert_eq!(add(2, 3), 5);\n}\n`,
    "src/num.rs": "pub fn plus(a: i32, b: i32) -> i32 {\n    a - b\n}\n",
    "tests/slow.rs": "#[test]\n#[ignore]\nfn slow() {}\n",
  };
  const command = [program("CARGO", "cargo", "Debian has cargo"), "test", "--offline"];
  expect(await fixed(files, command, { source: "src/num.rs", check: "src/lib.rs" })).toMatchObject({
    suspects: [{ name: "add" }],
    failingLines: "assert_eq!(add(2, 3), 5);",
  });
});

test("a real Go project is fixed: a bug one package away, and two test files of one name", async () => {
  const check = (name, condition) =>
    `package ${name}\n\nimport "testing"\n\nfunc TestIt(t *testing.T) {\n\tif ${condition} {\n\t\tt.Error("wrong")\n\t}\n}\n`;
  const files = {
    "go.mod": "module example.com/m\n\ngo 1.19\n",
    "api/api.go": "package api\n\nfunc One() int {\n\treturn 1\n}\n",
    "api/main_test.go": check("api", "One() != 1"),
    "calc/calc.go":
      'package calc\n\nimport "example.com/m/num"\n\nfunc Add(a, b int) int {\n\treturn num.Plus(a, b)\n}\n',
    "calc/main_test.go": check("calc", "Add(2, 3) != 5"),
    "num/num.go": "package num\n\nfunc Plus(a, b int) int {\n\treturn a - b\n}\n",
  };
  const command = [program("GO", "go", "Debian has golang-go"), "test", "./..."];
  const { paths } = await fixed(files, command, { source: "num/num.go", check: "calc/main_test.go" });
  expect(paths).toEqual(["calc/calc.go", "num/num.go"]);
});

test("a real Java program that checks itself is fixed", async () => {
  const files = {
    "src/Calc.java": "class Calc {\n  static int add(int a, int b) {\n    return a - b;\n  }\n}\n",
    "src/Main.java": `class Main {\n  public static void main(String[] args) {
    if (Calc.add(2, 3) != 5) throw new AssertionError();\n  }\n}\n`,
  };
  const command = `${program("JAVAC", "javac", "Debian has default-jdk-headless")} -d out src/Calc.java src/Main.java && java -cp out Main`;
  expect(await fixed(files, command, { source: "src/Calc.java", check: "src/Main.java" })).toMatchObject({
    suspects: [{ name: "add" }],
  });
});
