/** Tests that live in the source file that they test. */
import { splitLines } from "../workspace/text-file.ts";
import { endByBrackets, type Range } from "./definitions.ts";

const TEST_ATTRIBUTE = /^\s*#\[(cfg\((all\()?test\b|(\w+::)?test\b)/;
const RUST_EXAMPLE = /^[ \t]*\/\/[/!] *```[^]*?^[ \t]*\/\/[/!] *```/gm;
/** A prompt, and the lines after it up to a blank one or the docstring's end. */
const PYTHON_EXAMPLE = /^[ \t]*>>> .*(\r?\n(?![ \t]*(\r?$|"""|''')).*)*/gm;

/** Rust's test items, each with its attributes. */
export function testItems(lines: readonly string[]): Range[] {
  const items: Range[] = [];
  for (const [index, line] of lines.entries()) {
    if (index < (items.at(-1)?.end ?? 0) || !TEST_ATTRIBUTE.test(line)) continue;
    let [start, item] = [index, index];
    while (isAttribute(lines[start - 1])) start--;
    while (isAttribute(lines[item])) item++;
    items.push({ start, end: endByBrackets(lines, item) });
  }
  return items;
}

/** Whether a test item differs, or an example that is run as a test is gone. Python runs its own only when told to. */
export function changesInlineTests(old: string, now: string, { runsDoctests }: { runsDoctests: boolean }): boolean {
  const items = (text: string): string => {
    const lines = splitLines(text);
    return testItems(lines)
      .flatMap(({ start, end }) => lines.slice(start, end))
      .join("\n");
  };
  const examples = (text: string): string[] => [
    ...(text.match(RUST_EXAMPLE) ?? []),
    ...((runsDoctests && text.match(PYTHON_EXAMPLE)) || []),
  ];
  const kept = examples(now);
  return items(old) !== items(now) || examples(old).some((example) => !kept.includes(example));
}

function isAttribute(line = ""): boolean {
  return /^\s*#\[.*\]\s*$/.test(line);
}
