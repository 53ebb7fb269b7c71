/** The commands that a model can come back to. They belong to one run, and die with it. */
import type { Context } from "../core/context.ts";
import { scopeOf, toError, whenRunEnds } from "../runs/internal.ts";
import type { Exit, RunningCommand } from "./command.ts";

const MAX_RUNNING = 8;
/** The output of older ones is forgotten. */
const MAX_ENDED = 16;

export interface Job {
  readonly id: number;
  readonly command: RunningCommand;
  /** Resolves once `ending` is set. */
  readonly settled: Promise<void>;
  /** An error if it could not start. */
  ending?: Exit | Error;
  /** How far its output has been read. */
  position: number;
}

export class Jobs {
  /** By run. Calls that are made outside any run share their jobs. */
  readonly #byRun = new Map<string | undefined, Map<number, Job>>();

  checkRoom(context: Context): void {
    const running = [...this.#of(context).values()].filter(({ ending }) => !ending).map(({ id }) => id);
    if (running.length >= MAX_RUNNING) throw new Error(`Jobs ${running.join(", ")} are running. Stop one first.`);
  }

  add(command: RunningCommand, context: Context): Job {
    const jobs = this.#of(context);
    const id = Math.max(0, ...jobs.keys()) + 1;
    const settled = command.ended.catch(toError).then((ending) => void (job.ending = ending));
    const job: Job = { id, command, settled, position: 0 };
    const ended = [...jobs.values()].filter(({ ending }) => ending);
    for (const old of ended.slice(0, -MAX_ENDED)) jobs.delete(old.id);
    const runId = runIdOf(context);
    this.#byRun.set(runId, jobs.set(id, job));
    whenRunEnds(context, () => {
      command.kill();
      if (jobs.get(id) === job) jobs.delete(id);
      if (jobs.size === 0) this.#byRun.delete(runId);
    });
    return job;
  }

  /** Resolves when they have ended. */
  async stopAll(): Promise<void> {
    const all = [...this.#byRun.values()].flatMap((jobs) => [...jobs.values()]);
    for (const { command } of all) command.kill();
    await Promise.all(all.map(({ settled }) => settled));
  }

  get(id: number, context: Context): Job {
    const job = this.#of(context).get(id);
    if (job) return job;
    throw new Error(
      `There is no job ${id}. A job ends with the reply or process that began it. Run the command again.`,
    );
  }

  #of(context: Context): Map<number, Job> {
    return this.#byRun.get(runIdOf(context)) ?? new Map();
  }
}

function runIdOf(context: Context): string | undefined {
  return scopeOf(context) && context.runId;
}
