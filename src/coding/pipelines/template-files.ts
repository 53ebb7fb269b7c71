import { readdirSync, readFileSync } from "node:fs";
import { basename } from "node:path";

/** The built-in templates by name. The build puts what this returns in its place, so that an app's bundle needs no file of ours. */
export function readTemplates(): Readonly<Record<string, string>> {
  const folder = new URL("templates/", import.meta.url);
  return Object.fromEntries(
    readdirSync(folder).map((file) => [basename(file, ".liquid"), readFileSync(new URL(file, folder), "utf8")]),
  );
}
