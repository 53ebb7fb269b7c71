import type { JsonObject } from "../util/json.ts";
import type { Files } from "./files.ts";
import { badEdit, toText } from "./text-file.ts";

export const PATH = "From the project's root.";

/** The schema of required strings, by their descriptions, and optional others. Any other argument is refused. */
export function fields(required: Readonly<Record<string, string>>, optional: JsonObject = {}): JsonObject {
  const strings = Object.entries(required).map(([name, description]) => [name, { type: "string", description }]);
  return {
    type: "object",
    properties: { ...Object.fromEntries(strings), ...optional },
    required: Object.keys(required),
    additionalProperties: false,
  };
}

export function existingText(files: Files, path: string): string {
  const bytes = files.read(path);
  if (bytes === undefined) throw noSuchFile(path);
  return toText(bytes);
}

export function noSuchFile(path: string): Error {
  return badEdit(`There is no file ${path}. Use glob to find it.`);
}
