import {
  ConfigError,
  type Decision,
  type Json,
  type JsonObject,
  type MessageInput,
  parseMessage,
  type Wait,
} from "../index.ts";
import { errorMessage, parseContent } from "../core/internal.ts";
import { didYouMean, isRecord, whyNotJson } from "../util/index.ts";
import { badCase, nameOfCase } from "./case-file.ts";
import { type Check, faultOfCheck } from "./check.ts";

/** One task of an eval. */
export interface Case<Input = Json, Expected = Json> {
  /** It pairs the case with itself in another report, so keep it when the case is edited. */
  readonly id: string;
  /** The prompt, a conversation as a list of messages, or a graph's first state. */
  readonly input: Input;
  /** For the scorers. The agent never sees it. `equals` and `matches` accept any answer of a list. */
  readonly expected?: Expected;
  /** What the scorer `checks` holds the answer to. */
  readonly checks?: readonly Check[];
  /** Its fields take the place of those of the eval's `deps`. */
  readonly deps?: object;
  /** The conversation before `input`. */
  readonly history?: readonly MessageInput[];
  /** The user's later messages, each sent after a reply. */
  readonly turns?: readonly string[];
  /** Who a simulated user is and what they want. They speak once `turns` are used up. */
  readonly user?: string;
  /** The answer to every approval, or the answers by the tool's name. A trial that meets any other fails. */
  readonly approve?: boolean | Readonly<Record<string, boolean>>;
  /** The answers to the agent's questions, in their order. */
  readonly answers?: readonly string[];
  /** Anything else that your scorers need. */
  readonly metadata?: JsonObject;
}

export const CASE_FIELDS = [
  "id",
  "input",
  "expected",
  "history",
  "turns",
  "user",
  "approve",
  "answers",
  "checks",
  "deps",
  "metadata",
];

/** Gives the cases back if all are sound. `placeOf` names one in an error, such as "cases.csv, row 3". */
export function checkCases(
  cases: unknown,
  placeOf = (index: number): string => `Case ${index + 1}`,
): readonly Case<unknown, unknown>[] {
  if (!Array.isArray(cases) || cases.length === 0) {
    throw new ConfigError("invalid_case", "There are no cases. Give a list of { id, input, expected }.");
  }
  const places = new Map<unknown, number>();
  for (const [index, each] of cases.entries()) {
    const twin = places.get(each?.id);
    const fault =
      faultOf(each) ?? (twin === undefined ? undefined : `has the same id as ${placeOf(twin)}. Give each its own`);
    if (fault) throw new ConfigError("invalid_case", `${placeOf(index)} ${fault}.`);
    places.set(each.id, index);
  }
  return cases;
}

function faultOf(value: unknown): string | undefined {
  if (!isRecord(value)) return "must be an object with an id and an input";
  const unknown = Object.keys(value).find((field) => !CASE_FIELDS.includes(field));
  if (unknown !== undefined) {
    return `has the unknown field "${unknown}".${didYouMean(unknown, CASE_FIELDS)} Your own fields go in "metadata"${"input" in value ? "" : ". For another tool's file, name its fields with --input and --expected"}`;
  }
  const { id, input, history, turns, user, approve, answers, checks = [], deps = {} } = value;
  if (typeof id !== "string" || !/^[^\p{Cc}\p{Cs}]{1,200}$/u.test(id))
    return "needs an id: one line of up to 200 characters";
  if (input === undefined || input === null || (typeof input === "string" && !input.trim())) return "has no input";
  const why = whyNotJson(input);
  if (why) return `must have JSON as its input, but input${why}`;
  const isTexts = (list: unknown): boolean =>
    Array.isArray(list) && list.every((each) => typeof each === "string" && each.trim());
  if (turns !== undefined && !isTexts(turns)) return "must have a list of messages in text as its turns";
  if (answers !== undefined && !isTexts(answers)) return "must have a list of texts as its answers";
  if (user !== undefined && !isTexts([user])) return "must describe its user in text";
  const approvals = isRecord(approve) ? Object.values(approve) : [approve ?? false];
  if (!approvals.every((each) => typeof each === "boolean"))
    return "must have true or false as approve, or one for each tool";
  if (!isRecord(deps)) return "must have an object as its deps";
  const badCheck = (Array.isArray(checks) ? checks : [undefined]).map(faultOfCheck).find(Boolean);
  return badCheck ?? (history === undefined ? undefined : faultOfHistory(history));
}

export function isConversation(input: unknown): input is readonly MessageInput[] {
  return Array.isArray(input) && input.length > 0 && input.every((each) => isRecord(each) && "role" in each);
}

/** An agent takes less than a graph or a function does. One case that it cannot take would end the eval half-way. */
export function checkForAgent(testCase: Case<unknown, unknown>): void {
  const { input } = testCase;
  try {
    const last = isConversation(input) ? input.map((each) => parseMessage(each)).at(-1) : void parseContent(input);
    if (last?.role === "assistant" || last?.role === "tool") throw new Error(`its last message is the ${last.role}'s`);
  } catch (cause) {
    const why = errorMessage(cause).replace(/\.$/, "");
    const next = "Give it text, or a list of messages that ends with the user's.";
    throw badCase(nameOfCase(testCase), `has an input that an agent cannot take: ${why}. ${next}`, cause);
  }
}

export function depsOf({ deps: own }: Case<unknown, unknown>, shared: unknown): unknown {
  if (own === undefined || typeof shared !== "object" || shared === null) return own ?? shared;
  return Object.assign(Object.create(Object.getPrototypeOf(shared)), shared, own);
}

function faultOfHistory(history: unknown): string | undefined {
  if (!Array.isArray(history)) return "must have a list of messages as its history";
  try {
    for (const message of history) parseMessage(message);
    return undefined;
  } catch (error) {
    return `has a history that cannot be read: ${errorMessage(error).replace(/\.$/, "")}`;
  }
}

/** Answers a trial's waits as its case says. `questionsAnswered` is how many an earlier process has answered. */
export function answererOf(
  { approve, answers = [] }: Case<unknown, unknown>,
  questionsAnswered: number,
): (wait: Wait) => Decision | undefined {
  let next = questionsAnswered;
  return (wait) => {
    if (wait.kind === "question") return answers[next++];
    // A crash has interrupted a step of the trial. Nobody is there to ask, so it is reported as uncertain.
    if (wait.kind !== "approval") return false;
    if (typeof approve !== "object") return approve;
    return Object.hasOwn(approve, wait.name) ? approve[wait.name] : undefined;
  };
}
