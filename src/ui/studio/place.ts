/** Where in the studio the reader is. It is all in the link's fragment, as `#/run/ID?step=KEY`. */
import { useEffect, useState } from "preact/hooks";

export type Query = Readonly<Record<string, string | undefined>>;

export interface Place {
  readonly path: readonly string[];
  readonly query: Query;
}

export function linkTo(path: readonly string[], query: Query = {}): string {
  return `#/${path.map(encodeURIComponent).join("/")}${searchOf(query)}`;
}

/** Such as `?status=failed`, without the fields that are empty. */
export function searchOf(query: Query): string {
  const search = new URLSearchParams(
    Object.entries(query).filter((entry): entry is [string, string] => Boolean(entry[1])),
  );
  return search.size > 0 ? `?${search}` : "";
}

export function goTo(path: readonly string[], query?: Query): void {
  location.hash = linkTo(path, query);
}

/** Changes a filter or a selection, without a new entry in the browser's history. */
export function changeQuery(changes: Query): void {
  const { path, query } = currentPlace();
  location.replace(linkTo(path, { ...query, ...changes }));
}

export function usePlace(): Place {
  const [place, setPlace] = useState(currentPlace);
  useEffect(() => {
    const update = (): void => setPlace(currentPlace());
    addEventListener("hashchange", update);
    update();
    return () => removeEventListener("hashchange", update);
  }, []);
  return place;
}

function currentPlace(): Place {
  const [path = "", search] = location.hash.replace(/^#\/?/, "").split("?", 2);
  // Unlike `decodeURIComponent`, this does not throw on a link that was cut short.
  const decode = (part: string): string => new URLSearchParams(`part=${part}`).get("part") ?? "";
  return { path: path.split("/").filter(Boolean).map(decode), query: Object.fromEntries(new URLSearchParams(search)) };
}
