/** What the histories have reached between them. A simulation that has found nothing says what it could not try. */
import type { SimulationOptions } from "./options.ts";
import type { Played } from "./play.ts";

/** Ours, which a history may well have no use for. */
const BUILT_IN = /^(agent__|transfer_to_|withdraw_call$|answer_question$)/;

export class Reach {
  readonly #offered = new Set<string>();
  readonly #succeeded = new Set<string>();
  #hasSeenWorldChange = false;

  add({ offered, succeeded, hasSeenWorldChange }: Played): void {
    for (const name of offered) this.#offered.add(name);
    for (const name of succeeded) this.#succeeded.add(name);
    this.#hasSeenWorldChange ||= hasSeenWorldChange;
  }

  warnings({ world, check }: SimulationOptions): string[] {
    const untried = [...this.#offered].filter((name) => !this.#succeeded.has(name) && !BUILT_IN.test(name));
    const warnings = untried.map(
      (name) =>
        `The tool ${name} never succeeded. Put arguments that it accepts into \`messages\`, or script the model.`,
    );
    if (world && !check && !this.#hasSeenWorldChange) {
      warnings.push(
        "No change of the `world` was seen, as with private fields or a file. Give a `check` that reads it.",
      );
    }
    return warnings;
  }
}
