import { readFileSync } from "node:fs";

export interface PageFiles {
  readonly script: string;
  readonly style: string;
}

/** The built pages. The build puts what this returns in its place, so that an app's bundle needs no file of ours. */
export function readPages(): Readonly<Record<"page" | "studio", PageFiles>> {
  const read = (path: string): string => readFileSync(new URL(`../../../.tmp/pages/${path}`, import.meta.url), "utf8");
  const filesOf = (name: string): PageFiles => ({ script: read(`${name}/main.js`), style: read(`${name}/style.css`) });
  return { page: filesOf("page"), studio: filesOf("studio") };
}
