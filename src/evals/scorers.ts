/** The scorers that need no model. Each says why a trial failed it. */
import { ConfigError, type Json, type Schema } from "../index.ts";
import { checkKeys, checkLimit, compileSchema } from "../core/internal.ts";
import { excerpt, isRecord, sameJson, tryParseJson } from "../util/index.ts";
import { badCase, nameOfCase } from "./case-file.ts";
import { asNumber, containsWhole, expectedNumber } from "./numbers.ts";
import type { Answered, CalledTool, Scored, Scorer } from "./scorer.ts";
import { asText } from "./trial-program.ts";

/** A tool's name, or its name and arguments. Arguments that are not listed may be anything. */
export type ExpectedCall = string | { readonly name: string; readonly arguments?: Json };

/** A value, or a function that finds it for a trial. */
export type PerTrial<T> = T | ((trial: Answered) => T);

/**
 * The answer is the case's `expected`, or one of them if that is a list. Numbers are compared as numbers. Space around
 * text does not count, nor does the order of an object's fields.
 */
export function equals(options: { readonly ignoreCase?: boolean } = {}): Scorer {
  checkKeys("equals", options, ["ignoreCase"]);
  const plain = (text: string): string => (options.ignoreCase ? text.toLowerCase() : text).normalize().trim();
  const isSame = (answer: unknown, expected: unknown): boolean => {
    const number = expectedNumber(expected);
    if (number !== undefined && number === asNumber(answer)) return true;
    return typeof answer === "string" && typeof expected === "string"
      ? plain(answer) === plain(expected)
      : sameJson(parsedIfText(answer), parsedIfText(expected));
  };
  return (trial) => {
    const [answer, expected] = [trial.answer, expectedOf(trial, "equals")];
    const accepted = [expected, ...acceptedIn(expected)].filter((each) => each !== "");
    return verdict(
      accepted.some((each) => isSame(answer, each)),
      `Expected ${shown(expected)}, but got ${shown(answer)}.`,
    );
  };
}

/**
 * The answer, as text, matches the pattern or contains the text. That is the case's `expected` by default, or any one
 * of them if that is a list. A number must stand whole, so 5 is not in "25". So must an expected word: "no" is not in "know".
 */
export function matches(pattern?: RegExp | string): Scorer {
  return (trial) => {
    const wanted = pattern ?? expectedOf(trial, "matches");
    const accepted = acceptedIn(wanted).filter((each) => each !== null && asText(each).trim() !== "");
    if (accepted.length === 0) throw nothingToCompare(trial, "matches");
    const text = asText(trial.answer);
    // `search` ignores the place that a global pattern has kept from its last use.
    const isFound = accepted.some((each) =>
      each instanceof RegExp
        ? text.search(each) >= 0
        : containsWhole(text.normalize(), asText(each).normalize(), { asWords: pattern === undefined }),
    );
    return verdict(isFound, `${wanted instanceof RegExp ? String(wanted) : shown(wanted)} is not in ${shown(text)}.`);
  };
}

/** A sheet has a list as its JSON. */
function acceptedIn(expected: unknown): unknown[] {
  const parsed = parsedIfText(expected);
  return Array.isArray(parsed) ? parsed : [expected];
}

/** The answer fits the schema. An answer in text is read as JSON first. */
export function fitsSchema(schema: Schema): Scorer {
  const compiled = compileSchema(schema, "The schema of fitsSchema");
  return async ({ answer }) => {
    const checked = await compiled.check(compiled.json.type === "string" ? answer : parsedIfText(answer));
    return checked.ok || { score: false, reason: checked.error };
  };
}

/**
 * The model has made these calls, by default those in the case's `expected`. Other calls may come between them, unless
 * `only` is set. So `calledTools([], { only: true })` passes a trial that called nothing.
 */
export function calledTools(
  calls?: PerTrial<readonly ExpectedCall[]>,
  options: { readonly inOrder?: boolean; readonly only?: boolean } = {},
): Scorer {
  checkKeys("calledTools", options, ["inOrder", "only"]);
  const { inOrder = true, only = false } = options;
  return (trial) => {
    const wanted = expectedCalls(
      typeof calls === "function" ? calls(trial) : (calls ?? expectedOf(trial, "calledTools")),
      trial,
    );
    if (wanted.length === 0 && !only) throw nothingToCompare(trial, "calledTools", " For no calls at all, set `only`.");
    const made = trial.toolCalls;
    const missing = inOrder ? firstMissingInOrder(wanted, made) : firstMissing(wanted, made);
    const list = made.length > 0 ? excerpt(made.map(describeCall).join(", "), 300) : "nothing";
    if (missing)
      return verdict(
        false,
        `It did not call ${describeCall(missing)}${inOrder && wanted.length > 1 ? " in its place" : ""}. It called ${list}.`,
      );
    return verdict(!only || made.length === wanted.length, `It made more calls than ${wanted.length}: ${list}.`);
  };
}

