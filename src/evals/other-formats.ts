/** Makes cases of the rows that other tools write: those of openai/evals, GSM8K and promptfoo, and any table. */
import { didYouMean, isRecord, text, tryParseJson } from "../util/index.ts";
import { CASE_FIELDS } from "./case.ts";
import { badCase, type CaseColumns, type WrittenCase } from "./case-file.ts";
import { checkNameOf, takes } from "./check.ts";

type Fields = Readonly<Record<string, unknown>>;

/** A check as promptfoo writes it in a cell, such as `icontains:paris`, `is-json` or `latency(500)`. */
const WRITTEN_CHECK = /^(?<type>[a-z][a-z\d]*(?:-[a-z]+)*)(?:\((?<limit>[\d.]+)\))?(?::(?!\/\/)(?<value>.*))?$/s;
/** The checks of promptfoo that would pass for an expected answer, as their names have no dash. */
const NOT_OURS =
  /^(not-)?(javascript|fn|eval|python|ruby|grade|similar|levenshtein|factuality|webhook|bleu|rouge-n|classifier)$/;
/** GSM8K has the working before its answer. */
const FINAL_ANSWER = /\n#### *(-?[\d,.]+)\s*$/;

export function isPromptfooColumn(name: string): boolean {
  return /^__(expected|description)/.test(name);
}

/** The cases of a row. It gives nothing if the row is in our own format. */
export async function casesOfOtherRow(
  written: WrittenCase,
  columns: CaseColumns & { file: string },
): Promise<Iterable<Fields> | undefined> {
  const { value: row, suite } = written;
  if (!isRecord(row)) return undefined;
  const isCsvTest = Object.keys(row).some(isPromptfooColumn);
  if (isCsvTest || suite || (!("input" in row) && ("vars" in row || "assert" in row))) {
    const { casesOfTest } = await import("./promptfoo.ts");
    const isTest = "vars" in row || "assert" in row || "description" in row;
    return casesOfTest(isTest && !isCsvTest ? written : { ...written, value: testOf(row, written.place) }, columns);
  }
  const isQuestion = !("input" in row) && "question" in row && "answer" in row;
  const input = columns.input ?? (isQuestion ? "question" : undefined);
  const expected = columns.expected ?? (isQuestion ? "answer" : "ideal" in row ? "ideal" : undefined);
  if (input === undefined && expected === undefined) return undefined;
  return [await caseOfColumns(row, { input, expected }, written.place)];
}

async function caseOfColumns(row: Fields, named: CaseColumns, place: string): Promise<Fields> {
  const inRow = (name: string | undefined): string | undefined =>
    name === undefined || name in row
      ? name
      : (Object.keys(row).find((each) => each.toLowerCase() === name.toLowerCase()) ?? name);
  const columns = { input: inRow(named.input), expected: inRow(named.expected) };
  const { input = "input", expected = "expected" } = columns;
  const isTemplate = input.includes("{{");
  const missing = [isTemplate ? undefined : input, columns.expected].find(
    (name) => name !== undefined && !(name in row),
  );
  if (missing !== undefined) {
    const names = Object.keys(row);
    throw badCase(place, `has no "${missing}".${didYouMean(missing, names)} It has: ${names.join(", ")}.`);
  }
  const others = Object.entries(row).filter(([name]) => name !== input && name !== expected);
  // In another tool's table, a column that is named as a field of ours means something else.
  const isOurs = (name: string): boolean => name === "id" || (columns.input === undefined && name === "metadata");
  const own = Object.fromEntries(others.filter(([name]) => isOurs(name) && CASE_FIELDS.includes(name)));
  const metadata = {
    ...(isRecord(own.metadata) && own.metadata),
    ...Object.fromEntries(others.filter(([name]) => !isOurs(name))),
  };
  const asked = isTemplate ? (await import("./promptfoo.ts")).render(input, row, place) : row[input];
  const answer = FINAL_ANSWER.exec(text(row[expected]))?.[1] ?? row[expected];
  return {
    ...own,
    input: typeof asked === "number" ? String(asked) : asked,
    ...(answer !== undefined && answer !== null && answer !== "" && { expected: answer }),
    ...(Object.keys(metadata).length > 0 && { metadata }),
  };
}

/** A row of promptfoo's sheet, as its YAML would have it. */
function testOf(row: Fields, place: string): Fields {
  const cells = Object.entries(row);
  const expectations = cells.filter(([name, cell]) => name.startsWith("__expected") && text(cell).trim() !== "");
  const assert = expectations.map(([, cell]) => {
    if (text(cell).startsWith("file://"))
      throw badCase(place, `has the check ${text(cell)}, and no code is run. Write a scorer.`);
    return writtenCheck(text(cell), { isCheckColumn: true }) ?? { type: "equals", value: cell };
  });
  const metadata = cells.flatMap(([name, cell]) => (name.startsWith("__metadata:") ? [[name.slice(11), cell]] : []));
  return {
    vars: Object.fromEntries(cells.filter(([name]) => !name.startsWith("__"))),
    assert,
    description: row.__description || undefined,
    metadata: Object.fromEntries(metadata),
    options: { prefix: row.__prefix, suffix: row.__suffix },
    threshold: row.__threshold || undefined,
    providerOutput: row.__providerOutput || undefined,
  };
}

/** An `expected` that is written as a check becomes one. */
export function withWrittenCheck(fields: Fields): Fields {
  const { expected, checks = [], ...rest } = fields;
  const check = writtenCheck(text(expected), { isCheckColumn: false });
  return check && Array.isArray(checks) ? { ...rest, checks: [...checks, check] } : fields;
}

/** A name that we do not know gives a check too, so that its case is refused and not held to that text. */
function writtenCheck(cell: string, { isCheckColumn }: { isCheckColumn: boolean }): Fields | undefined {
  const { type = "", limit, value } = WRITTEN_CHECK.exec(cell.trim())?.groups ?? {};
  const name = checkNameOf(type);
  const hasValue = (value ?? limit) !== undefined;
  if (!name) {
    const looksLikeCheck = NOT_OURS.test(type) || (isCheckColumn && !/^\s/.test(value ?? ""));
    return (hasValue && looksLikeCheck) || (isCheckColumn && type.startsWith("is-")) ? { type } : undefined;
  }
  const kind = takes(name);
  if (kind === "schema") return { type, value: value ? (tryParseJson(value) ?? value) : undefined };
  // "cost" and "cost: 5 euros" are answers.
  if (!hasValue || (!isCheckColumn && value?.startsWith(" "))) return undefined;
  if (kind === "number") return { type, value: Number(limit ?? value) };
  return { type, value: kind === "list" ? value?.split(",").map((each) => each.trim()) : value?.trim() };
}
