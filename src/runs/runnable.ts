import type { Outcome } from "../core/outcome.ts";
import { answerOf, failedToStart, storedHeader } from "./drive.ts";
import type { LastArgument, RunOptions } from "./program.ts";
import { type Run, startRun } from "./run.ts";

type Options<Deps> = LastArgument<RunOptions<Deps>, Deps>;
type Launch<Input, Answer, Deps> = (input: Input, options: RunOptions<Deps>) => Promise<Outcome<Answer>>;

/** The ways to run a graph, a pipeline or a fix, all made from the one function that launches it. */
export class Runnable<Input, Answer, Deps = unknown> {
  readonly #launch: Launch<Input, Answer, Deps>;

  /** @internal */
  constructor(launch: Launch<Input, Answer, Deps>) {
    this.#launch = launch;
  }

  /** The result. Throws `RunStoppedError`, `RunPausedError` or the failure itself when there is none. */
  async run(input: Input, ...[options = {}]: Options<Deps>): Promise<Answer> {
    return answerOf(await this.#launch(input, options));
  }

  /** Starts a run, for its events, its outcome as a value, and `cancel`. */
  start(input: Input, ...[options = {}]: Options<Deps>): Run<Answer> {
    return this.#start(options, (linked) => this.#launch(input, linked));
  }

  /** Continues a stored run, whose input is in the store. */
  async resume(runId: string, ...[options = {}]: Options<Deps>): Promise<Answer> {
    return answerOf(await this.#resume(runId, options));
  }

  /** Continues a stored run as `start` begins one: for its events, its outcome as a value, and `cancel`. */
  resumeRun(runId: string, ...[options = {}]: Options<Deps>): Run<Answer> {
    return this.#start({ ...options, runId }, (linked) => this.#resume(runId, linked));
  }

  #start(options: RunOptions<Deps>, launch: (options: RunOptions<Deps>) => Promise<Outcome<Answer>>): Run<Answer> {
    return startRun(options, (linked) => launch(linked).catch((error: unknown) => failedToStart(error, linked)));
  }

  async #resume(runId: string, options: RunOptions<Deps>): Promise<Outcome<Answer>> {
    const { input } = await storedHeader(options.store, runId);
    // A run of another program is refused when it is opened.
    return this.#launch(input as Input, { intent: "resume", ...options, runId, storedInput: input });
  }
}
