import { extractText } from "../../index.ts";
import { excerpt } from "../../util/index.ts";
import { formatDuration, formatUsage, type Item, type Report, restarts } from "./model.ts";

/** The run as a tree. It holds a model's text as it is, so make it printable first. */
export function toText({ id, root, isRecording, ending, next }: Report): string {
  const facts = (item: Item): string[] => [
    isRecording || item.kind === "resume" || item.kind === "note" ? "" : formatDuration(item.end - item.start),
    formatUsage(item.usage),
    restarts(item) > 0 ? `${restarts(item) + 1} attempts` : "",
    item.retries ? `retried ${item.retries.length}×` : "",
    item.problem && item.problem !== item.status ? `(${item.problem} inside)` : "",
  ];
  const line = (parts: readonly string[]): string => parts.filter(Boolean).join("  ").replaceAll("\n", " ");
  const lines = [
    line([isRecording ? `Recording ${id}` : id, root.label, root.status, ...facts(root)]),
    root.summary,
  ].filter(Boolean);
  const draw = (items: readonly Item[], indent: string): void =>
    items.forEach((item, index) => {
      const isLast = index === items.length - 1;
      const status = item.status === "done" ? "" : `[${item.status}]`;
      lines.push(
        `${indent}${isLast ? "└─" : "├─"} ${line([item.label, status, ...facts(item), item.summary, cutReply(item)])}`,
      );
      draw(item.children, indent + (isLast ? "   " : "│  "));
    });
  draw(root.children, "");
  const answer = typeof root.value === "string" ? root.value : JSON.stringify(root.value, null, 2);
  const commands = next.map(({ label, command }) => `To ${label[0]!.toLowerCase()}${label.slice(1)}: ${command}`);
  return `${[...lines, ...(answer === undefined ? [] : [`Answer: ${answer}`]), ...ending, ...commands].join("\n")}\n`;
}

function cutReply({ reply }: Item): string {
  return reply ? `It had said: ${excerpt(extractText(reply), 160)}` : "";
}
