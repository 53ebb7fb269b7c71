import Papa from "papaparse";
import { didYouMean, excerpt, isRecord } from "../util/index.ts";
import { CASE_FIELDS } from "./case.ts";
import { badCase, type CaseColumns, countLineBreaks, type WrittenCase, yesOrNo } from "./case-file.ts";
import { parseJson } from "./json-cases.ts";
import { isPromptfooColumn } from "./other-formats.ts";

/** The first wins a tie, so that in a file of one column a comma is part of the text. */
const DELIMITERS = ["\t", ",", ";", "|"];
const MAX_ROWS_TO_HEADER = 20;
const MAX_COLUMNS = 16_384;
const JSON_EXAMPLES: Readonly<Record<string, string>> = {
  history: '[{"role": "user", "content": "Hello"}]',
  turns: '["And tomorrow?", "Thanks"]',
  answers: '["Blue", "Large"]',
  approve: 'TRUE, FALSE or {"refund": true}',
  checks: '[{"type": "icontains", "value": "paris"}]',
  deps: '{"plan": "free"}',
  metadata: '{"topic": "refunds"}',
};

interface Column {
  readonly name: string;
  readonly isField: boolean;
}

/** Reads a sheet that has a header row. Rows above that, such as a title, are passed over. */
export function* readCsvCases(whole: string, file: string, named: CaseColumns): Generator<WrittenCase> {
  const [sepLine = "", declared] = /^"?sep=(.)"?[,;\t]*\n/i.exec(whole) ?? [];
  const text = whole.slice(sepLine.length);
  if (!text.trim()) return;
  const { delimiter, headerAt } = findHeader(text, declared ? [declared] : DELIMITERS, { file, named });
  const { data: rows, errors } = split(text, delimiter, headerAt);
  const headers = (rows[headerAt] ?? []).map((header) => header.trim());
  const isOurs = (named.input ?? named.expected) === undefined && !headers.some(isPromptfooColumn);
  let columns: readonly (Column | undefined)[] = [];
  let line = sepLine ? 2 : 1;
  for (const [index, cells] of rows.entries()) {
    // A spreadsheet shows the row, and a text editor the line.
    const row = index + 1;
    const place = `${file}, row ${row}${line === row ? "" : ` (line ${line})`}`;
    line += 1 + countLineBreaks(cells.join(""));
    if (errors[0]?.row === index) {
      throw badCase(
        place,
        'has a quote that does not end its cell. Put quotes round the cell, and write "" for each inside.',
      );
    }
    if (index === headerAt && isOurs) columns = columnsOf(cells, place);
    if (index > headerAt && cells.some(isFilled))
      yield { place, value: isOurs ? caseOf(cells, columns, place) : rowOf(cells, headers, place) };
  }
}

/** In a file whose header is typed as "a, b, c", the spaces after a separator belong to it. Papa has no such option. */
function split(text: string, delimiter: string, headerAt: number): Papa.ParseResult<string[]> {
  const sheet = Papa.parse<string[]>(text, { delimiter, newline: "\n" });
  const header = sheet.data[headerAt] ?? [];
  const isSpaced = header.length > 1 && header.slice(1).every((cell) => cell.startsWith(" "));
  if (!isSpaced) return sheet;
  const separator = `\\u{${delimiter.codePointAt(0)!.toString(16)}}`;
  const startOfCell = new RegExp(`(^|\\n|${separator}) *((?:"[^"]*")*)`, "gu");
  return Papa.parse<string[]>(text.replace(startOfCell, "$1$2"), { delimiter, newline: "\n" });
}

function isFilled(cell: string): boolean {
  return cell.trim() !== "";
}

