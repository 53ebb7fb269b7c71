import type { VNode } from "preact";
import { Marked } from "./marked.tsx";

/** The lines after these are shown without colours. */
const MAX_COLOURED_LINES = 5000;

/** A unified diff. */
export function Diff({ diff }: { readonly diff: string }): VNode {
  const lines = diff.replace(/\n$/, "").split("\n");
  const rest = lines.slice(MAX_COLOURED_LINES).join("\n");
  return (
    <pre class="diff">
      {lines.slice(0, MAX_COLOURED_LINES).map((line, index) => (
        <span class={lookOf(lines, index)}>
          <Marked text={line || " "} />
        </span>
      ))}
      {rest && (
        <span>
          <Marked text={rest} />
        </span>
      )}
    </pre>
  );
}

function lookOf(lines: readonly string[], index: number): string | undefined {
  const line = lines[index] ?? "";
  // A removed line may itself begin with two dashes, so a file's header is known by both of its lines.
  const isHeaderAt = (at: number): boolean =>
    Boolean(lines[at]?.startsWith("--- ") && lines[at + 1]?.startsWith("+++ "));
  if (isHeaderAt(index) || isHeaderAt(index - 1) || /^(@@|diff |index )/.test(line)) return "diff-head";
  if (line.startsWith("+")) return "added";
  return line.startsWith("-") ? "removed" : undefined;
}
