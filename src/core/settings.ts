import { ConfigError } from "./errors.ts";
import { isRecord, type JsonObject, whyNotJson } from "../util/json.ts";

/** From least to most. */
export const REASONING_EFFORTS = ["none", "minimal", "low", "medium", "high", "xhigh", "max"] as const;

export type ReasoningEffort = (typeof REASONING_EFFORTS)[number];

export type ToolChoice = "auto" | "none" | "required" | { readonly name: string };

/** A setting that is left out is not sent, so the server's default holds. */
export interface ModelSettings {
  readonly temperature?: number;
  readonly topP?: number;
  /** The most tokens in one reply, its reasoning included. */
  readonly maxTokens?: number;
  /** How hard the model thinks. A model that lacks this level gets the nearest that it has. */
  readonly reasoning?: ReasoningEffort;
  /** The reply's text ends before the first of these. */
  readonly stop?: string | readonly string[];
  /** Makes sampling repeatable, on the servers that take a seed. */
  readonly seed?: number;
  /** "required" and `{ name }` hold for a run's first turn only, as the run could otherwise never end. */
  readonly toolChoice?: ToolChoice;
  /** More fields for each request, which win over ours. `null` removes one. */
  readonly extraBody?: JsonObject;
  /**
   * A hint for small models, which only the embedded one takes: the reply is begun with `start` and ends at `end`,
   * and up to there it should be none of `unlike`.
   */
  readonly scaffold?: { readonly start: string; readonly end: string; readonly unlike?: readonly string[] };
}

/** The settings that every provider takes as options too. */
export const PROVIDER_SETTINGS = ["temperature", "topP", "maxTokens", "reasoning", "stop", "seed"];

export const SETTINGS = [...PROVIDER_SETTINGS, "toolChoice", "extraBody", "scaffold"];

export function checkSettings(settings: ModelSettings): void {
  const { temperature, topP, maxTokens, reasoning, seed, toolChoice, extraBody } = settings;
  checkRange("temperature", temperature, [0, 2]);
  checkRange("topP", topP, [0, 1]);
  checkRange("maxTokens", maxTokens, [1, Infinity]);
  if (reasoning !== undefined && !REASONING_EFFORTS.includes(reasoning)) {
    throw invalid("reasoning", `one of ${REASONING_EFFORTS.join(", ")}`, reasoning);
  }
  if (!stopsOf(settings).every((each) => typeof each === "string" && each !== "")) {
    throw invalid("stop", "a text that is not empty, or a list of them", settings.stop);
  }
  if (seed !== undefined && !Number.isSafeInteger(seed)) throw invalid("seed", "a whole number", seed);
  if (toolChoice !== undefined && !isToolChoice(toolChoice)) {
    throw invalid("toolChoice", '"auto", "none", "required" or { name }', toolChoice);
  }
  if (extraBody !== undefined && (!isRecord(extraBody) || whyNotJson(extraBody))) {
    throw new ConfigError("invalid_option", "extraBody must be an object of JSON values.");
  }
}

export function checkRange(name: string, value: number | undefined, [least, most]: [number, number]): void {
  if (value === undefined || (value >= least && value <= most)) return;
  const range = most === Infinity ? `${least} or more` : `from ${least} to ${most}`;
  throw new ConfigError("invalid_option", `${name} must be ${range}, but is ${value}.`);
}

function isToolChoice(value: unknown): boolean {
  if (isRecord(value)) return typeof value.name === "string";
  return value === "auto" || value === "none" || value === "required";
}

function invalid(name: string, expected: string, given: unknown): ConfigError {
  return new ConfigError("invalid_option", `${name} must be ${expected}, but is ${JSON.stringify(given)}.`);
}

/** `overrides` where they are set, else `defaults`. The fields of `extraBody` are taken from both. */
export function mergeSettings(defaults: ModelSettings, overrides: ModelSettings = {}): ModelSettings {
  return {
    temperature: overrides.temperature ?? defaults.temperature,
    topP: overrides.topP ?? defaults.topP,
    maxTokens: overrides.maxTokens ?? defaults.maxTokens,
    reasoning: overrides.reasoning ?? defaults.reasoning,
    stop: overrides.stop ?? defaults.stop,
    seed: overrides.seed ?? defaults.seed,
    toolChoice: overrides.toolChoice ?? defaults.toolChoice,
    extraBody: overrides.extraBody ? { ...defaults.extraBody, ...overrides.extraBody } : defaults.extraBody,
    scaffold: overrides.scaffold ?? defaults.scaffold,
  };
}

export function stopsOf({ stop }: ModelSettings): string[] {
  return stop === undefined ? [] : [stop].flat();
}

export function forcesCall(choice: ToolChoice | undefined): choice is "required" | { readonly name: string } {
  return choice === "required" || typeof choice === "object";
}
