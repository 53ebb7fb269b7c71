/**
 * What is known about models, by their names. Prices and context sizes are in known-facts.ts.
 * The rows follow the model catalogues of @ai-sdk/openai 4, @ai-sdk/anthropic 4 and @ai-sdk/deepseek 3.
 */
import { REASONING_EFFORTS, type ReasoningEffort } from "../core/settings.ts";

/** A model that no row matches has none of these. It is sent what the user set, and its server's refusals are learned. */
export interface ModelTraits {
  readonly maker?: "openai" | "anthropic" | "google" | "deepseek" | "mistral";
  /** When OpenAI serves it only over the Responses API. */
  readonly needsResponses?: "always" | "to reason with tools";
  /** "fixed" refuses `temperature` and `top_p`. "best left alone" takes them, but can loop at a low temperature. */
  readonly sampling?: "fixed" | "best left alone";
  /** The levels of reasoning that it has. It is empty for a model that cannot reason. */
  readonly efforts?: readonly ReasoningEffort[];
  readonly thinksByDefault?: boolean;
  /** How Anthropic's API is asked for thinking: by an effort, or by a budget of tokens. */
  readonly thinking?: "adaptive" | "budget";
  readonly maxOutputTokens?: number;
  /** That of its family, for a model that is newer than the published lists. */
  readonly contextTokens?: number;
  /** It cannot be held to a schema. */
  readonly lacksStrictSchemas?: boolean;
  /** Where less than the whole context window can be input. */
  readonly maxInputTokens?: number;
  /** When a `tool_choice` that forces a call is refused. */
  readonly refusesForcedCalls?: "always" | "while thinking";
  /** Each earlier reply must come back with its `reasoning_content`, even an empty one. */
  readonly needsReasoningBack?: boolean;
  /** Each earlier reply with calls must come back with a thought signature. */
  readonly needsSignatures?: boolean;
}

function efforts(least: ReasoningEffort, most: ReasoningEffort): ReasoningEffort[] {
  const range = REASONING_EFFORTS.slice(REASONING_EFFORTS.indexOf(least), REASONING_EFFORTS.indexOf(most) + 1);
  return range.filter((effort) => effort !== "minimal" || least === "minimal");
}

const GPT: ModelTraits = { maker: "openai", sampling: "fixed", thinksByDefault: true };
const GPT_5: ModelTraits = { ...GPT, contextTokens: 400_000, maxInputTokens: 272_000 };
const NEW_GPT: ModelTraits = { ...GPT, contextTokens: 400_000, needsResponses: "to reason with tools" };
const CLAUDE_4: ModelTraits = { maker: "anthropic", thinking: "budget", refusesForcedCalls: "while thinking" };
const CLAUDE_4_6: ModelTraits = { maker: "anthropic", thinking: "adaptive", maxOutputTokens: 128_000 };
const CLAUDE_5: ModelTraits = { ...CLAUDE_4_6, sampling: "fixed", thinksByDefault: true, contextTokens: 1_000_000 };

