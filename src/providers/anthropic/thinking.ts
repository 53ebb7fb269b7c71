import type { OutputConfig, ThinkingConfigParam } from "@anthropic-ai/sdk/resources/messages";
import type { ReasoningEffort } from "../../core/settings.ts";
import type { Target } from "../http/http-provider.ts";
import { nearestEffort, willThink } from "../models.ts";
import { record } from "../../util/wire-values.ts";

/** The API needs a cap and has no default. This one is for a model that does not think, or that is not known. */
const DEFAULT_MAX_TOKENS = 16_384;
const LEAST_BUDGET = 1024;
const BUDGETS: Readonly<Record<Exclude<ReasoningEffort, "none">, number>> = {
  minimal: LEAST_BUDGET,
  low: 2048,
  medium: 8192,
  high: 16_384,
  xhigh: 24_576,
  max: 32_768,
};

export interface Thinking {
  readonly isOn: boolean;
  /** The cap on the reply, which includes its thinking. */
  readonly maxTokens: number;
  readonly thinking?: ThinkingConfigParam;
  readonly effort?: OutputConfig["effort"];
}

/** The `reasoning` setting in the terms of the Messages API. */
export function planThinking({ settings, traits, refusals }: Target): Thinking {
  const effort = nearestEffort(refusals.unlessRefused("thinking", settings.reasoning), traits);
  const typeByHand = record(settings.extraBody?.thinking).type;
  const isOn = typeByHand === undefined ? willThink(effort, traits) : typeByHand !== "disabled";
  const { maxOutputTokens = DEFAULT_MAX_TOKENS } = traits;
  const maxTokens = settings.maxTokens ?? (isOn ? maxOutputTokens : Math.min(maxOutputTokens, DEFAULT_MAX_TOKENS));

  if (effort === undefined) return { isOn, maxTokens };
  if (effort === "none") return { isOn, maxTokens, thinking: { type: "disabled" } };
  if (traits.thinking === "adaptive") {
    const thinking = { type: "adaptive", display: "summarized" } as const;
    return { isOn, maxTokens, thinking, effort: effort === "minimal" ? "low" : effort };
  }
  // A quarter of the reply is kept for the answer.
  const budget = Math.min(BUDGETS[effort], Math.floor(maxTokens * 0.75));
  if (budget < LEAST_BUDGET) return { isOn: false, maxTokens };
  return { isOn, maxTokens, thinking: { type: "enabled", budget_tokens: budget } };
}