function plainName(header: string): string {
  return header.toLowerCase().replace(/[\s_"-]/g, "");
}

/** The header is the first row that has the input's column. Papa's own guess at the delimiter is misled by prose. */
function findHeader(
  text: string,
  delimiters: readonly string[],
  { file, named: { input = "input" } }: { file: string; named: CaseColumns },
): { delimiter: string; headerAt: number } {
  const isInput = (cell: string): boolean => plainName(cell) === plainName(input) || isPromptfooColumn(cell.trim());
  const readings = delimiters.map((delimiter) => {
    const rows = Papa.parse<string[]>(text, { delimiter, newline: "\n", preview: MAX_ROWS_TO_HEADER }).data;
    return { delimiter, width: rows[0]?.length ?? 0, headerAt: rows.findIndex((cells) => cells.some(isInput)) };
  });
  // A template names no one column, so the header is the first row.
  if (input.includes("{{")) return { ...readings.toSorted((a, b) => b.width - a.width)[0]!, headerAt: 0 };
  const [first] = readings
    .filter(({ headerAt }) => headerAt !== -1)
    .sort((a, b) => a.headerAt - b.headerAt || b.width - a.width);
  if (first) return first;
  const found = excerpt(text.trimStart().split("\n", 1).join(""), 80);
  const next = "Name the column of prompts with --input, and that of answers with --expected.";
  throw badCase(file, `has no column "${input}". It begins with "${found}". ${next}`);
}

/** A row of another tool's sheet, by its headers. */
function rowOf(cells: readonly string[], headers: readonly string[], place: string): object {
  if (cells.slice(headers.length).some(isFilled))
    throw badCase(place, "has more cells than its header. Put quotes round a cell that has the separator in it.");
  return Object.fromEntries(headers.flatMap((header, index) => (header ? [[header, cells[index] ?? ""]] : [])));
}

function columnsOf(headers: readonly string[], place: string): (Column | undefined)[] {
  if (headers.length > MAX_COLUMNS) throw badCase(place, `has more than ${MAX_COLUMNS} columns. Remove some.`);
  // A column such as "dept" or "check" is far more often the user's own than a misspelt field.
  const missing = CASE_FIELDS.filter(
    (field) => field !== "deps" && field !== "checks" && !headers.some((header) => plainName(header) === field),
  );
  const seen = new Set<string>();
  return headers.map((header) => {
    if (!isFilled(header)) return undefined;
    const column = columnOf(header.trim(), missing, place);
    const key = column.isField ? column.name : `metadata.${column.name}`;
    if (seen.has(key)) throw badCase(place, `has two columns "${column.name}". Rename or remove one.`);
    seen.add(key);
    return column;
  });
}

function columnOf(header: string, missingFields: readonly string[], place: string): Column {
  const name = plainName(header);
  if (CASE_FIELDS.includes(name)) return { name, isField: true };
  if (/^metadata\../i.test(header)) return { name: header.slice("metadata.".length), isField: false };
  const meant = missingFields.find((field) => looksLike(name, field));
  if (meant === undefined) return { name: header, isField: false };
  const next = `Did you mean "${meant}"? If it is your own, name it "metadata.${header}".`;
  throw badCase(place, `has the unknown column "${header}". ${next}`);
}

/** Stricter than `didYouMean`, which would take "tier" and "user_id" for "user". */
function looksLike(name: string, field: string): boolean {
  if (field === "expected" && /^expect(ed(output|answer|result|response|value)s?|s|ations?)?$/.test(name)) return true;
  if (field === "id" && /^(case|test)id$/.test(name)) return true;
  const isAlike = name[0] === field[0] || name.slice(-3) === field.slice(-3);
  return isAlike && Math.abs(name.length - field.length) <= 1 && didYouMean(name, [field]) !== "";
}

function caseOf(cells: readonly string[], columns: readonly (Column | undefined)[], place: string): object {
  const fields: Record<string, unknown> = {};
  const own: [string, string][] = [];
  for (const [index, cell] of cells.entries()) {
    if (!isFilled(cell)) continue;
    const column = columns[index];
    // A column with no name before the first that has one holds row numbers, as pandas and R write them.
    if (!column && index === 0 && /^\d+$/.test(cell)) continue;
    if (!column) {
      const next = "Name the column, or put quotes round a cell that has the separator in it.";
      throw badCase(place, `has "${excerpt(cell, 40)}" in column ${index + 1}, which has no header. ${next}`);
    }
    if (column.isField) fields[column.name] = valueOf(column.name, cell, place);
    else own.push([column.name, cell]);
  }
  const { metadata = {} } = fields;
  if (own.length === 0 || !isRecord(metadata)) return fields;
  return { ...fields, metadata: { ...metadata, ...Object.fromEntries(own) } };
}

function valueOf(field: string, cell: string, place: string): unknown {
  if (field === "id") return cell.trim();
  const example = JSON_EXAMPLES[field];
  if (example === undefined) return cell;
  const decision = field === "approve" ? yesOrNo(cell) : undefined;
  return (
    decision ?? parseJson(cell.trim(), `${place}, column "${field}"`, `Write it as ${example}, with straight quotes.`)
  );
}
