import { ReplayError } from "../index.ts";
import { mapStrings } from "../core/internal.ts";
import { sameJson } from "../util/index.ts";
import {
  enclosing,
  type Intercepted,
  type Interceptor,
  reviveError,
  type Scope,
  storeError,
} from "../runs/internal.ts";
import { turnStepOf } from "../views/internal.ts";
import { difference } from "./difference.ts";
import type { RecordedRun, RecordedStep } from "./recording.ts";
import type { Scrubber } from "./scrub.ts";
import { playModel } from "./stand-in.ts";

export interface PlayerOptions {
  readonly path: string;
  readonly liveTools: boolean;
  readonly normalize: (text: string) => string;
  readonly scrub: Scrubber;
}

/** Holds one run to its recording, step by step. */
export class Player {
  /** The first difference. */
  error: ReplayError | undefined;
  readonly #options: PlayerOptions;
  readonly #run: RecordedRun | undefined;
  readonly #unplayed = new Map<string, RecordedStep[]>();
  /** The steps with a model call or a question inside, whose bodies have to run for that to be reached. */
  readonly #around = new Set<string>();

  constructor(run: RecordedRun | undefined, options: PlayerOptions) {
    this.#options = options;
    this.#run = run;
    for (const step of run?.steps ?? []) {
      this.#unplayed.set(step.key, [...(this.#unplayed.get(step.key) ?? []), step]);
      if (step.kind === "model" || step.kind === "wait") for (const path of enclosing(step.key)) this.#around.add(path);
    }
  }

  readonly intercept: Interceptor = Object.assign(this.#play.bind(this), {
    recorded: (key: string) => this.#unplayed.get(key)?.[0],
  });

  async #play(step: Intercepted, scope: Scope, body: () => unknown): Promise<unknown> {
    const { path, liveTools, scrub } = this.#options;
    const key = scope.path;
    const recorded = this.#unplayed.get(key)?.[0];
    // A step that only ever paused has no line, though those inside it do.
    const isModel = step.kind === "model" && !step.hooked;
    if (!recorded && !isModel && (step.kind === "node" || step.hooked || this.#around.has(key))) return body();
    if (!recorded)
      throw this.#fail(scope, "step_missing", `Step ${key} (${step.name ?? step.kind}) is not in ${path}.`);
    const request = ({ kind, name, input }: Intercepted): unknown => ({ kind, name, input });
    this.#compare(
      scope,
      ["request_changed", `Step ${key} makes a different request`],
      [request(recorded), request(step)],
    );

    if (step.kind === "wait") {
      this.#unplayed.delete(key);
      // Only an export has the signal that a wait received, as its test has no sender.
      return mapStrings(recorded, scrub.reveal).value;
    }

    const played = mapStrings(recorded, scrub.reveal);
    const { part } = turnStepOf(key) ?? {};
    // Nodes, hooks, a team's tools, goal checks and compaction are the code under test; what touches the world is a tool or a step.
    const isOwnCode =
      step.kind === "node" ||
      step.hooked ||
      step.name?.startsWith("agent__") ||
      (part !== undefined && part !== "model" && part !== "tool");
    if (isModel || !(liveTools || isOwnCode || this.#around.has(key))) {
      this.#unplayed.get(key)?.shift();
      if (isModel) return playModel(played, scope, body);
      for (const inner of this.#unplayed.keys()) if (inner.startsWith(`${key}/`)) this.#unplayed.delete(inner);
      if (played.error) throw reviveError(played.error);
      return played.value;
    }

    const checkResult = (result: object): void => {
      if (scope.frame.halt || scope.signal.aborted) return;
      this.#unplayed.get(key)?.shift();
      const expected = { value: recorded.value, error: recorded.error?.message };
      this.#compare(scope, ["result_changed", `Step ${key} gives a different result`], [expected, result]);
    };
    let value: unknown;
    try {
      value = await body();
    } catch (error) {
      checkResult({ error: storeError(error).message });
      throw error;
    }
    checkResult({ value });
    return value;
  }

  /** The first difference, or else the first recorded step that the run never reached. */
  verdict(): ReplayError | undefined {
    const [left] = [...this.#unplayed.values()].flat();
    if (this.error || (this.#run && !left)) return this.error;
    const { path } = this.#options;
    return mismatch(
      "step_unused",
      left ? `The run ended before step ${left.key} of ${path}.` : `${path} has fewer runs than the test.`,
    );
  }

  #compare(scope: Scope, [code, what]: [string, string], pair: [recorded: unknown, live: unknown]): void {
    const { normalize, scrub, path } = this.#options;
    const [expected, actual] = pair.map((each) => mapStrings(each, (text) => normalize(scrub.hide(text))));
    if (!sameJson(expected, actual))
      throw this.#fail(scope, code, `${what} than ${path} recorded:\n${difference(expected, actual)}`);
  }

  #fail(scope: Scope, code: string, message: string): Error {
    return scope.raise({ status: "failed", error: (this.error ??= mismatch(code, message)) });
  }
}

function mismatch(code: string, message: string): ReplayError {
  return new ReplayError(code, `${message}\nIf that is intended, run again with AGENTLITE_RECORD=1.`);
}
