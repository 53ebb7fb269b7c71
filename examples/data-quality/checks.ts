import { readNumbers } from "./numbers.ts";
import { commonest, type Table } from "./table.ts";

export interface Finding {
  readonly kind:
    | "empty"
    | "malformed"
    | "duplicate"
    | "missing"
    | "not_a_number"
    | "ambiguous"
    | "outlier"
    | "spelling";
  readonly line: number;
  readonly column?: string;
  readonly problem: string;
  readonly fix: string;
}

interface Column {
  readonly name: string;
  readonly cells: readonly { readonly line: number; readonly text: string }[];
}

const MISSING = /^(|-|n\/?a|#n\/a|null|nan)$/i;

/** What breaks the table's own rules: its shape, repeated rows, missing values, and text among numbers. */
export function validate(table: Table): Finding[] {
  const findings: Finding[] = table.faults.map(({ line, message }) => {
    return {
      kind: "malformed",
      line,
      problem: message,
      fix: 'Close the quote, and write a quote inside a value as "".',
    };
  });
  if (table.rows.length === 0 && findings.length === 0) {
    return [{ kind: "empty", line: 1, problem: "The file has no data rows", fix: "Export it again, with its rows." }];
  }
  const seen = new Map<string, number>();
  for (const { line, cells } of table.rows) {
    const first = seen.get(JSON.stringify(cells));
    if (first) findings.push({ kind: "duplicate", line, problem: `Repeats line ${first}`, fix: "Delete it." });
    else seen.set(JSON.stringify(cells), line);
    if (cells.length === table.columns.length) continue;
    const problem = `Has ${cells.length} values for ${table.columns.length} columns`;
    findings.push({
      kind: "malformed",
      line,
      problem,
      fix: "Add the missing values, or quote one that holds the delimiter.",
    });
  }
  return byLine([...findings, ...columnsOf(table).flatMap(checkValues)]);
}

function checkValues(whole: Column): Finding[] {
  const column = whole.name;
  const { cells } = withoutMissing(whole);
  const missing = whole.cells.filter(({ text }) => MISSING.test(text));
  // A column that is mostly blank is an optional one.
  const findings: Finding[] = (missing.length > cells.length ? [] : missing).map(({ line }) => {
    return { kind: "missing", line, column, problem: "The value is missing", fix: "Fill it in from the source." };
  });
  const numbers = numbersIn(cells);
  cells.forEach(({ line, text }, i) => {
    if (numbers && numbers.values[i] === undefined) {
      findings.push({
        kind: "not_a_number",
        line,
        column,
        problem: `"${text}" is not a number`,
        fix: "Write it in digits, as the others are.",
      });
    } else if (i === numbers?.ambiguousAt) {
      const problem = `"${text}" could have a decimal comma or a thousands comma`;
      findings.push({ kind: "ambiguous", line, column, problem, fix: "Export the column without thousands marks." });
    }
  });
  return findings;
}

/** What is allowed but suspicious: numbers far from the rest, and one label spelled in several ways. */
export function findAnomalies(table: Table): Finding[] {
  return byLine(
    columnsOf(table)
      .map(withoutMissing)
      .flatMap((column) => {
        const numbers = numbersIn(column.cells);
        return numbers ? outliers(column, numbers.values) : spellings(column);
      }),
  );
}

/** By the median and its deviation, which the outliers themselves cannot drag along as they would a mean. */
function outliers({ name: column, cells }: Column, values: readonly (number | undefined)[]): Finding[] {
  const known = values.filter((value) => value !== undefined);
  const middle = median(known);
  const spread = median(known.map((value) => Math.abs(value - middle))) || Math.abs(middle);
  if (known.length < 5 || spread === 0) return [];
  return cells.flatMap(({ line }, i): Finding[] => {
    const value = values[i] ?? middle;
    if (Math.abs(value - middle) <= 10 * spread) return [];
    return [
      {
        kind: "outlier",
        line,
        column,
        problem: `${value} is far from the usual ${middle}`,
        fix: "Check its unit and decimal mark.",
      },
    ];
  });
}

function spellings({ name: column, cells }: Column): Finding[] {
  const key = (text: string): string => text.toLowerCase().replace(/\s+/g, " ");
  const groups = new Map<string, string[]>(cells.map(({ text }) => [key(text), []]));
  for (const { text } of cells) groups.get(key(text))?.push(text);
  const usual = new Map([...groups].map(([name, texts]) => [name, commonest(texts)]));
  return cells.flatMap(({ line, text }): Finding[] => {
    const other = usual.get(key(text));
    return other === text
      ? []
      : [{ kind: "spelling", line, column, problem: `"${text}" is "${other}" elsewhere`, fix: `Write "${other}".` }];
  });
}

function columnsOf({ columns, rows }: Table): Column[] {
  const whole = rows.filter(({ cells }) => cells.length === columns.length);
  return columns.map((name, i) => ({ name, cells: whole.map(({ line, cells }) => ({ line, text: cells[i]! })) }));
}

function withoutMissing({ name, cells }: Column): Column {
  return { name, cells: cells.filter(({ text }) => !MISSING.test(text)) };
}

/** The cells as numbers, if most of them are. */
function numbersIn(cells: Column["cells"]): ReturnType<typeof readNumbers> | undefined {
  const numbers = readNumbers(cells.map(({ text }) => text));
  return numbers.values.filter((value) => value !== undefined).length > cells.length * 0.6 ? numbers : undefined;
}

function median(values: readonly number[]): number {
  return values.toSorted((a, b) => a - b)[values.length >> 1] ?? 0;
}

function byLine(findings: Finding[]): Finding[] {
  return findings.sort((a, b) => a.line - b.line);
}
