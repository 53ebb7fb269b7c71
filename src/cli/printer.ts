import { extractText, type RunEvent } from "../index.ts";
import { excerpt } from "../util/index.ts";
import { type Color, type Io, note, printable } from "./io.ts";
import { TeamTree } from "./team-tree.ts";

/** Shows a run as it goes: its own text on standard output, and all else on standard error. */
export class Printer {
  /** Whether any of the run's text has been shown. */
  hasText = false;
  readonly #io: Io;
  readonly #showsText: boolean;
  readonly #tree = new TeamTree();
  #isMidLine = false;

  constructor(io: Io, { showsText }: { showsText: boolean }) {
    this.#io = io;
    this.#showsText = showsText;
  }

  readonly onEvent = (event: RunEvent): void => {
    if (event.type === "text") return event.depth === 0 ? this.text(event.text) : undefined;
    const line: ReturnType<typeof describeEvent> =
      event.type === "child" ? [this.#tree.update(event), "bold"] : describeEvent(event);
    if (line || event.type === "turn_start" || event.type === "wait") this.endLine();
    const prefix = event.depth > 0 ? `${"  ".repeat(event.depth)}${event.source}: ` : "";
    if (line) note(this.#io, prefix + line[0], line[1]);
  };

  text(text: string): void {
    if (!this.#showsText || !text) return;
    this.#io.stdout.write(printable(text));
    this.hasText = true;
    this.#isMidLine = !text.endsWith("\n");
  }

  /** An answer that was not streamed: it was stored, or is a graph's state. */
  answer(value: unknown): void {
    this.text(typeof value === "string" ? value : JSON.stringify(value, null, 2));
    this.endLine();
  }

  endLine(): void {
    if (this.#isMidLine) this.#io.stdout.write("\n");
    this.#isMidLine = false;
  }
}

export function describeEvent(event: RunEvent): [string, Color] | undefined {
  switch (event.type) {
    case "tool_call":
      return [`→ ${excerpt(event.call.name, 64)} ${excerpt(event.call.arguments, 160)}`, "cyan"];
    case "tool_result": {
      const { summary, isError } = event.result;
      return [`${isError ? "✗" : "←"} ${excerpt(summary ?? extractText(event.result), 160)}`, isError ? "red" : "dim"];
    }
    case "retry":
      return [
        `${excerpt(event.error)} Retrying in ${(event.delayMs / 1000).toFixed(1)} s; the reply starts over.`,
        "yellow",
      ];
    case "handoff":
      return [`${event.from} hands off to ${event.to}.`, "cyan"];
    case "warning":
      return [event.text, "yellow"];
    case "node_start":
      return [`● ${event.node}`, "cyan"];
    case "compaction":
      return [`Shortened the conversation (${event.messagesBefore} messages, now ${event.messagesAfter}).`, "dim"];
    case "changed":
      return [`Changed since the run began: ${event.fields.join(", ")}.`, "yellow"];
    default:
      return undefined;
  }
}
