import Papa from "papaparse";

export interface Row {
  /** In the file, counting from 1. */
  readonly line: number;
  readonly cells: readonly string[];
}

export interface Table {
  readonly columns: readonly string[];
  readonly rows: readonly Row[];
  /** Where the text stops being CSV. */
  readonly faults: readonly { readonly line: number; readonly message: string }[];
}

const DELIMITERS = [",", ";", "\t", "|"];

/** Reads CSV as spreadsheets save it: any common delimiter, a title above the header, blank rows and columns. */
export function readTable(text: string): Table {
  // Papa's own guess goes by the first rows, which a title misleads.
  const declared = /^"?sep=(.)"?\n/.exec(text)?.[1];
  const sample = text.slice(0, 50_000);
  const fit = (delimiter: string): number => {
    const widths = split(sample, delimiter).rows.map(({ cells }) => cells.length);
    const usual = commonest(widths) ?? 1;
    return usual === 1 ? 0 : widths.filter((width) => width === usual).length + usual / 1000;
  };
  const delimiter = declared ?? DELIMITERS.toSorted((a, b) => fit(b) - fit(a))[0]!;
  const { rows, faults } = split(text, delimiter);

  const filled = (row: Row): number => row.cells.filter(Boolean).length;
  const usual = commonest(rows.map(filled)) ?? 0;
  const headerAt = rows.findIndex((row) => filled(row) >= usual || filled(row) > Math.max(2, usual / 2));
  const header = rows[headerAt]?.cells ?? [];
  const body = rows.slice(headerAt + 1);
  const isUsed = (column: number): boolean => header[column] !== "" || body.some((row) => row.cells[column]);
  const used = header.map((_, column) => isUsed(column));
  const trim = (cells: readonly string[]): string[] => cells.filter((cell, column) => used[column] ?? cell !== "");
  return {
    columns: trim(header).map((name, column) => name || `column ${column + 1}`),
    rows: body.map(({ line, cells }) => ({ line, cells: trim(cells) })),
    faults,
  };
}

function split(text: string, delimiter: string): Omit<Table, "columns"> {
  const rows: Row[] = [];
  const faults: Table["faults"][number][] = [];
  let [line, offset] = [1, 0];
  Papa.parse<string[]>(text, {
    delimiter,
    newline: "\n",
    step({ data, errors, meta }) {
      const cells = data.map((cell) => cell.trim().replace(/^"([^"]*)"$/, "$1"));
      if (errors[0]) faults.push({ line, message: errors[0].message });
      else if (
        cells.some(Boolean) &&
        !(rows.length === 0 && /^(sep=|#\s)/.test(cells[0]!)) &&
        !cells[0]!.startsWith("```")
      )
        rows.push({ line, cells });
      line += text.slice(offset, meta.cursor).split("\n").length - 1;
      offset = meta.cursor;
    },
  });
  return { rows, faults };
}

/** The largest, where several are as common. */
export function commonest<T extends number | string>(values: readonly T[]): T | undefined {
  const counts = new Map<T, number>();
  for (const value of values) counts.set(value, (counts.get(value) ?? 0) + 1);
  return [...counts].sort(([a, m], [b, n]) => n - m || (a < b ? 1 : -1))[0]?.[0];
}
