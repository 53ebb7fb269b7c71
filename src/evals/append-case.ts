import { isUtf8 } from "node:buffer";
import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { ConfigError } from "../index.ts";
import { errorMessage } from "../core/internal.ts";
import { record } from "../util/index.ts";
import type { Case } from "./case.ts";
import { badCase } from "./case-file.ts";
import { isJsonList } from "./json-cases.ts";
import { readWrittenCases } from "./load-cases.ts";

/** Adds a line to a JSON Lines file, or makes the file. Returns `false`, and changes nothing, if it has that id. */
export async function appendCase(path: string, added: Case): Promise<boolean> {
  if (!/\.(jsonl|ndjson)$/i.test(path)) throw badCase(path, "cannot be added to. Name a file that ends in .jsonl.");
  const exists = existsSync(path);
  if (exists && (await readWrittenCases(path)).some(({ value }) => record(value).id === added.id)) return false;

  const bytes = exists ? readFileSync(path) : Buffer.alloc(0);
  if (!isUtf8(bytes) || bytes.includes(0)) throw badCase(path, "is not UTF-8. Save it as UTF-8, and try again.");
  const text = bytes.toString();
  if (isJsonList(text)) throw badCase(path, "holds a list, so no line can be added. Name another .jsonl file.");
  const lineBreak = text.includes("\r\n") ? "\r\n" : "\n";
  const isLineOpen = text !== "" && !text.endsWith("\n");
  try {
    appendFileSync(path, `${isLineOpen ? lineBreak : ""}${JSON.stringify(added)}${lineBreak}`);
  } catch (cause) {
    throw new ConfigError("invalid_option", `Cannot write ${path} (${errorMessage(cause)}). Check the path.`, {
      cause,
    });
  }
  return true;
}
