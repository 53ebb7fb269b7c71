import type { AgentRunOptions, Prompt } from "../agent/options.ts";
import { ConfigError } from "../core/errors.ts";
import type { Flags } from "./flags.ts";
import type { Io } from "./io.ts";
import { readPipedInput } from "./piped-input.ts";
import { Printer } from "./printer.ts";
import { reportOutcome } from "./report.ts";
import { type Setup, withSetup } from "./setup.ts";

export async function run(words: readonly string[], flags: Flags, io: Io): Promise<number> {
  const typed = words.join(" ") === "-" ? "" : words.join(" ").trim();
  const prompt = [typed, await readPipedInput(io, { isOptional: typed !== "" })].filter(Boolean).join("\n\n");
  if (!prompt.trim()) {
    throw new ConfigError(
      "invalid_prompt",
      'There is no prompt. Write agentlite run "your question", or pipe text in.',
    );
  }
  return withSetup(flags, io, (setup) => runAndReport(prompt, { ...setup, flags, io }));
}

/** Runs the agent on one prompt, shows it, and gives the exit code. */
export async function runAndReport(
  prompt: Prompt,
  { agent, budget, flags, io }: Setup & { flags: Flags; io: Io },
  options: AgentRunOptions = {},
): Promise<number> {
  const printer = new Printer(io, { showsText: !flags.json });
  const outcome = await agent.start(prompt, { budget, signal: io.signal, onEvent: printer.onEvent, ...options })
    .outcome;
  if (outcome.status === "done" && !printer.hasText) printer.text(outcome.answer);
  printer.endLine();
  return reportOutcome(outcome, flags, io);
}