export interface TrialLimits {
  readonly maxCostUsd?: number;
  readonly maxTokens?: number;
  /** Model calls, at any depth. */
  readonly maxTurns?: number;
  readonly maxDurationMs?: number;
}

/** The trial has kept to these limits. Unlike a budget, they do not stop it. */
export function within(limits: TrialLimits): Scorer {
  checkKeys("within", limits, ["maxCostUsd", "maxTokens", "maxTurns", "maxDurationMs"]);
  for (const [name, limit] of Object.entries(limits)) checkLimit(name, limit, 0);
  if (Object.values(limits).every((limit) => limit === undefined))
    throw new ConfigError("invalid_option", "within needs a limit, such as { maxTurns: 3 }.");
  return ({ usage, durationMs }) => {
    if (
      limits.maxCostUsd !== undefined &&
      (usage.isCostPartial || (usage.costUsd === undefined && usage.modelCalls > 0))
    ) {
      throw new ConfigError(
        "prices_missing",
        "within({ maxCostUsd }) needs the model's prices. Give it `prices`, or limit tokens.",
      );
    }
    const used = {
      maxCostUsd: usage.costUsd ?? 0,
      maxTokens: usage.totalTokens,
      maxTurns: usage.modelCalls,
      maxDurationMs: durationMs,
    };
    const names = Object.keys(used) as (keyof TrialLimits)[];
    const passed = names.filter((name) => used[name] > (limits[name] ?? Infinity));
    return verdict(
      passed.length === 0,
      passed.map((name) => `${name} is ${limits[name]}, and it used ${used[name]}.`).join(" "),
    );
  };
}

function verdict(isPass: boolean, whyNot: string): Scored {
  return isPass || { score: false, reason: whyNot };
}

function shown(value: unknown): string {
  return excerpt(JSON.stringify(value) ?? "nothing", 200);
}

function parsedIfText(value: unknown): unknown {
  return typeof value === "string" ? (tryParseJson(value) ?? value) : value;
}

function expectedOf(trial: Answered, scorer: string): unknown {
  const { expected } = trial;
  if (expected === undefined || (typeof expected === "string" && !expected.trim()))
    throw nothingToCompare(trial, scorer);
  return expected;
}

function nothingToCompare(trial: Answered, scorer: string, more = ""): ConfigError {
  return badCase(nameOfCase(trial.case), `has no \`expected\`, which ${scorer}() needs. Add it to the case.${more}`);
}

type Wanted = Exclude<ExpectedCall, string>;

function expectedCalls(given: unknown, trial: Answered): Wanted[] {
  const list = [parsedIfText(given)].flat();
  return list.map((each) => {
    if (typeof each === "string") return { name: each };
    // Arguments are only compared.
    if (isRecord(each) && typeof each.name === "string") return each as Wanted;
    throw new ConfigError(
      "invalid_case",
      `For the case "${trial.case.id}", calledTools needs a list of names or of { name, arguments }.`,
    );
  });
}

function describeCall({ name, arguments: input }: Wanted): string {
  return input === undefined ? name : `${name}(${JSON.stringify(input)})`;
}

function isMatch(wanted: Wanted, call: CalledTool): boolean {
  return wanted.name === call.name && (wanted.arguments === undefined || hasFields(call.arguments, wanted.arguments));
}

function hasFields(actual: unknown, wanted: unknown): boolean {
  if (!isRecord(wanted) || !isRecord(actual)) return sameJson(actual, wanted);
  return Object.entries(wanted).every(([field, value]) => hasFields(actual[field], value));
}

function firstMissingInOrder(wanted: readonly Wanted[], made: readonly CalledTool[]): Wanted | undefined {
  let next = 0;
  for (const call of made) if (wanted[next] && isMatch(wanted[next]!, call)) next++;
  return wanted[next];
}

/** Each wanted call needs a call of its own. One that takes any arguments gives its call up to one that is more exact. */
function firstMissing(wanted: readonly Wanted[], made: readonly CalledTool[]): Wanted | undefined {
  const takenBy = new Map<CalledTool, Wanted>();
  const place = (one: Wanted, tried: Set<CalledTool>): boolean =>
    made.some((call) => {
      if (tried.has(call) || !isMatch(one, call)) return false;
      const holder = takenBy.get(call);
      if (holder && !place(holder, tried.add(call))) return false;
      takenBy.set(call, one);
      return true;
    });
  return wanted.find((one) => !place(one, new Set()));
}
