/** Turns the file of `agentlite eval` into one eval for each model. */
import { statSync } from "node:fs";
import { basename, dirname, relative, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { type ChatProvider, ConfigError } from "../index.ts";
import { errorCode, errorMessage, ExtendedToolset } from "../core/internal.ts";
import { isRecord } from "../util/index.ts";
import {
  calledTools,
  type Case,
  checks,
  equals,
  type EvalOptions,
  loadCases,
  matches,
  type Scorer,
} from "../evals/index.ts";
import { checkCases, checkEvalOptions, nameOfCase } from "../evals/internal.ts";
import { workspaceTools } from "../workspace/index.ts";
import { checkSandbox } from "../workspace/internal.ts";
import { configFor } from "./config.ts";
import type { EvalFlags, ScorerChoice } from "./eval-flags.ts";
import { commandOptionsOf, type Flags } from "./flags.ts";
import type { Io } from "./io.ts";
import { providerOf, startMcp } from "./setup.ts";

const SCORERS: Readonly<Record<ScorerChoice, () => Scorer>> = { exact: equals, contains: matches, tools: calledTools };
const MODEL_FLAGS = ["model", "baseUrl", "config", "agent", "reasoning", "maxOutputTokens"] as const;
const CASE_FILE_FLAGS = ["scorer", "input", "expected", "sandbox", "timeout"] as const;

export interface PlannedEval {
  /** As --model names it, or else as its provider does. */
  readonly model: string | undefined;
  readonly options: EvalOptions & { readonly cases: readonly Case<unknown, unknown>[] };
}

interface Source {
  readonly file: string;
  readonly flags: EvalFlags;
  readonly io: Io;
}

type Use = (evals: readonly PlannedEval[]) => Promise<number>;

export async function withEvals(source: Source, use: Use): Promise<number> {
  const { file, flags } = source;
  if (!statSync(file, { throwIfNoEntry: false })?.isFile())
    throw new ConfigError("invalid_option", `There is no file ${file}. Name an eval's module, or a file of cases.`);
  const twice = flags.model?.find((model, index, all) => all.indexOf(model) < index);
  if (twice) throw new ConfigError("invalid_option", `--model ${twice} is given twice. For more trials, use --repeat.`);
  return /\.[cm]?[jt]sx?$/i.test(file) ? use(await fromModule(source)) : withCaseFile(source, use);
}

function flagsByModel(flags: EvalFlags): Flags[] {
  return (flags.model ?? [undefined]).map((model) => ({ ...flags, model }));
}

async function withCaseFile(source: Source, use: Use): Promise<number> {
  const { file, flags, io } = source;
  const cases = await loadCases(file, { input: flags.input, expected: flags.expected });
  const open = cases.find(({ expected, checks: own = [] }) => expected === undefined && own.length === 0);
  if (open) {
    const next = "Give it one, name its column with --expected, or write a module with scorers that need none.";
    throw new ConfigError("invalid_case", `${nameOfCase(open)} has no \`expected\`. ${next}`);
  }
  const config = await configFor({ config: flags.config, trust: true }, io);
  if (flags.sandbox) checkSandbox();
  // Each case says what it approves.
  const workspace = { needsApproval: true, ...commandOptionsOf({ ...flags, model: undefined }, config.secrets()) };
  const own = workspaceTools({ ...workspace, tools: config.agent(flags.agent).tools ?? [] });
  const mcp = await startMcp(config, io);
  try {
    const tools = mcp ? new ExtendedToolset(mcp.tools, own) : own;
    const evals: PlannedEval[] = [];
    let user: EvalOptions["user"];
    for (const each of flagsByModel(flags)) {
      const provider = await providerOf(config, each, io);
      // Models can be compared only if they meet the same simulated user and the same judge.
      user ??= { provider };
      const agent = config.createAgent(flags.agent, { provider, tools }, workspace);
      const scorers = scorersFor(cases, flags, user.provider);
      evals.push(await plan({ agent, cases, scorers, user }, each.model ?? provider.model, source));
    }
    return await use(evals);
  } finally {
    await mcp?.close();
  }
}

/** Where cases have checks of their own, those count in every score. */
function scorersFor(cases: readonly Case[], flags: EvalFlags, provider: ChatProvider): Record<string, Scorer> {
  const hasChecks = cases.some((each) => each.checks !== undefined);
  if (hasChecks && !flags.scorer) return { checks: checks({ provider }) };
  const scorerOf = (name: ScorerChoice): Scorer =>
    hasChecks ? checks({ provider, expected: SCORERS[name]() }) : SCORERS[name]();
  return Object.fromEntries((flags.scorer ?? ["exact" as const]).map((name) => [name, scorerOf(name)]));
}

async function fromModule(source: Source): Promise<PlannedEval[]> {
  const { file, flags, io } = source;
  const misplaced = firstGiven(flags, CASE_FILE_FLAGS);
  if (misplaced) throw refusal(file, `has its own scorers and tools, so ${misplaced} is only for a file of cases.`);
  const exported: unknown = (await guarded(file, () => import(pathToFileURL(resolve(file)).href))).default;
  const modelFlag = firstGiven(flags, MODEL_FLAGS);
  const takesProvider = typeof exported === "function" && (exported.length > 0 || modelFlag !== undefined);

  const evals: PlannedEval[] = [];
  for (const each of flagsByModel(flags)) {
    const provider = takesProvider
      ? await providerOf(await configFor({ config: flags.config, trust: true }, io), each, io)
      : undefined;
    let isProviderRead = false;
    const given = {
      get provider(): ChatProvider | undefined {
        isProviderRead = true;
        return provider;
      },
    };
    const options: unknown = await guarded(file, () => (typeof exported === "function" ? exported(given) : exported));
    if (!isRecord(options) || !("cases" in options)) {
      const shape = "{ agent, cases, scorers }, or a function of { provider } that gives them";
      throw refusal(file, `must have evaluate's options as its default export: ${shape}.`);
    }
    if (modelFlag && !isProviderRead) {
      const example = "export default ({ provider }) => ({ agent: new Agent({ provider }), cases, scorers })";
      throw refusal(file, `chooses its own model, so it cannot take ${modelFlag}. Let it take one: ${example}`);
    }
    // `plan` checks them.
    evals.push(await plan(options as unknown as EvalOptions, each.model ?? provider?.model, source));
  }
  return evals;
}

/** Checks the options, reads their cases, and gives them an id that the same command will give them again. */
async function plan(given: EvalOptions, model: string | undefined, { file, flags }: Source): Promise<PlannedEval> {
  const { repeat = given.repeat, concurrency = given.concurrency, fresh = given.fresh } = flags;
  const options = { ...given, repeat, concurrency, fresh, store: undefined };
  checkEvalOptions(options);
  const cases =
    typeof given.cases === "string" ? await loadCases(resolve(dirname(file), given.cases)) : checkCases(given.cases);
  const base = flags.id ?? given.id ?? given.name ?? relative(".", file);
  const id = [base, flags.agent, model, flags.reasoning, flags.maxOutputTokens].filter(Boolean).join(":");
  return { model, options: { ...options, cases, id, name: given.name ?? basename(file) } };
}

async function guarded<T>(file: string, load: () => T | Promise<T>): Promise<T> {
  try {
    return await load();
  } catch (cause) {
    const isTypeScript = errorCode(cause) === "ERR_UNKNOWN_FILE_EXTENSION";
    const hint = isTypeScript ? ' For TypeScript on this Node, set NODE_OPTIONS="--import tsx".' : "";
    throw refusal(file, `failed to load: ${errorMessage(cause).replace(/\.$/, "")}.${hint}`, cause);
  }
}

function refusal(file: string, why: string, cause?: unknown): ConfigError {
  return new ConfigError("invalid_module", `The module ${file} ${why}`, { cause });
}

/** The first of these flags that was given, as it is typed. */
function firstGiven(flags: EvalFlags, names: readonly (keyof EvalFlags)[]): string | undefined {
  const name = names.find((each) => flags[each] !== undefined);
  return name && `--${name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
}
