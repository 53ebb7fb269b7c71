import { spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

export const TIMEOUT_SECONDS = 3;

export type Language = "js" | "python";

/** One HumanEvalFix bug as a project of two files. The right answer is not in it. */
export interface Task {
  readonly id: string;
  readonly language: Language;
  readonly entryPoint: string;
  readonly source: { readonly name: string; readonly text: string };
  readonly test: { readonly name: string; readonly text: string };
  readonly command: readonly [string, ...string[]];
}

export function readTasks(folder: string, language: Language): Task[] {
  const lines = readFileSync(join(folder, `${language}.jsonl`), "utf8")
    .trim()
    .split("\n");
  return lines.map((line) => {
    const { task_id: id, entry_point: entryPoint, prompt, buggy_solution: body, test } = JSON.parse(line);
    const code: string = `${prompt}${body}`.trim();
    if (language === "python") {
      const check = { name: "test_solution.py", text: `from solution import *\n\n${test.trim()}\n` };
      return {
        id,
        language,
        entryPoint,
        source: { name: "solution.py", text: `${code}\n` },
        test: check,
        command: ["python3", "-B", check.name],
      };
    }
    const names = [...code.matchAll(/^(?:const|function) (\w+)/gm)].map(([, name]) => name).join(", ");
    // `console.assert` exits with 0 when it fails.
    const head = `const assert = require("node:assert");\nconst { ${names} } = require("./solution.js");\n\n`;
    const check = {
      name: "solution.test.js",
      text: `${head}${test.replaceAll("console.assert(", "assert(").trim()}\n`,
    };
    const source = { name: "solution.js", text: `${code}\n\nmodule.exports = { ${names} };\n` };
    return { id, language, entryPoint, source, test: check, command: ["node", check.name] };
  });
}

export function inProject<T>({ source, test }: Task, code: string, use: (folder: string) => T): T {
  const folder = mkdtempSync(join(tmpdir(), "bench-fix-"));
  try {
    writeFileSync(join(folder, source.name), code);
    writeFileSync(join(folder, test.name), test.text);
    return use(folder);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

/** Runs the untouched tests on some code, in a fresh folder. Gives the first failure, or nothing if they ran to their end. */
export function failureOf(task: Task, code: string, seconds = TIMEOUT_SECONDS): string | undefined {
  const print = task.language === "js" ? "console.log" : "print";
  const marked = { ...task, test: { ...task.test, text: `${task.test.text}\n${print}("all checks ran")\n` } };
  return inProject(marked, code, (cwd) => {
    const [program, ...args] = task.command;
    const options = { cwd, encoding: "utf8", timeout: seconds * 1000, killSignal: "SIGKILL" } as const;
    const { status, stdout, stderr } = spawnSync(program, args, options);
    if (status === 0 && stdout.includes("all checks ran")) return undefined;
    if (status === null) return "The test never ends.";
    const lines =
      task.language === "js"
        ? /^\w*Error[^]*?(?=\n\s+at )/m.exec(stderr)?.[0]
        : stderr.match(/^\s*assert .*|^\w*Error.*/gm)?.join("\n");
    return (lines ?? stderr).slice(0, 400);
  });
}
