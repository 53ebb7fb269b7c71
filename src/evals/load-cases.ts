import { readFile, stat } from "node:fs/promises";
import { extname } from "node:path";
import { ConfigError } from "../index.ts";
import { checkKeys, errorCode, errorMessage } from "../core/internal.ts";
import { decodeText, digest, isRecord, record, tryParseJson } from "../util/index.ts";
import { type Case, CASE_FIELDS, checkCases } from "./case.ts";
import {
  badCase,
  type CaseColumns,
  countLineBreaks,
  MAX_DEPTH,
  nestedTooDeep,
  PLACES,
  type WrittenCase,
} from "./case-file.ts";
import { casesOfOtherRow, withWrittenCheck } from "./other-formats.ts";

const MAX_CASES = 100_000;
const MAX_VALUES = 5_000_000;

interface Format {
  readonly maxMegabytes: number;
  /** The text has only "\n" for line breaks. */
  readonly read: (text: string, file: string, columns: CaseColumns) => Promise<Iterable<WrittenCase>>;
}

const JSON_FORMAT: Format = {
  maxMegabytes: 32,
  read: async (text, file) => (await import("./json-cases.ts")).readJsonCases(text, file),
};
const YAML_FORMAT: Format = {
  maxMegabytes: 2,
  read: async (text, file) => (await import("./yaml-cases.ts")).readYamlCases(text, file),
};
const CSV_FORMAT: Format = {
  maxMegabytes: 32,
  read: async (text, file, columns) => (await import("./csv-cases.ts")).readCsvCases(text, file, columns),
};
const FORMATS: Readonly<Record<string, Format>> = {
  ".jsonl": JSON_FORMAT,
  ".ndjson": JSON_FORMAT,
  ".json": JSON_FORMAT,
  ".yaml": YAML_FORMAT,
  ".yml": YAML_FORMAT,
  ".csv": CSV_FORMAT,
  ".tsv": CSV_FORMAT,
  // Excel gives this ending to a sheet that is saved with tabs.
  ".txt": CSV_FORMAT,
};
const NAME_A_FILE = "Name a .jsonl, .json, .yaml, .csv or .tsv file.";

/**
 * Reads the cases of a JSON Lines, JSON, YAML, CSV or TSV file, also as openai/evals and promptfoo write them. An error
 * names the line or row that is wrong.
 *
 * @example
 * const cases = await loadCases("sums.csv", { input: "Question", expected: "Result" });
 */
export async function loadCases(path: string, columns: CaseColumns = {}): Promise<readonly Case[]> {
  checkKeys("loadCases", columns, ["input", "expected"]);
  const budget = { values: MAX_VALUES };
  const madeIds = new Map<string, string>();
  const [cases, places]: [unknown[], string[]] = [[], []];
  for await (const written of withNamedTests(path, columns)) {
    const { place, value } = written;
    checkSize(value, place, budget);
    const others = await casesOfOtherRow(written, { ...columns, file: path });
    for (const each of others ?? [value]) {
      const naming = { place, madeIds, allowsTwins: others !== undefined };
      cases.push(isRecord(each) ? withId(withWrittenCheck(withoutBlanks(each)), naming) : each);
      if (places.push(place) > MAX_CASES) throw badCase(path, `has more than ${MAX_CASES} cases. Split it.`);
    }
  }
  if (cases.length === 0) throw badCase(path, "has no cases. Add one that has an input.");
  const checked = checkCases(cases, (index) => places[index]!);
  for (const [index, each] of checked.entries()) PLACES.set(each, places[index]!);
  // Every reader gives JSON.
  return checked as readonly Case[];
}

/** A config of promptfoo may name files in the place of tests. */
async function* withNamedTests(path: string, columns: CaseColumns): AsyncGenerator<WrittenCase> {
  for (const written of await readWrittenCases(path, columns)) {
    const { suite, value, place } = written;
    if (suite && typeof value === "string") {
      const file = (await import("./promptfoo.ts")).pathBeside(path, value, place);
      // With a template, a sheet is read as rows whatever its columns are called.
      for (const test of await readWrittenCases(file, { input: "{{}}" })) yield { ...test, suite };
    } else yield written;
  }
}

