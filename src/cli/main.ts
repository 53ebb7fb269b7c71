import { readFileSync } from "node:fs";
import { Argument, Command, CommanderError, Option } from "commander";
import { type EvalFlags, withEvalFlags } from "./eval-flags.ts";
import type { CheckFlags } from "./check.ts";
import {
  amount,
  count,
  days,
  type Flags,
  origin,
  PASS_ENV,
  repeated,
  withAgentFlags,
  withBudgetFlags,
  withModelChoice,
  withModelFlags,
  withServerFlags,
  withStoreFlags,
  withTemporalFlags,
  withWorkspaceFlags,
} from "./flags.ts";
import type { ForkFlags } from "./fork.ts";
import type { IndexFlags } from "./index-documents.ts";
import { EXIT, type Io, printable, printJson } from "./io.ts";
import type { ApproveFlags } from "./resume.ts";
import type { RunsFlags } from "./runs.ts";
import type { ServeFlags } from "./serve.ts";
import type { SubmitFlags } from "./temporal.ts";
import type { SimulateFlags } from "./simulate.ts";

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

  program
    .command("init")
    .description("write a starting project: an agent, a tool, and a test that needs no key")
    .argument("[folder]", "where to write it", ".")
    .option("--next", "add an agent and its route to the Next.js app in the folder")
    .action(
      action(async (folder: string, flags: { next?: boolean }) =>
        flags.next
          ? (await import("./init-next.ts")).initNext(folder, io)
          : (await import("./init.ts")).init(folder, io),
      ),
    );
  withAgentFlags(program.command("run"))
    .description("run an agent on one prompt; piped input is added to it")
    .argument("[prompt...]")
    .option("--session <name>", "continue this conversation, or begin it")
    .option("--owner <name>", "whose data this is, for erase")
    .option("--tenant <name>", "the customer that the owner belongs to")
    .action(action(async (words: string[], flags: Flags) => (await import("./run.ts")).run(words, flags, io)));
  withAgentFlags(program.command("chat"))
    .description("talk with an agent that works in this folder; /help lists its commands")
    .option("--session <name>", "continue this conversation, or begin it")
    .addOption(new Option("-c, --continue", "continue the last chat").conflicts("session"))
    .option("--owner <name>", "whose data this is, for erase")
    .action(action(async (flags: Flags) => (await import("./chat/index.ts")).chat(flags, io)));

  withServerFlags(program.command("studio"), { port: 3030 })
    .description("watch, answer, fork and compare runs in a browser; with --module or --model it runs them too")
    .action(action(async (flags: ServeFlags) => (await import("./studio.ts")).studio(trusting(flags), io)));
  withServerFlags(program.command("serve"), { port: 3000 })
    .description("serve a module's programs, or the config's agents, to useChat, AG-UI, MCP and OpenAI's clients")
    .option("--allow-origin <url>", "a site whose pages may call the server", repeated(origin))
    .option("--max-runs <n>", "the most runs that one owner may have under way", count, 1000)
    .option("--send-reasoning", "show the model's reasoning to clients")
    .option("--stdio", "speak MCP on standard input and output, in place of HTTP")
    .addHelpText(
      "after",
      "\nClients send Authorization: Bearer $AGENTLITE_TOKEN. Without that variable, a token is made up.",
    )
    .action(action(async (flags: ServeFlags) => (await import("./serve.ts")).serve(trusting(flags), io)));

  withWorkspaceFlags(program.command("fix"))
    .description("make a failing command pass, by a verified change to the source")
    .usage("[options] -- COMMAND...")
    .argument("[command...]", "such as npm test")
    .option("--attempts <n>", "the most fixes to try (default: 3)", count)
    .option("--dry-run", "show the fix, and leave the files as they were")
    .option("--allow-test-edits", "let it change tests and their configuration")
    .option("--small-model", "give the model one function to rewrite, and no tools (default for local)")
    .action(
      action(async (command: string[], flags: Flags) => (await import("./fix.ts")).fix({ ...flags, command }, io)),
    );
  const pipeline = (name: NonNullable<Flags["pipeline"]>, inputOf: (...args: string[]) => object): Command =>
    withModelFlags(program.command(name))
      .option("--dry-run", "show what would be sent, and send nothing")
      .action(
        action(async (...args: unknown[]) => {
          const command = args.at(-1) as Command;
          const { instruction, follow, base, ...flags } = command.opts();
          const input = { ...inputOf(...command.args), instruction, follow, base };
          return (await import("./pipeline.ts")).runPipeline(input, { ...flags, pipeline: name }, io);
        }),
      );
  const changing = (name: "resolve" | "revise"): Command =>
    pipeline(name, (target) => ({ target }))
      .option("--instruction <text>", "what to do, beside what the thread says")
      .option("--follow", "go on revising the pull request until it is merged or closed")
      .option("--timeout <seconds>", "for each command that is run (default: 300)", amount)
      .option(...PASS_ENV)
      .option("--no-sandbox", "run the model's commands with all your rights");
  changing("resolve")
    .description("turn an issue into a pull request, a comment or a recorded decision")
    .argument("<issue>", "its URL, owner/repo#12, or 12 inside a clone")
    .option("--base <branch>", "the branch to start from and to merge into (default: the repository's)");
  changing("revise")
    .description("act on a pull request's new reviews and failed checks, and bring in its base")
    .argument("<pr>", "its URL, owner/repo#12, or 12 inside a clone");
  pipeline("review", (target) => ({ target }))
    .description("post a review of a pull request, or print one of what has changed in this clone")
    .option("--instruction <text>", "what to look for")
    .option("--base <branch>", "without a pull request, the branch to compare with")
    .argument("[pr]", "its URL, owner/repo#12, or 12 inside a clone");
  pipeline("audit", (kind, target) => ({ kind, target }))
    .description("read a repository, and file what is found as issues")
    .addArgument(new Argument("<kind>").choices(["docs", "tests", "refactor"]))
    .argument("[repository]", "its URL, or owner/repo (default: this clone's origin)");
  withEvalFlags(program.command("eval"))
    .description("score an agent on cases, with intervals; run it again to go on where it stopped")
    .argument("<file>", "a module that exports evaluate's options, or cases in JSON Lines, YAML or CSV")
    .action(action(async (file: string, flags: EvalFlags) => (await import("./eval.ts")).runEval(file, flags, io)));
  program
    .command("simulate")
    .description("play users, staff and faults against your agents; it calls no model, but the tools really run")
    .requiredOption("--module <file>", "your agents, and a `world` that makes the tools' deps")
    .option("--seed <n>", "that of the first history", count, 1)
    .option("--histories <n>", "how many to play", count, 200)
    .option("--json", "print one JSON object")
    .action(action(async (flags: SimulateFlags) => (await import("./simulate.ts")).runSimulation(flags, io)));
  withStoreFlags(program.command("index"))
    .description("make a folder of text, Markdown, HTML or PDF searchable for agents; only what has changed is read")
    .argument("[folder]", "default: each that the config lists under `documents`")
    .option("--name <name>", "the collection (default: the folder's name)")
    .option("--tenant <name>", "only this customer finds the documents")
    .option("--url <url>", "where the folder is on the web, for links to sources")
    .option("--config <file>", "default: agentlite.yaml, if there is one")
    .action(
      action(async (folder: string | undefined, flags: IndexFlags) =>
        (await import("./index-documents.ts")).indexDocuments(folder, flags, io),
      ),
    );
  withModelChoice(program.command("doctor"))
    .description("check with a few tiny calls what a model can do, and that git and the sandbox are there")
    .option("--json", "print one JSON object")
    .action(action(async (flags: Flags) => (await import("./doctor.ts")).doctor(flags, io)));
  withStoreFlags(program.command("runs"))
    .description("list stored runs, newest first")
    .addOption(
      new Option("--status <status>", "only those in this state").choices([
        "queued",
        "running",
        "crashed",
        "paused",
        "stopped",
        "failed",
        "done",
      ]),
    )
    .option("--session <name>", "only those of this conversation")
    .option("--owner <name>", "only those of this owner")
    .option("--tenant <name>", "only those of this tenant")
    .option("--after <id>", "the next page: only runs older than this one")
    .option("--limit <n>", "the most to list", count, 20)
    .action(action(async (flags: RunsFlags) => (await import("./runs.ts")).list(flags, io)));
  withStoreFlags(program.command("show"))
    .description("show what a run did, as a tree or as a page")
    .argument("<id>", "a stored run, or the file of a recording")
    .option("--html <file>", "write one page that needs nothing else")
    .action(action(async (id: string, flags: Flags) => (await import("./show.ts")).show(id, flags, io)));
  withAgentFlags(program.command("resume"))
    .description("continue a run that crashed, failed, stopped or paused; flags replace those that it began with")
    .argument("<id>")
    .action(action(async (id: string, flags: Flags) => (await import("./resume.ts")).resume(id, flags, io)));
  withTemporalFlags(withAgentFlags(program.command("approve")))
    .description("answer what a paused run waits for, and continue it")
    .argument("<id>")
    .argument("[wait]", "one of its waits (default: all that are open)")
    .option("--deny", "say no")
    .addOption(new Option("--reason <text>", "say no, and tell the model why").implies({ deny: true }))
    .addOption(new Option("--answer <text>", "answer a question").conflicts(["deny", "reason"]))
    .option("--by <name>", "who is on record as having answered (default: your user name)")
    .option("--no-resume", "only record the answer")
    .action(
      action(async (runId: string, waitId: string | undefined, flags: ApproveFlags) =>
        (await import("./resume.ts")).approve({ runId, waitId }, flags, io),
      ),
    );
  withAgentFlags(program.command("fork"), { yes: "let the fork's tools and steps act without asking first" })
    .description("try a run again from one step, as a new run whose tools ask before they act")
    .argument("<id>")
    .requiredOption("--at <key>", "the step, such as turn-2/tool-1; show --json lists the keys")
    .option("--value <json>", "what that step gives in the fork (default: it is done again)")
    .action(action(async (id: string, flags: ForkFlags) => (await import("./fork.ts")).fork(id, flags, io)));
  withStoreFlags(program.command("check"))
    .description("before a deploy, say which unfinished runs the new code would fail or strand")
    .option("--enter-code", "also enter the tools and nodes that can act; give them deps that cannot write")
    .option("--module <file>", "the new code: a module with your own agents or graphs")
    .option("--config <file>", "default: agentlite.yaml, if there is one")
    .addOption(
      new Option("--status <status...>", "only runs in these states (default: all but done)").choices([
        "queued",
        "running",
        "crashed",
        "paused",
        "stopped",
        "failed",
      ]),
    )
    .action(action(async (flags: CheckFlags) => (await import("./check.ts")).check(trusting(flags), io)));
  withStoreFlags(program.command("export"))
    .description("write a stored run as a recording, which a test can replay, or as a case of an eval")
    .argument("<id>")
    .option("-o, --out <file>", "default: standard output")
    .option("--case", "write a case; with --out, add it to that .jsonl file")
    .action(
      action(async (id: string, flags: Flags & { case?: boolean }) => {
        const { exportCase, exportRecording } = await import("./runs.ts");
        return flags.case ? exportCase(id, flags, io) : exportRecording(id, flags, io);
      }),
    );
  withStoreFlags(program.command("prune"))
    .description("delete old runs that have ended and that no session needs")
    .requiredOption("--older-than <days>", "by when they ended", days)
    .action(action(async (flags: Flags & { olderThan: number }) => (await import("./runs.ts")).prune(flags, io)));
  withStoreFlags(program.command("erase"))
    .description("delete for good all the data of a tenant, an owner, a session or a run, whatever state it is in")
    .option("--owner <name>", "all their runs and sessions")
    .option("--tenant <name>", "all of this customer's, or with --owner, only that one's")
    .option("--session <name>", "this conversation and its runs")
    .option("--run <id>", "this run")
    .action(action(async (flags: Flags & { run?: string }) => (await import("./runs.ts")).erase(flags, io)));

  const temporal = (name: string): Command => withTemporalFlags(program.command(name).helpGroup("On Temporal:"));
  const queue = ["--queue <name>", "Temporal's task queue (default: agentlite)"] as const;
  withAgentFlags(temporal("worker"))
    .description("drive submitted runs, of the agent and the pipelines or of a module")
    .option(...queue)
    .option("--concurrency <n>", "the most runs at once (default: 50)", count)
    .action(action(async (flags: Flags) => (await import("./temporal.ts")).worker(trusting(flags), io)));
  withBudgetFlags(withStoreFlags(temporal("submit")))
    .description("queue a run, and print its id")
    .argument("[prompt...]")
    .option(...queue)
    .option("--program <name>", "one of the workers'", "default")
    .option("--input <json>", "for a graph or a pipeline, in place of a prompt")
    .option("--id <id>", "the same id again makes no second run, and resumes one that failed")
    .option("--session <name>", "continue this conversation, or begin it")
    .option("--owner <name>", "whose data this is, for erase")
    .option("--tenant <name>", "the customer that the owner belongs to")
    .option("--follow", "wait for it")
    .action(
      action(async (words: string[], flags: SubmitFlags) => (await import("./temporal.ts")).submit(words, flags, io)),
    );
  withStoreFlags(temporal("follow"))
    .description("show a submitted run's steps until it ends or pauses")
    .argument("<id>")
    .action(action(async (id: string, flags: Flags) => (await import("./temporal.ts")).follow(id, flags, io)));
  withStoreFlags(withTemporalFlags(program.command("cancel")))
    .description("stop a run, whichever process has it")
    .argument("<id>")
    .action(action(async (id: string, flags: Flags) => (await import("./runs.ts")).cancel(id, flags, io)));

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

/** For the commands that deploy a folder, whose config is their own. */
function trusting<Given extends Flags>(flags: Given): Given {
  return { ...flags, trust: true };
}
