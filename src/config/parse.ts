import { isMap, isNode, isScalar, isSeq, LineCounter, parseAllDocuments, visit } from "yaml";
import type { z } from "zod";
import { ConfigError } from "../index.ts";
import { errorMessage } from "../core/internal.ts";
import { didYouMean, excerpt, isRecord } from "../util/index.ts";
import { adoptPastedMcp } from "./mcp.ts";
import { normalize, type Path, type Problem, type Reading, Written } from "./normalize.ts";
import { PROVIDER_TYPES, toProviderType } from "./presets.ts";
import { configJsonSchema, configSchema } from "./schema.ts";
import type { ConfigData } from "./types.ts";

const MAX_PROBLEMS = 10;

/** Checks a config, given as YAML text or an object. All that is wrong is reported at once, by line and field. */
export function parseConfigData(
  source: unknown,
  file: string,
  { env, only, beneath }: { env: Reading["env"]; only?: keyof ConfigData; beneath?: ConfigData },
): ConfigData {
  const { value, lineOf } = typeof source === "string" ? parseYaml(source, file) : { value: source, lineOf: undefined };
  const problems: Problem[] = [];
  const result = configSchema.safeParse(
    normalize(
      only && isRecord(value) ? { [only]: value[only] ?? null } : adoptPastedMcp(value ?? {}),
      configJsonSchema(),
      [],
      { env, problems },
    ),
    {
      error: explain,
    },
  );
  const reported = new Set(problems.map(({ path }) => path.join(".")));
  for (const { path, message } of result.error?.issues ?? []) {
    if (!reported.has(path.join("."))) problems.push({ path: path.map(String), message });
  }
  if (result.success) problems.push(...checkReferences(beneath ? overlay(beneath, result.data) : result.data));
  if (result.success && problems.length === 0) return result.data;
  const lines = problems.slice(0, MAX_PROBLEMS).map(({ path, message }) => {
    return `${lineOf ? `${file}:${lineOf(path)}` : file}: ${path.join(".") || "The config"} ${message}`;
  });
  throw new ConfigError("invalid_config", lines.join("\n"));
}

/** An entry of `upper` takes the place of the one of its name, whole, so no provider gets another's key. */
export function overlay(lower: ConfigData, upper: ConfigData): ConfigData {
  const sections = (["providers", "models", "agents", "mcp_servers", "forges"] as const).map((name) => [
    name,
    { ...lower[name], ...upper[name] },
  ]);
  return { ...lower, ...upper, ...Object.fromEntries(sections) };
}

function parseYaml(text: string, file: string): { value: unknown; lineOf: (path: Path) => number } {
  const lineCounter = new LineCounter();
  // Word processors and chat programs turn indentation into no-break spaces.
  const clean = text
    .replace(/^\uFEFF/, "")
    .replace(/\r\n?/g, "\n")
    .replace(/^[ \u00A0]+|(?<=:)\u00A0/gm, (run) => " ".repeat(run.length));
  // Without `prettyErrors`, as those quote the line, which may hold a key.
  const [document, ...more] = parseAllDocuments(clean, { lineCounter, prettyErrors: false, merge: true });
  const refuse = (offset: number, why: string): ConfigError =>
    new ConfigError("invalid_config", `${file}:${lineCounter.linePos(offset).line}: this is not valid YAML: ${why}`);
  const [error] = document?.errors ?? [];
  if (error)
    throw refuse(error.pos[0], `${error.message.replace(/: .*/s, "")}. Check the indentation and quotes there.`);
  const second = more.find((each) => each.toJS() !== null);
  if (second) throw refuse(second.range[0], "a second document starts here. Join the two.");

  // `model: 4.10` names a model; `normalize` makes a number of it where one belongs.
  visit(document ?? null, {
    Scalar(_, node) {
      if (typeof node.value === "number" && node.source !== String(node.value))
        node.value = new Written(node.value, node.source ?? "");
    },
  });
  const plain = (key: unknown): string => String(key).toLowerCase().replaceAll("_", "");
  const lineOf = (path: Path): number => {
    let node: unknown = document?.contents;
    let offset = 0;
    for (const step of path) {
      const matches = (key: unknown): boolean => isScalar(key) && plain(key.value) === plain(step);
      const pair = isMap(node) ? node.items.find(({ key }) => matches(key)) : undefined;
      node = isSeq(node) ? node.items[Number(step)] : pair?.value;
      const marker = pair?.key ?? node;
      if (isNode(marker)) offset = marker.range?.[0] ?? offset;
    }
    return lineCounter.linePos(offset).line;
  };
  try {
    return { value: document?.toJS(), lineOf };
  } catch (cause) {
    throw refuse(0, errorMessage(cause));
  }
}

