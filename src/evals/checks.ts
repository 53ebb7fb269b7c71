/** The scorer for the checks that cases bring with them. */
import { checkKeys } from "../core/internal.ts";
import { type ChatProvider, ConfigError, type JsonObject } from "../index.ts";
import { excerpt, tryParseJson } from "../util/index.ts";
import { nameOfCase } from "./case-file.ts";
import { type Check, checkNameOf } from "./check.ts";
import { judge } from "./judge.ts";
import { containsWhole } from "./numbers.ts";
import type { Answered, Scored, Scorer } from "./scorer.ts";
import { equals, fitsSchema, within } from "./scorers.ts";
import { asText } from "./trial-program.ts";

const MAX_JSON_STARTS = 200;

export interface ChecksOptions {
  /** Scores the cases that have an `expected`. @default equals() */
  readonly expected?: Scorer;
  /** Judges the checks `llm-rubric`. */
  readonly provider?: ChatProvider;
}

/**
 * Every one of the case's `checks` holds, and the answer is its `expected`, if it has that.
 *
 * @example
 * const cases = [{ id: "capital", input: "France's capital?", checks: [{ type: "icontains", value: "paris" }] }];
 * await evaluate({ agent, cases, scorers: { checks: checks() } });
 */
export function checks(options: ChecksOptions = {}): Scorer {
  checkKeys("checks", options, ["expected", "provider"]);
  const { expected = equals(), provider } = options;
  return async (trial) => {
    const { checks: all = [] } = trial.case;
    const reasons: string[] = [];
    // With neither, that scorer says that it has nothing to compare with.
    if (trial.expected !== undefined || all.length === 0) {
      const scored = await expected(trial);
      if (!isPass(scored)) reasons.push(reasonOf(scored) ?? "It is not what was expected.");
    }
    for (const check of all) {
      const scored = await apply(check, trial, provider);
      if (isPass(scored) !== check.type.startsWith("not-")) continue;
      const value = check.value === undefined ? "" : ` ${excerpt(JSON.stringify(check.value))}`;
      reasons.push(`It fails ${check.type}${value}. ${reasonOf(scored) ?? ""}`.trim());
    }
    return reasons.length === 0 || { score: false, reason: reasons.join(" ") };
  };
}

function isPass(scored: Scored): boolean {
  return Number(typeof scored === "object" ? scored.score : scored) === 1;
}

function reasonOf(scored: Scored): string | undefined {
  return typeof scored === "object" ? scored.reason : undefined;
}

/** The check has passed `faultOfCheck`, so its value is of the kind that it takes. */
async function apply({ type, value }: Check, trial: Answered, provider: ChatProvider | undefined): Promise<Scored> {
  const name = checkNameOf(type)!;
  const answer = asText(trial.answer);
  const plain = (text: string): string => (name.startsWith("icontains") ? text.toLowerCase() : text).normalize();
  // What must not be said is looked for everywhere, also inside a longer number.
  const has = (wanted: unknown): boolean =>
    containsWhole(plain(answer), plain(asText(wanted))) ||
    (type.startsWith("not-") && plain(answer).includes(plain(asText(wanted))));
  const fits = async (json: unknown): Promise<boolean> =>
    value === undefined || isPass(await fitsSchema(value as JsonObject)({ ...trial, answer: json }));
  switch (name) {
    case "equals":
      return equals()({ ...trial, expected: [value] });
    case "contains":
    case "icontains":
    case "contains-all":
    case "icontains-all":
      return [value].flat().every(has);
    case "contains-any":
    case "icontains-any":
      return [value].flat().some(has);
    case "starts-with":
      return answer.startsWith(asText(value));
    case "regex":
      return new RegExp(asText(value)).test(answer);
    case "is-json":
      return tryParseJson(answer) !== undefined && fits(trial.answer);
    case "contains-json":
      return (await Promise.all(jsonIn(answer).map(fits))).includes(true);
    case "latency":
      return within({ maxDurationMs: Number(value) })(trial);
    case "cost":
      if (trial.usage.isCostPartial || (trial.usage.costUsd === undefined && trial.usage.modelCalls > 0)) {
        const next = "Set the model's `prices` in the config, or remove the check.";
        throw new ConfigError(
          "prices_missing",
          `${nameOfCase(trial.case)} has a check "cost", but no price is known. ${next}`,
        );
      }
      return within({ maxCostUsd: Number(value) })(trial);
    case "llm-rubric":
      if (provider) return judge({ provider, rubric: asText(value) })(trial);
      throw new ConfigError(
        "invalid_option",
        `${nameOfCase(trial.case)} has a rubric. Give checks() a \`provider\` to judge it.`,
      );
  }
}

/** The objects and lists that stand in a text. */
function jsonIn(text: string): unknown[] {
  const starts = [...text.matchAll(/[{[]/g)].slice(0, MAX_JSON_STARTS);
  return starts.flatMap(({ index: start }) => {
    let depth = 0;
    for (const { 0: token, index } of text.slice(start).matchAll(/"(?:[^"\\]|\\.)*"?|[{}[\]]/gs)) {
      if (!token.startsWith('"')) depth += "{[".includes(token) ? 1 : -1;
      if (depth > 0) continue;
      const json = tryParseJson(text.slice(start, start + index + 1));
      return json === undefined ? [] : [json];
    }
    return [];
  });
}
