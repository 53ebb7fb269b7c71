/** What a conversation has cost in this process, and how full the model's context is. */
import type { RunEvent, RunUsage } from "../../index.ts";
import { addUsage, NO_USAGE } from "../../runs/internal.ts";
import { dollars, usageLine } from "../report.ts";

export class Gauge {
  model: string | undefined;
  contextTokens: number | undefined;
  /** The size of the last request with its reply. */
  usedTokens: number | undefined;
  #usage: RunUsage = NO_USAGE;

  count(event: RunEvent): void {
    if (event.type === "turn_start" && event.depth === 0) this.model = event.model;
    if (event.type === "compaction" && event.depth === 0) this.usedTokens = undefined;
    if (event.type !== "usage") return;
    const { usage, costUsd } = event;
    if (event.depth === 0) this.usedTokens = usage.inputTokens + usage.outputTokens;
    this.#usage = addUsage(this.#usage, { ...NO_USAGE, ...usage, modelCalls: 1, costUsd });
  }

  reset(): void {
    this.usedTokens = undefined;
    this.#usage = NO_USAGE;
  }

  /** For the line under the editor. */
  brief(): string {
    const { costUsd, isCostPartial, totalTokens } = this.#usage;
    const spent = costUsd ? dollars(costUsd, isCostPartial) : totalTokens > 0 && `${number(totalTokens)} tokens used`;
    return [this.model, this.#context(), spent].filter(Boolean).join(" · ");
  }

  details(): string {
    const { costUsd, modelCalls } = this.#usage;
    const price = costUsd === undefined && modelCalls > 0 ? ", at a price that is not known" : "";
    return [usageLine(this.#usage) + price, this.#context()].filter(Boolean).join("\n");
  }

  #context(): string | undefined {
    const { usedTokens: used, contextTokens: size } = this;
    if (used === undefined) return undefined;
    return size ? `context ${Math.round((100 * used) / size)}% of ${number(size)}` : `context ${number(used)} tokens`;
  }
}

function number(value: number): string {
  return value.toLocaleString("en");
}
