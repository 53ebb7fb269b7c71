import { type AgentRunOptions, ConfigError, type Json } from "../index.ts";
import { tryParseJson } from "../util/index.ts";
import { askAtTerminal } from "./ask.ts";
import { budgetOf, type Flags } from "./flags.ts";
import type { Io } from "./io.ts";
import { readPipedInput } from "./piped-input.ts";
import { Printer } from "./printer.ts";
import { reportOutcome } from "./report.ts";
import { flagsToStore, type Setup, withSetup } from "./setup.ts";

export async function run(words: readonly string[], flags: Flags, io: Io): Promise<number> {
  const typed = words.join(" ") === "-" ? "" : words.join(" ").trim();
  return withSetup(flags, io, async (setup) => {
    const prompt = [typed, await readPipedInput(io, { isOptional: typed !== "" })].filter(Boolean).join("\n\n");
    if (!prompt.trim()) {
      throw new ConfigError(
        "invalid_prompt",
        'There is no prompt. Write agentlite run "your question", or pipe text in.',
      );
    }
    // A graph's prompt is its first state, as JSON.
    const input = "toMermaid" in setup.program ? ((tryParseJson(prompt) ?? prompt) as Json) : prompt;
    return runAndReport(input, setup, { session: flags.session });
  });
}

/** Runs the program on one input, shows it, and gives the exit code. */
export async function runAndReport(input: Json, setup: Setup, options: AgentRunOptions): Promise<number> {
  const { program, deps, provider, store, flags, io, lines } = setup;
  const { signal = io.signal } = options;
  const printer = new Printer(io, { showsText: !flags.json });
  const outcome = await program.start(input, {
    store,
    deps,
    provider,
    owner: flags.owner,
    tenant: flags.tenant,
    signal,
    budget: budgetOf(flags),
    metadata: flagsToStore(flags),
    onEvent: printer.onEvent,
    onWait: io.stdin.isTTY && !flags.json ? askAtTerminal(lines, io, signal) : undefined,
    ...options,
  }).outcome;
  if (outcome.status === "done" && !printer.hasText) printer.answer(outcome.answer);
  printer.endLine();
  return reportOutcome(outcome, flags, io);
}
