/** Reads the tests of promptfoo as cases. What would change a test's meaning, and has no place here, is refused. */
import { readFileSync, realpathSync } from "node:fs";
import { dirname, resolve, sep } from "node:path";
import { Liquid } from "liquidjs";
import { errorMessage } from "../core/internal.ts";
import { decodeText, isRecord, list, record, text, tryParseJson } from "../util/index.ts";
import { isConversation } from "./case.ts";
import { badCase, type CaseColumns, type WrittenCase } from "./case-file.ts";
import { checkNameOf, takes } from "./check.ts";
import { asText } from "./trial-program.ts";

type Fields = Readonly<Record<string, unknown>>;

const FILE = "file://";
const MAX_CASES_OF_TEST = 10_000;
/** They say how promptfoo shows or weighs a check, or which model it asks. */
const PASSED_OVER = ["metric", "weight", "provider"];
const NOT_SUPPORTED = [
  "threshold",
  "providerOutput",
  "scenarios",
  "transform",
  "transformVars",
  "postprocess",
  "storeOutputAs",
];

/** Liquid has the variables, conditions and loops of Nunjucks, and runs no code and reads no file. */
const templates = new Liquid({
  templates: {},
  strictVariables: true,
  strictFilters: true,
  lenientIf: true,
  renderLimit: 1000,
  memoryLimit: 10_000_000,
  outputEscape: asText,
});
templates.registerFilter("dump", (value: unknown) => JSON.stringify(value));

export function render(template: string, values: Fields, place: string): string {
  try {
    return templates.parseAndRenderSync(template, values);
  } catch (cause) {
    throw badCase(place, `has a template that cannot be filled in: ${errorMessage(cause)}. Check its names.`, cause);
  }
}

