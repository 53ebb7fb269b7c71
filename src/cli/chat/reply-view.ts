/** Shows a run's events in the conversation. */
import { stripVTControlCharacters } from "node:util";
import { extractText, type RunEvent, type ToolCall } from "../../index.ts";
import { excerpt, record, text, tryParseJson } from "../../util/index.ts";
import { describeEvent } from "../printer.ts";
import { TeamTree } from "../team-tree.ts";
import type { Block, Screen } from "./screen.ts";
import { style } from "./theme.ts";

const OUTPUT_LINES = 20;
const OUTPUT_CHARS = 4000;

/** A block, and all that has been put in it. */
interface Growing {
  readonly show: Block;
  text: string;
}

export class ReplyView {
  /** Whether the run has shown any text since this was last set. */
  hasText = false;
  readonly #screen: Screen;
  readonly #tree = new TeamTree();
  #reply: Growing | undefined;
  /** By the place of the command's call in the run. */
  readonly #outputs = new Map<string, Growing>();

  constructor(screen: Screen) {
    this.#screen = screen;
  }

  show(event: RunEvent): void {
    if (event.type === "text" && event.depth === 0) return this.addText(event.text);
    if (event.type === "retry" && event.depth === 0) this.#reply?.show("");
    const isNewTurn = event.type === "turn_start" || event.type === "retry" || event.type === "run_end";
    if (isNewTurn && event.depth === 0) this.#reply = undefined;
    if (event.type === "run_end" && event.depth === 0) this.#outputs.clear();
    const line = this.#lineFor(event);
    const prefix = event.depth > 0 ? `${"  ".repeat(event.depth)}${event.source}: ` : "";
    if (line) this.#screen.print(style(line[1], prefix + line[0]));
  }

  addText(more: string): void {
    if (!this.#reply) this.#screen.gap();
    this.#reply ??= { show: this.#screen.markdown(""), text: "" };
    this.#reply.show((this.#reply.text += more));
    this.hasText = true;
  }

  /** The last lines of a command's output stay on the screen. */
  addOutput(more: string, key: string): void {
    const output = this.#outputs.get(key) ?? { show: this.#screen.print(""), text: "" };
    this.#outputs.set(key, output);
    output.text = (output.text + more).slice(-OUTPUT_CHARS);
    // A progress bar draws each state over the last.
    const lines = stripVTControlCharacters(output.text)
      .trimEnd()
      .split(/\r?\n/)
      .map((line) => line.split("\r").at(-1));
    const isCut = lines.length > OUTPUT_LINES || output.text.length === OUTPUT_CHARS;
    const shown = [...(isCut ? ["…"] : []), ...lines.slice(-OUTPUT_LINES)];
    output.show(
      style(
        "dim",
        shown
          .map((line) => `│ ${line}`)
          .join("\n")
          .toWellFormed(),
      ),
    );
  }

  #lineFor(event: RunEvent): ReturnType<typeof describeEvent> {
    if (event.type === "child") return [this.#tree.update(event), "bold"];
    if (event.type === "tool_call") return [`→ ${describeCall(event.call)}`, "cyan"];
    if (event.type === "tool_result" && event.call.name === "skill" && !event.result.isError) return undefined;
    if (event.type === "tool_result" && event.result.isError)
      return [`✗ ${excerpt(event.result.summary ?? extractText(event.result), 300)}`, "red"];
    return describeEvent(event);
  }
}

/** A call by what it is about. The rest is shown if it needs approval. */
function describeCall({ name, arguments: json }: ToolCall): string {
  const input = record(tryParseJson(json));
  const about = [input.command, input.pattern, input.path].map(text).filter(Boolean).join(" in ");
  return `${excerpt(name, 64)} ${excerpt(about || json, 160)}`;
}
