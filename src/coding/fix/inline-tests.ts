/** Tests that live in the source file that they test. */
import { indentOf, splitLines } from "../../workspace/internal.ts";
import { endByBrackets, type Range } from "./definitions.ts";

const TEST_ATTRIBUTE = /^\s*#\[(cfg\((all\()?test\b|(\w+::)?test\b)/;
/** An attribute, a comment or a blank line. */
const PRELUDE = /^\s*(#\[.*\]\s*)?(\/\/.*|\/\*.*\*\/\s*)?$/;
const RUST_EXAMPLE = /^[ \t]*\/\/[/!] *```[^]*?^[ \t]*\/\/[/!] *```/gm;
/** A prompt, and the lines after it up to a blank one or the docstring's end. */
const PYTHON_EXAMPLE = /^[ \t]*>>> .*(\r?\n(?![ \t]*(\r?$|"""|''')).*)*/gm;

/** Rust's test items, each with its attributes. */
export function testItems(lines: readonly string[]): Range[] {
  const items: Range[] = [];
  for (const [index, line] of lines.entries()) {
    if (index < (items.at(-1)?.end ?? 0) || !TEST_ATTRIBUTE.test(line)) continue;
    let [start, item] = [index, index];
    for (let above = index - 1; PRELUDE.test(lines[above] ?? "code"); above--)
      if (lines[above]!.trim().startsWith("#")) start = above;
    while (PRELUDE.test(lines[item] ?? "code")) item++;
    // Brackets in a string of several lines mislead the count, so the layout is asked too.
    const head = lines[item] ?? "";
    const closing = head.trimEnd().endsWith("{") ? lines.indexOf(`${indentOf(head)}}`, item) : -1;
    items.push({ start, end: Math.max(endByBrackets(lines, item), closing + 1) });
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