/** One case for each prompt, and for each value of a variable that is a list of texts. */
export function* casesOfTest(written: WrittenCase, { file, input }: CaseColumns & { file: string }): Generator<Fields> {
  const { place, suite = {} } = written;
  const [test, shared] = [record(written.value), record(suite.defaultTest)];
  const options = { ...record(shared.options), ...record(test.options) };
  const refused = NOT_SUPPORTED.find((name) => [test, shared, options, suite].some((each) => each[name] !== undefined));
  if (refused) throw badCase(place, `depends on promptfoo's "${refused}", which is not supported. Remove it.`);
  if (typeof test.vars === "string" || typeof suite.defaultTest === "string")
    throw badCase(place, "has its vars or its defaultTest in another file. Write them here.");
  const read = (value: unknown): unknown =>
    text(value).startsWith(FILE) ? readBeside(file, text(value), place) : value;
  const given = Object.entries({ ...record(shared.vars), ...record(test.vars) });
  const asserted = [...list(shared.assert), ...list(test.assert)]
    .map((each) => followed(each, suite))
    .filter(({ weight }) => weight !== 0);

  for (const vars of combinations(
    given.map(([name, value]) => [name, read(value)]),
    place,
  )) {
    const filled = (value: unknown): unknown =>
      Array.isArray(value)
        ? value.map(filled)
        : /\{[{%]/.test(text(value))
          ? render(text(value), vars, place)
          : read(value);
    for (const prompt of input === undefined ? promptsOf(suite, vars, { file, place }) : [templateOf(input)]) {
      const asked = inputOf(`${text(options.prefix)}${prompt}${text(options.suffix)}`, vars, place);
      const checks = asserted.map((each) => checkOf(each, filled));
      const metadata = { ...record(test.metadata), description: test.description };
      yield { input: asked, ...(checks.length > 0 && { checks }), metadata: JSON.parse(JSON.stringify(metadata)) };
    }
  }
}

/** The path that `file://` names. A file of cases may not send the model what is outside its own folder. */
export function pathBeside(file: string, reference: string, place: string): string {
  const name = reference.replace(FILE, "");
  try {
    const [folder, path] = [realpathSync(dirname(file)), realpathSync(resolve(dirname(file), name))];
    if (path.startsWith(folder + sep) && !path.slice(folder.length).includes(`${sep}.`)) return path;
  } catch (cause) {
    throw badCase(place, `names ${name}, which cannot be read. Check the path.`, cause);
  }
  throw badCase(place, `names ${name}, which is hidden or outside its folder. Copy that file beside it.`);
}

function readBeside(file: string, reference: string, place: string): string {
  if (!/\.(txt|md|json|j2)$/i.test(reference))
    throw badCase(place, `names ${reference}. Only .txt, .md, .json and .j2 files are read, and no code is run.`);
  return decodeText(readFileSync(pathBeside(file, reference, place)))
    .replaceAll("\r\n", "\n")
    .trim();
}

function templateOf(column: string): string {
  return column.includes("{{") ? column : `{{ [${JSON.stringify(column)}] }}`;
}

function promptsOf({ prompts }: Fields, vars: Fields, { file, place }: { file: string; place: string }): string[] {
  if (prompts === undefined) {
    const [only, ...others] = Object.keys(vars);
    if (only !== undefined && others.length === 0) return [templateOf(only)];
    const next = 'Name the config that has its prompts, or make the input with --input "{{first}} {{second}}".';
    throw badCase(place, `has no prompt for its variables (${Object.keys(vars).join(", ")}). ${next}`);
  }
  return [prompts].flat().flatMap((prompt) => {
    const raw = isRecord(prompt) ? text(prompt.raw ?? prompt.id) : text(prompt);
    if (raw === "") throw badCase(place, "has a prompt that is neither text nor a file. Write it as text.");
    const isFile = raw.startsWith(FILE) || /^[\w./-]+\.(txt|md|json|j2|js|py)(:\w+)?$/.test(raw);
    if (!isFile) return raw;
    const content = readBeside(file, raw, place);
    return raw.endsWith(".txt") ? content.split(/\s*^---$\s*/m) : content;
  });
}

/** A prompt may be a conversation in JSON. Its messages are filled in one by one, so a quote in a value breaks nothing. */
function inputOf(prompt: string, vars: Fields, place: string): unknown {
  const messages = tryParseJson(prompt);
  if (isConversation(messages))
    return messages.map(({ role, content }) => ({ role, content: render(asText(content), vars, place) }));
  const rendered = render(prompt, vars, place);
  const parsed = tryParseJson(rendered);
  return isConversation(parsed) ? parsed : rendered;
}

function combinations(vars: readonly (readonly [string, unknown])[], place: string): Fields[] {
  let all: Fields[] = [{}];
  for (const [name, value] of vars) {
    const values = Array.isArray(value) && typeof value[0] === "string" ? value : [value];
    if (all.length * values.length > MAX_CASES_OF_TEST)
      throw badCase(place, `has lists that make more than ${MAX_CASES_OF_TEST} cases. Shorten them.`);
    all = all.flatMap((sofar) => values.map((each) => ({ ...sofar, [name]: each })));
  }
  return all;
}

function followed(assertion: unknown, suite: Fields): Fields {
  const { $ref } = record(assertion);
  if (typeof $ref !== "string") return record(assertion);
  return record(
    $ref
      .split("/")
      .slice(1)
      .reduce<unknown>((inside, name) => record(inside)[name], suite),
  );
}

/** Whatever is left beside the type and the value is refused when the case is checked. */
function checkOf({ type, value, threshold, ...rest }: Fields, filled: (value: unknown) => unknown): Fields {
  const name = checkNameOf(text(type));
  if (!name) return { type };
  const kept = Object.entries(rest).filter(([field]) => !PASSED_OVER.includes(field));
  const given = takes(name) === "number" ? (threshold ?? value) : filled(value);
  const isText = typeof given === "string";
  const asList = takes(name) === "list" && isText ? given.split(",").map((each) => each.trim()) : undefined;
  const asSchema = takes(name) === "schema" && isText ? tryParseJson(given) : undefined;
  return { type, value: asList ?? asSchema ?? given, ...Object.fromEntries(kept) };
}