/** The first row that matches counts. A family's last row also stands for its later versions. */
const MODELS: readonly (readonly [name: RegExp, traits: ModelTraits])[] = [
  [/^gpt-5.*chat/, { maker: "openai", efforts: ["medium"] }],
  [/^gpt-5-pro/, { ...GPT_5, needsResponses: "always", efforts: ["high"] }],
  [/^gpt-5\.\d+-pro/, { ...GPT, needsResponses: "always", efforts: efforts("medium", "xhigh") }],
  [/^gpt-5\.([2-9].*codex|1-codex-max)/, { ...GPT_5, needsResponses: "always", efforts: efforts("low", "xhigh") }],
  [/^(gpt-5.*codex|o\d-pro)/, { ...GPT_5, needsResponses: "always", efforts: efforts("low", "high") }],
  [/^gpt-5(-|$)/, { ...GPT_5, efforts: efforts("minimal", "high") }],
  [/^gpt-5\.1(-|$)/, { ...GPT_5, thinksByDefault: false, efforts: efforts("none", "high") }],
  [/^gpt-5\.[23](-|$)/, { ...GPT_5, thinksByDefault: false, efforts: efforts("none", "xhigh") }],
  [/^gpt-5\.[45](-|$)/, { ...NEW_GPT, thinksByDefault: false, efforts: efforts("none", "xhigh") }],
  [
    /^(gpt-5|gpt-6-sol|gpt-6.*-(terra|luna))/,
    { ...NEW_GPT, contextTokens: 1_050_000, efforts: efforts("none", "max") },
  ],
  [/^gpt-[6-9]/, { ...NEW_GPT, contextTokens: 1_050_000, efforts: efforts("low", "max") }],
  [/^o\d/, { ...GPT, efforts: efforts("low", "high") }],
  [/^(gpt-3|gpt-4(-|$)|chatgpt)/, { maker: "openai", efforts: [], lacksStrictSchemas: true }],
  [/^gpt-4/, { maker: "openai", efforts: [] }],

  [
    /claude-3-(haiku|sonnet|opus)/,
    { maker: "anthropic", efforts: [], maxOutputTokens: 4096, lacksStrictSchemas: true },
  ],
  [/claude-3[-.]5/, { maker: "anthropic", efforts: [], maxOutputTokens: 8192, lacksStrictSchemas: true }],
  [/claude-opus-4([-.][01]\b|-\d{8}|@|$)/, { ...CLAUDE_4, maxOutputTokens: 32_000, lacksStrictSchemas: true }],
  [/claude-(3[-.]7|sonnet-4([-.]0\b|-\d{8}|@|$))/, { ...CLAUDE_4, maxOutputTokens: 64_000, lacksStrictSchemas: true }],
  [/claude-\w+-4([-.][0-5]\b|-\d{8}|@|$)/, { ...CLAUDE_4, maxOutputTokens: 64_000 }],
  [/claude-\w+-4[-.]6/, { ...CLAUDE_4_6, efforts: ["none", "low", "medium", "high", "max"] }],
  [/claude-\w+-4/, { ...CLAUDE_4_6, sampling: "fixed", efforts: efforts("none", "max") }],
  [/claude-((opus|sonnet)-5(?![-.]\d\b)|haiku-5)/, { ...CLAUDE_5, efforts: efforts("none", "max") }],
  [/claude-\w+-5(?![-.]\d\b)/, { ...CLAUDE_5, efforts: efforts("low", "max") }],
  [/claude-\w+-[5-9]/, { ...CLAUDE_5, efforts: efforts("low", "max"), refusesForcedCalls: "always" }],
  [/claude/, { maker: "anthropic" }],

  [/gemini-2\.5-flash/, { maker: "google", efforts: efforts("none", "high") }],
  [/gemini-2\.5/, { maker: "google", efforts: efforts("low", "high") }],
  [
    /gemini-([3-9]|.*latest)/,
    { maker: "google", sampling: "best left alone", efforts: efforts("low", "high"), needsSignatures: true },
  ],
  [/gemini/, { maker: "google" }],

  [
    /^deepseek-(v[4-9]|flash|pro|reasoner)/,
    {
      maker: "deepseek",
      efforts: ["none", "low", "high", "max"],
      thinksByDefault: true,
      refusesForcedCalls: "while thinking",
      needsReasoningBack: true,
    },
  ],
  [/^deepseek-chat/, { maker: "deepseek" }],

  [/(mi[sx]|code|dev|magi|mini|pix)s?tral/, { maker: "mistral" }],
];

/** Gateways put the maker before the name, as in `openai/gpt-5`. */
export function bareName(model: string): string {
  return model.slice(model.lastIndexOf("/") + 1).toLowerCase();
}

export function traitsOf(model: string): ModelTraits {
  const name = bareName(model);
  return MODELS.find(([pattern]) => pattern.test(name))?.[1] ?? {};
}

/** The least of the model's levels that is as high as `wanted`, or else its highest. */
export function nearestEffort(
  wanted: ReasoningEffort | undefined,
  { efforts: levels }: Pick<ModelTraits, "efforts">,
): ReasoningEffort | undefined {
  if (!wanted || !levels) return wanted;
  const rank = REASONING_EFFORTS.indexOf(wanted);
  return levels.find((level) => REASONING_EFFORTS.indexOf(level) >= rank) ?? levels.at(-1);
}

/** Whether the model will think, given the effort that it is sent. */
export function willThink(effort: ReasoningEffort | undefined, { thinksByDefault = false }: ModelTraits): boolean {
  return effort === undefined ? thinksByDefault : effort !== "none";
}
