import { tryParseJson } from "../util/json.ts";
import { record } from "../util/wire-values.ts";
import type { RunLabels } from "../journal/backend.ts";
import type { Header } from "../journal/entry.ts";
import { routeOf } from "../journal/labels.ts";
import { optionsOf, unrecordedOrigin } from "../journal/older-formats.ts";

/** What format 3 adds to a run's row, from the text of its first entry. A damaged one gives a run that nobody takes up. */
export function addedInFormat3(body: string): Pick<RunLabels, "route" | "whenBusy"> & { origin?: string } {
  // A run's first entry is its header.
  const header = record(tryParseJson(body)) as unknown as Header;
  return header.kind === undefined
    ? {}
    : {
        route: routeOf({ ...header, options: optionsOf(header) }),
        whenBusy: header.whenBusy,
        origin: unrecordedOrigin(header),
      };
}

/** SQL's NULL is our absent field. */
export function withoutNulls<Row extends object>(row: Row): Row {
  return Object.fromEntries(Object.entries(row).filter(([, value]) => value !== null)) as Row;
}

export function isPostgresUrl(text: string): boolean {
  return /^postgres(ql)?:\/\//i.test(text);
}

/** A database's URL without what may be a password. */
export function withoutPassword(url: string): string {
  return url.replace(/(\/\/[^:/]*):.*@/s, "$1@").replace(/(?<=[?&])(ssl)?password=[^&]*&?/g, "");
}