const KINDS: Readonly<Record<string, string>> = {
  int: "a whole number",
  number: "a number",
  string: "text",
  boolean: "true or false",
  array: "a list",
};

/** A value is quoted only where a number or a choice belongs, as elsewhere it may be a key. */
function explain(issue: z.core.$ZodRawIssue): string | undefined {
  const given = excerpt(JSON.stringify(issue.input) ?? "", 40);
  if (issue.input === undefined) return "is missing";
  switch (issue.code) {
    case "invalid_type": {
      const isNumber = (issue.expected === "number" || issue.expected === "int") && typeof issue.input !== "object";
      const hint = /\d,\d/.test(given) ? ". Write decimals with a point, and thousands without a comma" : "";
      return `must be ${KINDS[issue.expected] ?? "a map of `name: value` lines"}${isNumber ? `, but is ${given}${hint}` : ""}`;
    }
    case "too_small":
      return issue.origin === "number" ? `must be at least ${issue.minimum}, but is ${given}` : "must not be empty";
    case "too_big":
      return `must be at most ${issue.maximum}, but is ${given}`;
    case "invalid_value": {
      const choices = issue.values.map(String);
      return `must be one of ${choices.join(", ")}, but is ${given}.${didYouMean(given.replaceAll('"', ""), choices)}`;
    }
    default:
      return undefined;
  }
}

function* checkReferences({
  providers,
  models,
  agents,
  default_model: defaultModel,
  embedder,
  documents,
}: ConfigData): Generator<Problem> {
  const isProvider = (name: string): boolean => Object.hasOwn(providers, name) || toProviderType(name) !== undefined;
  const isModel = (name: string): boolean =>
    Object.hasOwn(models, name) || name === "local" || (name.includes("/") && isProvider(name.split("/")[0]!));
  for (const [name, { provider }] of Object.entries(models)) {
    if (!isProvider(provider))
      yield undefinedName(["models", name, "provider"], provider, [...Object.keys(providers), ...PROVIDER_TYPES]);
  }
  if (defaultModel && !isModel(defaultModel)) yield undefinedName(["default_model"], defaultModel, Object.keys(models));
  if (embedder && !isModel(embedder)) yield undefinedName(["embedder"], embedder, [...Object.keys(models), "local"]);
  for (const [name, agent] of Object.entries(agents)) {
    for (const [index, each] of (agent.documents ?? []).entries()) {
      // A collection that code fills is not listed, so only what looks like a slip is refused.
      const known = Object.keys(documents ?? {});
      if (!known.includes(each) && didYouMean(each, known))
        yield undefinedName(["agents", name, "documents", index], each, known);
    }
    const { model, fallback_models: fallbacks = [] } = agent;
    for (const field of ["spawn", "handoffs"] as const) {
      for (const [index, other] of (agent[field] ?? []).entries()) {
        const path = ["agents", name, field, index];
        if (!Object.hasOwn(agents, other)) yield undefinedName(path, other, Object.keys(agents));
        else if (field === "handoffs" && agents[other]?.spawn?.length) {
          yield {
            path,
            message: `names "${other}", which leads a team and so cannot take over a run. Spawn it instead.`,
          };
        }
      }
    }
    for (const [index, other] of fallbacks.entries()) {
      if (!isModel(other)) yield undefinedName(["agents", name, "fallback_models", index], other, Object.keys(models));
    }
    if (model && !isModel(model)) yield undefinedName(["agents", name, "model"], model, Object.keys(models));
  }
}

function undefinedName(path: Path, name: string, known: readonly string[]): Problem {
  const hint =
    didYouMean(name, known) || (known.length ? ` The choices are ${known.join(", ")}.` : " Define it first.");
  return { path, message: `names "${name}", which is not defined.${hint}` };
}
