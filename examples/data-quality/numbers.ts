const POINT = /^-?(\d+|[1-9]\d{0,2}(,\d{2,3})*,\d{3})?(\.\d+)?(e[+-]?\d+)?$/i;
const COMMA = /^-?(\d+|[1-9]\d{0,2}(\.\d{3})+)?(,\d+)?(e[+-]?\d+)?$/i;

export interface Numbers {
  /** `undefined` for a cell that is not a number. */
  readonly values: readonly (number | undefined)[];
  /** A cell such as `1,234`, when nothing in the column says whether its mark is a decimal one. */
  readonly ambiguousAt: number | undefined;
}

/** Reads a column as numbers. The column as a whole decides between a decimal point and a decimal comma. */
export function readNumbers(cells: readonly string[]): Numbers {
  const bare = cells.map(strip);
  const only = (form: RegExp, other: RegExp): number =>
    bare.filter((cell) => form.test(cell) && !other.test(cell)).length;
  const [points, commas] = [only(POINT, COMMA), only(COMMA, POINT)];
  const values = bare.map((cell) => {
    if (!/\d/.test(cell) || /^e/i.test(cell) || !(commas > points ? COMMA : POINT).test(cell)) return undefined;
    return Number(commas > points ? cell.replaceAll(".", "").replace(",", ".") : cell.replaceAll(",", ""));
  });
  const marked =
    points + commas === 0 ? bare.findIndex((cell, i) => values[i] !== undefined && cell.includes(",")) : -1;
  return { values, ambiguousAt: marked === -1 ? undefined : marked };
}

/** Takes off currency and percent signs, spaces between thousands, and other ways of writing a sign. */
function strip(cell: string): string {
  return cell
    .normalize("NFKC")
    .replace(/^="(.*)"$/, "$1")
    .replace(/[\s'’\p{Sc}%]|^\+/gu, "")
    .replace(/^[−–]/, "-")
    .replace(/^\((.*)\)$|^([\d.,]+)-$/, "-$1$2");
}