/** The cases of a file before they are checked. There may be none. */
export async function readWrittenCases(path: string, columns: CaseColumns = {}): Promise<WrittenCase[]> {
  const unreadable = (cause: unknown): never => {
    const why = errorCode(cause) === "ENOENT" ? "there is no such file" : errorMessage(cause);
    throw new ConfigError("invalid_case", `Cannot read the cases in ${path}: ${why}. Check the path.`, { cause });
  };
  const stats = await stat(path).catch(unreadable);
  if (!stats.isFile()) throw badCase(path, `is ${stats.isDirectory() ? "a folder" : "not a file"}. ${NAME_A_FILE}`);
  const format = formatOf(path);
  if (stats.size > format.maxMegabytes * 2 ** 20) {
    const next = format === YAML_FORMAT ? "Split it, or use JSON Lines." : "Split it.";
    throw badCase(path, `is larger than ${format.maxMegabytes} MB, which is the limit for its format. ${next}`);
  }
  const text = decodeText(await readFile(path).catch(unreadable));
  if (text.includes("\0")) {
    const place = `${path}, line ${countLineBreaks(text.slice(0, text.indexOf("\0"))) + 1}`;
    throw badCase(place, 'has a NUL character, which text does not. Remove it, or save a workbook as "CSV UTF-8".');
  }

  if (text.startsWith("version https://git-lfs.")) throw badCase(path, "is a pointer of Git LFS. Run `git lfs pull`.");

  // A config of promptfoo in JSON is YAML too.
  const isSuite = format === JSON_FORMAT && /"tests"\s*:/.test(text) && "tests" in record(tryParseJson(text));
  const { read } = isSuite ? YAML_FORMAT : format;
  const written: WrittenCase[] = [];
  for (const each of await read(withoutFence(text.replace(/\r+\n?/g, toLineBreaks)), path, columns)) {
    if (written.push(each) > MAX_CASES) throw badCase(path, `has more than ${MAX_CASES} cases. Split it.`);
  }
  return written;
}

/** A CRLF that has been converted twice is still one line break. */
function toLineBreaks(ending: string): string {
  return ending.endsWith("\n") ? "\n" : "\n".repeat(ending.length);
}

/** Cases that are copied from a chat come in a code fence. The lines keep their numbers. */
function withoutFence(text: string): string {
  const trimmed = text.trimEnd();
  return /^```\w*\n/.test(trimmed) && trimmed.endsWith("\n```") ? trimmed.slice(trimmed.indexOf("\n"), -3) : text;
}

function formatOf(path: string): Format {
  const ending = extname(path).toLowerCase();
  const format = FORMATS[ending];
  if (format) return format;
  if (/^\.(xls[xmb]?|ods|numbers)$/.test(ending))
    throw badCase(path, 'is a workbook. Save the sheet as "CSV UTF-8", and name that file.');
  throw badCase(path, `does not end as a file of cases does. ${NAME_A_FILE}`);
}

/** Values are counted over the whole file, because YAML's aliases can make very many of a few lines. */
function checkSize(value: unknown, place: string, budget: { values: number }, depth = 0): void {
  if (--budget.values < 0) throw badCase(place, `takes the file past ${MAX_VALUES} values. Split the file.`);
  if (typeof value !== "object" || value === null) return;
  if (depth >= MAX_DEPTH) throw nestedTooDeep(place);
  for (const each of Object.values(value)) checkSize(each, place, budget, depth + 1);
}

/** Programs that export tables write `null` for an empty cell. Only as `expected` can it be meant. */
function withoutBlanks(fields: Record<string, unknown>): Record<string, unknown> {
  const isBlank = (name: string): boolean => fields[name] === null && name !== "expected" && CASE_FIELDS.includes(name);
  return Object.fromEntries(Object.entries(fields).filter(([name]) => !isBlank(name)));
}

/** A missing id is made from what the agent is told, so that it depends neither on the row nor on `expected`. */
function withId(
  fields: Record<string, unknown>,
  { place, madeIds, allowsTwins }: { place: string; madeIds: Map<string, string>; allowsTwins: boolean },
): object {
  const { id = "", ...rest } = fields;
  if (rest.metadata !== undefined && !isRecord(rest.metadata)) {
    throw badCase(place, 'must have an object as its metadata, such as {"topic": "refunds"}.');
  }
  if (typeof id === "number") return { id: String(id), ...rest };
  if (id !== "") return { id, ...rest };

  const { input, history, turns, user, approve, answers, deps } = rest;
  const told = [input, history, turns, user, approve, answers, ...(deps ? [deps] : [])];
  const first = `case-${digest(JSON.stringify(told, withSortedKeys))}`;
  const twin = madeIds.get(first);
  if (twin && input !== undefined && !allowsTwins)
    throw badCase(place, `asks the same as ${twin}. Remove one, or give each an id.`);
  // Other tools let two cases ask the same.
  const made = twin ? `${first}-${madeIds.size + 1}` : first;
  madeIds.set(made, place);
  return { id: made, ...rest };
}

function withSortedKeys(_key: string, value: unknown): unknown {
  return isRecord(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
}
