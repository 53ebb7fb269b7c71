import { ConfigError } from "./errors.ts";
import { didYouMean, excerpt } from "../util/text.ts";

/** Refuses a limit that is given and is not a number of at least `least`. */
export function checkLimit(name: string, value: unknown, least = 1): void {
  if (value === undefined || (typeof value === "number" && value >= least)) return;
  const given = typeof value === "number" ? value : JSON.stringify(value);
  throw new ConfigError("invalid_option", `${name} must be a number, ${least} or more, but is ${given}.`);
}

/** Types do not catch a misspelled option in JavaScript or in a spread, and `baseURL` would send a key elsewhere. */
export function checkKeys(owner: string, options: object, known: readonly string[]): void {
  if (typeof options === "string")
    throw new ConfigError(
      "invalid_option",
      `${owner} takes an object here, and not text. Its options are ${known.join(", ")}.`,
    );
  for (const name in options) {
    if (known.includes(name)) continue;
    const hint = didYouMean(name, known) || ` Its options are ${known.join(", ")}.`;
    throw new ConfigError("invalid_option", `${owner} has no option "${name}".${hint}`);
  }
}

/** Refuses a name that a database would change, so that two names never become one. */
export function checkName(what: string, name: unknown): void {
  if (typeof name === "string" && name !== "" && name.isWellFormed() && !name.includes("\0")) return;
  const rule = "must be a non-empty string, with no NUL and no half of a surrogate pair";
  throw new ConfigError(
    "invalid_option",
    `${what} ${rule}, but is ${excerpt(JSON.stringify(name) ?? "undefined", 80)}.`,
  );
}
