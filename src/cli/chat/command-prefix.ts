/** Allows commands by how they begin. */
import { parse } from "shell-quote";

/** The words of a line that runs one program and does nothing else: it has no operator, redirection or substitution. */
export function simpleWords(line: string): string[] | undefined {
  // The parser takes these for text, and a shell does not.
  if (/[`$\n\r]/.test(line)) return undefined;
  const words = parse(line).map((part) =>
    typeof part === "string" ? part : "pattern" in part ? part.pattern : undefined,
  );
  return words.length > 0 && words.every((word) => word !== undefined) ? words : undefined;
}

export function beginsWith(line: string, prefix: readonly string[]): boolean {
  const words = simpleWords(line);
  return words !== undefined && prefix.every((word, index) => word === words[index]);
}
