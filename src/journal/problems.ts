/** What has gone wrong in a run, by cause. The causes are in the run's row, so they hold names and codes, and nobody's text. */
import { extractText, type ToolMessage } from "../core/message.ts";
import { isRecord } from "../util/json.ts";
import type { Ending, EntryBody, StepStart } from "./entry.ts";

/** How the result begins that the model is given for a call which a guard has refused. */
const REFUSED_CALL = "A check refused this call";

export const PROBLEM_KINDS = ["tool", "provider", "guard", "limit", "error"] as const;

export class Problems {
  /** Each is a kind and a name, such as "tool:refund". They stay when the run goes on. */
  readonly #ofSteps = new Set<string>();
  readonly #open = new Map<string, Pick<StepStart, "kind" | "name" | "hooked" | "refused">>();
  readonly #providerErrors = new Set<string>();

  add(entry: EntryBody): void {
    if (entry.type === "started" && (entry.kind === "tool" || entry.kind === "model")) {
      const { kind, name, hooked, refused } = entry;
      this.#open.set(entry.key, { kind, name, hooked, refused });
    }
    if (entry.type !== "finished" && entry.type !== "failed") return;
    if (entry.type === "finished" && entry.facts?.isWithheld) this.#ofSteps.add("guard:answer");
    const start = this.#open.get(entry.key);
    if (!start) return;
    this.#open.delete(entry.key);
    if (start.kind === "model") {
      if (entry.type === "finished" || start.hooked || entry.error.code === "reply_unfinished") return;
      this.#providerErrors.add(entry.error.message);
      return void this.#ofSteps.add(`provider:${plain(entry.error.code ?? entry.error.name)}`);
    }
    if (entry.type === "finished" && !(isRecord(entry.value) && entry.value.isError === true)) return;
    // The name of a call that never ran is the model's own text.
    if (!start.hooked)
      return void this.#ofSteps.add(start.refused ? "tool:(invalid-call)" : `tool:${plain(start.name)}`);
    // A tool's step gives a message.
    const result = entry.type === "finished" ? extractText(entry.value as unknown as ToolMessage) : "";
    if (result.startsWith(REFUSED_CALL)) this.#ofSteps.add("guard:call");
  }

  /** As the row has them after this ending: with spaces between them, or `null` if there are none. */
  after(ending: Ending): string | null {
    return [...new Set([...this.#ofSteps, ...this.#ofEnding(ending)])].join(" ") || null;
  }

  #ofEnding(ending: Ending): string[] {
    if (ending.status === "failed") {
      const { code, name, message } = ending.error;
      return this.#providerErrors.has(message) ? [] : [`error:${plain(code ?? name)}`];
    }
    if (ending.status !== "stopped" || ending.reason === "cancelled") return [];
    if (ending.reason === "input_refused") return ["guard:input"];
    return [ending.reason === "content_filter" ? "provider:content_filter" : `limit:${ending.reason}`];
  }
}

function plain(name = "unknown"): string {
  return name.replace(/[^\w.-]/g, "_").slice(0, 80);
}
