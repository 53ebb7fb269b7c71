/** `shell` runs a command, and `shell_job` reads or stops one that is in the background or has printed too much. */
import { sleep } from "../util/abort.ts";
import type { Context } from "../core/context.ts";
import { type Tool, tool } from "../core/tool.ts";
import { toolError, toolOk, type ToolResult } from "../core/tool-result.ts";
import { type CommandOptions, type Exit, startCommand } from "./command.ts";
import { type Job, Jobs } from "./jobs.ts";
import { PAGE_CHARS } from "./read-tool.ts";
import { fields } from "./tool-input.ts";

const BACKGROUND_TIMEOUT_MS = 3_600_000;
/** Long enough to see a command fail at once. */
const FIRST_LOOK_MS = 1000;
const LEFT_BEHIND =
  "What it had put in the background was killed when it ended. To keep a command running, leave out `&` and set background to true.";

type Input = Readonly<Record<string, unknown>>;

export interface ShellOptions extends CommandOptions {
  readonly root: string;
  readonly needsApproval: boolean;
  readonly onOutput?: (text: string, context: Context) => void;
  readonly aroundCommand?: <T>(run: () => Promise<T>) => Promise<T>;
}

export function shellTools(given: ShellOptions, jobs = new Jobs()): Tool[] {
  const { needsApproval, onOutput, aroundCommand = (run) => run(), ...options } = given;

  async function runInForeground(line: string, context: Context): Promise<ToolResult> {
    const show = onOutput && ((text: string): void => onOutput(text, context));
    const command = startCommand(line, { ...options, signal: context.signal, onOutput: show });
    const exit = await command.ended;
    const hint = (from: number): string => {
      const job = jobs.add(command, context);
      job.position = from;
      return `; shell_job reads them, with job ${job.id}`;
    };
    const output = command.output.ends(PAGE_CHARS / 2, hint);
    const ending = describeExit(exit);
    return (exit.exitCode === 0 ? toolOk : toolError)(`${output}\n${ending}`.trimStart(), ending);
  }

  async function runInBackground(line: string, context: Context): Promise<ToolResult> {
    jobs.checkRoom(context);
    const timeoutMs = Math.max(options.timeoutMs ?? 0, BACKGROUND_TIMEOUT_MS);
    const job = jobs.add(startCommand(line, { ...options, timeoutMs, isBackground: true }), context);
    await untilEnded(job, FIRST_LOOK_MS, context.signal);
    return report(job);
  }

  async function visit(input: Input, context: Context): Promise<ToolResult> {
    const job = jobs.get(Number(input.job), context);
    if (input.stop) job.command.kill();
    await untilEnded(job, input.stop ? 5000 : Number(input.wait_seconds ?? 0) * 1000, context.signal);
    job.position = Math.min(Number(input.from ?? job.position), job.command.output.length);
    return report(job);
  }

  return [
    tool({
      name: "shell",
      description: "Run a shell command in the project's root, with no input.",
      input: fields(
        { command: "The command line." },
        { background: { type: "boolean", description: "Keeps it running, as for a server, until you have answered." } },
      ),
      needsApproval,
      sequential: true,
      run: (input, context) =>
        aroundCommand(() => (input.background ? runInBackground : runInForeground)(String(input.command), context)),
    }),
    tool({
      name: "shell_job",
      description: "Read more of a command's output, or stop a command that runs in the background.",
      input: {
        type: "object",
        properties: {
          job: { type: "integer" },
          from: { type: "integer", minimum: 0, description: "In characters. By default, where you left off." },
          wait_seconds: { type: "number", minimum: 0, maximum: 300, description: "First wait this long for its end." },
          stop: { type: "boolean" },
        },
        required: ["job"],
        additionalProperties: false,
      },
      sequential: true,
      onCrash: "rerun",
      run: (input, context) => aroundCommand(() => visit(input, context)),
    }),
  ];
}

/** The next page of a job's output, and how the job stands. */
function report(job: Job): ToolResult {
  const { output } = job.command;
  const { text, next } = output.page(job.position, PAGE_CHARS);
  job.position = next;
  const more = next < output.length ? `[${output.length - next} more characters; go on with from ${next}]` : "";
  const state = job.ending
    ? `Job ${job.id} has ended. ${job.ending instanceof Error ? job.ending.message : describeExit(job.ending)}`
    : `Job ${job.id} is running. shell_job reads or stops it.`;
  const hasFailed = job.ending instanceof Error || Boolean(job.ending?.exitCode);
  return (hasFailed ? toolError : toolOk)([text, more, state].filter(Boolean).join("\n"), state);
}

function describeExit({ exitCode, timedOut, leftProcesses }: Exit): string {
  if (timedOut) return "It timed out, and was killed.";
  if (exitCode === null) return "It was killed.";
  return `Exit code ${exitCode}.${leftProcesses ? ` ${LEFT_BEHIND}` : ""}`;
}

/** Resolves when the job has ended or the time is up. */
async function untilEnded(job: Job, ms: number, signal: AbortSignal): Promise<void> {
  const waiting = new AbortController();
  await Promise.race([job.settled, sleep(ms, AbortSignal.any([signal, waiting.signal]))]).finally(() =>
    waiting.abort(),
  );
}
