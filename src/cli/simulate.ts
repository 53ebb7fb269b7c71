/** `agentlite simulate`: plays histories on a module's agents, and tells the first that breaks a rule. */
import { rmSync } from "node:fs";
import { join } from "node:path";
import { ConfigError } from "../index.ts";
import type { Servable } from "../server/index.ts";
import { simulate, type SimulationOptions, type SimulationProblem } from "../simulation/index.ts";
import { openSqliteStore } from "../stores/sqlite.ts";
import { EXIT, type Io, note, printable, printJson } from "./io.ts";
import { loadModule, programsOf, type UserProgram } from "./load-module.ts";
import { ProgressBar } from "./progress-bar.ts";

const FOLDER = join(".agentlite", "simulations");

export interface SimulateFlags {
  readonly module: string;
  readonly seed: number;
  readonly histories: number;
  readonly json?: boolean;
}

export async function runSimulation(flags: SimulateFlags, io: Io): Promise<number> {
  const { module, seed, histories } = flags;
  const user = await loadModule(module);
  const { world } = user.forSimulation ?? {};
  if (world === undefined && (user.deps !== undefined || user.depsFor)) {
    const next = "Export `world`: a function that makes deps which are safe to use, such as a bank in memory.";
    throw new ConfigError(
      "invalid_module",
      `A simulation really runs the tools, so it does not give them the module's deps. ${next}`,
    );
  }
  note(io, `No model is called, but the tools really run${world ? ", with the module's world as their deps" : ""}.`);

  const bar = new ProgressBar(io.stderr);
  const onProgress = (played: number): void => bar.draw(played, histories, "histories");
  // `simulate` checks what the module has exported.
  const given = user.forSimulation as Pick<SimulationOptions, "world" | "messages" | "check">;
  const agents = agentsOf(user);
  const report = await simulate({
    ...given,
    agents: () => agents,
    seed,
    histories,
    onProgress,
    signal: io.signal,
  }).finally(() => bar.clear());

  const problems = await Promise.all(
    report.problems.map(async (problem) => ({ ...problem, store: await save(problem) })),
  );
  for (const warning of report.warnings) note(io, warning, "yellow");
  if (flags.json) printJson(io, { status: problems.length > 0 ? "failed" : "done", runId: null, ...report, problems });
  else if (problems.length === 0)
    io.stdout.write(`No problem in ${histories} ${histories === 1 ? "history" : "histories"}, from seed ${seed}.\n`);
  else io.stdout.write(printable(problems.map((problem) => describe(problem, module)).join("\n")));
  return problems.length > 0 ? EXIT.goalMissed : EXIT.done;
}

/** Each program once, under its own name if it has one beside `default`. */
function agentsOf(user: UserProgram): Record<string, Servable> {
  const names = new Map(Object.entries(programsOf(user)).map(([name, program]) => [program, name]));
  // An agent and a graph both have `run`, and the handler checks that.
  return Object.fromEntries([...names].map(([program, name]) => [name, program as unknown as Servable]));
}

async function save({ seed, saveTo }: SimulationProblem): Promise<string> {
  const path = join(FOLDER, `seed-${seed}.db`);
  for (const ending of ["", "-wal", "-shm"]) rmSync(path + ending, { force: true });
  const store = await openSqliteStore(path);
  await saveTo(store).finally(() => store.close());
  return path;
}

function describe(
  { rule, seed, story, isRepeatable, store }: SimulationProblem & { store: string },
  module: string,
): string {
  const lines = [
    `This history breaks ${rule === "check" ? "your check" : `the rule ${rule}`}:`,
    "",
    story.replace(/^/gm, "  "),
    "",
    ...(isRepeatable
      ? []
      : ["It went another way when it was played again, so a tool or a script is not deterministic."]),
    `Play it again: agentlite simulate --module ${module} --seed ${seed} --histories 1`,
    `Look at its runs: agentlite studio --store ${store}`,
  ];
  return `${lines.join("\n")}\n`;
}
