import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Agent, extractText } from "agentlite";
import { LocalProvider } from "agentlite/local";
import { failureOf, inProject, type Task, TIMEOUT_SECONDS } from "./tasks.ts";

export interface Result {
  /** By the benchmark's own run of the untouched tests. */
  readonly isFixed: boolean;
  readonly claimsSuccess: boolean;
  readonly modelCalls: number;
  readonly inputTokens: number;
  readonly outputTokens: number;
}

const BIN = join(import.meta.dirname, "../../dist/cli/bin.js");
let provider: LocalProvider | undefined;

/** The real command, with its defaults. */
export function fix(task: Task, model: string): Result {
  return inProject(task, task.source.text, (cwd) => {
    const args = [
      BIN,
      "fix",
      "--json",
      "--model",
      `local/${model}`,
      "--timeout",
      `${TIMEOUT_SECONDS}`,
      "--",
      ...task.command,
    ];
    const { stdout, stderr, status } = spawnSync(process.execPath, args, { cwd, encoding: "utf8" });
    if (status !== 0 && status !== 1) throw new Error(`agentlite fix exited with ${status} on ${task.id}:\n${stderr}`);
    const { success, usage } = JSON.parse(stdout);
    // A busy machine must not make a true success look false.
    const seconds = TIMEOUT_SECONDS * (success ? 10 : 1);
    const isFixed = failureOf(task, readFileSync(join(cwd, task.source.name), "utf8"), seconds) === undefined;
    return {
      isFixed,
      claimsSuccess: success === true,
      modelCalls: usage.modelCalls,
      inputTokens: usage.inputTokens,
      outputTokens: usage.outputTokens,
    };
  });
}

/** The model alone: the faulty file and its first failure, once at temperature 0 and then twice at 0.8. */
export async function resample(task: Task, model: string): Promise<Result> {
  provider ??= new LocalProvider({ model, maxTokens: 320 });
  const { text } = task.source;
  const head = new RegExp(`^(const|function|def) ${task.entryPoint}\\b.*`, "mi").exec(text)!;
  const [before, after] = [text.slice(0, head.index), /\n\nmodule\.exports[^]*/.exec(text)?.[0] ?? "\n"];
  const fence = `\`\`\`${task.language === "js" ? "javascript" : "python"}\n`;
  const prompt = `${fence}${text.replace(/\n\nmodule\.exports[^]*/, "")}\n\`\`\`\nThis code has a bug. A test fails:\n${failureOf(task, text)}\nFix ${task.entryPoint}.`;
  const result = { isFixed: false, claimsSuccess: false, modelCalls: 0, inputTokens: 0, outputTokens: 0 };
  for (const temperature of [0, 0.8, 0.8]) {
    const scaffold = { start: `${fence}${head[0]}`, end: "\n```" };
    const reply = await new Agent({ provider, settings: { temperature, scaffold } }).generate(prompt);
    result.modelCalls++;
    result.inputTokens += reply.usage?.inputTokens ?? 0;
    result.outputTokens += reply.usage?.outputTokens ?? 0;
    const code = extractText(reply)
      .slice(fence.length)
      .replace(/\n```$/, "");
    if (failureOf(task, before + code + after) === undefined) return { ...result, isFixed: true, claimsSuccess: true };
  }
  return result;
}
