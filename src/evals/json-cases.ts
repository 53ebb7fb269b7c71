import { errorMessage } from "../core/internal.ts";
import { isRecord, quoteLongIntegers, tryParseJson } from "../util/index.ts";
import { badCase, countLineBreaks, MAX_DEPTH, nestedTooDeep, type WrittenCase } from "./case-file.ts";

/** Reads one case from each line, or a whole file that is a list or `{ "cases": [...] }`. */
export function readJsonCases(text: string, file: string): Iterable<WrittenCase> {
  return isJsonList(text) ? readList(text, file) : readLines(text, file);
}

export function isJsonList(text: string): boolean {
  return /^\s*(\[|\{\s*"cases"\s*:)/.test(text);
}

/** A number with more digits than JavaScript keeps becomes text, so that it keeps them. */
export function parseJson(text: string, place: string, advice: string): unknown {
  try {
    const value: unknown = JSON.parse(text);
    return /\d{16}/.test(text) ? JSON.parse(quoteLongIntegers(text)) : value;
  } catch (cause) {
    const why = errorMessage(cause).replace(/( in JSON)? at position.*|, (\.\.\.)?".*/s, "");
    throw badCase(place, `is not valid JSON: ${why}. ${advice}`, cause);
  }
}

function* readLines(text: string, file: string): Generator<WrittenCase> {
  for (const [index, line] of text.split("\n").entries()) {
    // This also takes off the BOM that files leave inside one that they were joined into.
    const json = line.trim();
    if (!json || json.startsWith("//") || json.startsWith("#")) continue;
    const place = `${file}, line ${index + 1}`;
    yield { place, value: parseJson(json, place, "Check its quotes and commas, and keep each case on one line.") };
  }
}

function readList(text: string, file: string): WrittenCase[] {
  const advice = "Check its quotes, commas and brackets.";
  const items = [...itemsOf(text, file)];
  const broken = items.find(({ json }) => tryParseJson(json) === undefined);
  if (broken) parseJson(broken.json, `The case that begins at ${broken.place}`, advice);
  const whole = parseJson(text, file, `${advice} No comma may follow the last case.`);
  const list = isRecord(whole) && Object.keys(whole).length === 1 ? whole.cases : whole;
  if (!Array.isArray(list))
    throw badCase(file, 'must be a list of cases, or an object with only such a list as "cases".');
  const areAllFound = items.length === list.length;
  return list.map((value, index) => ({
    place: areAllFound ? items[index]!.place : `${file}, case ${index + 1}`,
    value,
  }));
}

/** Finds the text and the line of each object in the list, as `JSON.parse` tells no positions. */
function* itemsOf(text: string, file: string): Generator<{ place: string; json: string }> {
  const listDepth = text.trimStart().startsWith("[") ? 1 : 2;
  let depth = 0;
  let start = 0;
  let line = 1;
  let isInString = false;
  for (const { 0: token, index } of text.matchAll(/\\.|["[\]{}\n]/g)) {
    if (token === '"') isInString = !isInString;
    else if (token === "\n") isInString = false;
    if (isInString) continue;
    if (token === "[" || token === "{") {
      if (depth++ === listDepth) {
        line += countLineBreaks(text.slice(start, index));
        start = index;
      }
      if (depth > listDepth + MAX_DEPTH) throw nestedTooDeep(`${file}, line ${line}`);
    } else if ((token === "]" || token === "}") && --depth === listDepth) {
      yield { place: `${file}, line ${line}`, json: text.slice(start, index + 1) };
    }
  }
  if (depth > listDepth) yield { place: `${file}, line ${line}`, json: text.slice(start) };
}
