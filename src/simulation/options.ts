import { ConfigError } from "../index.ts";
import { checkKeys, checkLimit } from "../core/internal.ts";
import type { Servable } from "../server/index.ts";

export interface SimulationOptions<World = unknown> {
  /** Makes what outlives every crash, anew for each history. It is each run's `deps`. */
  readonly world?: () => World | Promise<World>;
  /** Builds the agents, teams and graphs to serve, anew for each simulated process. */
  readonly agents: (world: World) => Readonly<Record<string, Servable>>;
  /** What the simulated users choose from. */
  readonly messages?: readonly string[];
  /** Your own rule, which is asked at the end of each history. It gives `true`, or says what is wrong. */
  readonly check?: (world: World) => boolean | string | Promise<boolean | string>;
  /** That of the first history. Each later one has the next number. @default 1 */
  readonly seed?: number;
  /** @default 200 */
  readonly histories?: number;
  /** Is told how many histories have been played. */
  readonly onProgress?: (played: number) => void;
  readonly signal?: AbortSignal;
}

export const DEFAULT_MESSAGES = ["Please see to order 17.", "Any news?", "And order 18?", "Never mind."];

export function checkOptions<World>(options: SimulationOptions<World>): void {
  const refuse = (what: string): ConfigError => new ConfigError("invalid_option", `simulate needs ${what}.`);
  checkKeys("simulate", options, ["world", "agents", "messages", "check", "seed", "histories", "onProgress", "signal"]);
  if (typeof options?.agents !== "function")
    throw refuse("`agents`: a function such as () => ({ support: createAgent() })");
  for (const name of ["world", "check"] as const) {
    if (options[name] !== undefined && typeof options[name] !== "function") throw refuse(`a function as \`${name}\``);
  }
  const { messages = DEFAULT_MESSAGES, seed = 1, histories = 1 } = options;
  const areTexts = Array.isArray(messages) && messages.every((text) => typeof text === "string" && text.trim());
  if (!areTexts || messages.length === 0) throw refuse("a list of texts as `messages`");
  if (!Number.isInteger(seed) || seed < 0 || seed >= 2 ** 31)
    throw refuse("a whole number from 0 to 2147483647 as `seed`");
  checkLimit("histories", histories);
  if (!Number.isInteger(histories)) throw refuse("a whole number of `histories`");
}
