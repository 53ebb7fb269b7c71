import { readFileSync } from "node:fs";
import { Command, CommanderError } from "commander";
import { type Flags, withModelFlags } from "./flags.ts";
import { EXIT, type Io, printable, printJson } from "./io.ts";

const EXIT_CODES = `
Exit codes: 0 done, 1 did not reach the goal, 2 wrong usage or configuration,
3 paused for a person, 4 a provider or service failed, 130 interrupted.`;

/** Runs the command, and gives its exit code. Each subcommand is loaded when it is chosen, which keeps --help quick. */
export async function main(args: readonly string[], io: Io): Promise<number> {
  let exitCode: number = EXIT.done;
  const action =
    <Args extends unknown[]>(run: (...args: Args) => Promise<number>) =>
    async (...each: Args): Promise<void> =>
      void (exitCode = await run(...each));
  const program = new Command("agentlite")
    .description("LLM agents that can be tested and that survive a crash.")
    .version(JSON.parse(readFileSync(new URL("../../package.json", import.meta.url), "utf8")).version)
    .addHelpText("after", EXIT_CODES)
    .showHelpAfterError("Add --help to see the usage.")
    .configureOutput({
      writeOut: (text) => io.stdout.write(text),
      writeErr: (text) => io.stderr.write(printable(text)),
    })
    .exitOverride();

  withModelFlags(program.command("run"))
    .description("run an agent on one prompt; piped input is added to it")
    .argument("[prompt...]")
    .option("--agent <name>", "an agent from the config")
    .action(action(async (words: string[], flags: Flags) => (await import("./run.ts")).run(words, flags, io)));
  withModelFlags(program.command("chat"))
    .description("talk with an agent; Ctrl-C stops a reply, and Ctrl-D or /exit leaves")
    .option("--agent <name>", "an agent from the config")
    .action(action(async (flags: Flags) => (await import("./chat.ts")).chat(flags, io)));

  const ownArgs = args.includes("--") ? args.slice(0, args.indexOf("--")) : args;
  const json = ownArgs.includes("--json");
  try {
    await program.parseAsync(args, { from: "user" });
    return exitCode;
  } catch (error) {
    if (!(error instanceof CommanderError)) return (await import("./report.ts")).reportError(error, { json }, io);
    if (error.exitCode === 0) return EXIT.done;
    if (json) printJson(io, { status: "failed", runId: null, error: { code: "usage", message: error.message } });
    return EXIT.usage;
  }
}
