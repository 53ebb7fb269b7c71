import type { JsonObject } from "../../core/json.ts";
import type { Target } from "../http/http-provider.ts";
import { forGemini, withoutRootUnion } from "../tool-schemas.ts";

/** What is known beforehand about a server that speaks OpenAI's APIs. The rest is learned from its refusals. */
export interface Dialect {
  readonly isOpenAI: boolean;
  readonly isMistral: boolean;
  readonly isGemini: boolean;
  /** The model refuses any `temperature` and `top_p` but its own. */
  readonly fixedSampling: boolean;
}

export function isAzure({ hostname }: URL): boolean {
  return /\.azure\.(com|us|cn)$|\.azure-api\.net$/.test(hostname);
}

/** Goes by the model's name as well as the host, as gateways pass on the rules of what is behind them. */
export function dialectOf(url: URL, model: string, onAzure: boolean): Dialect {
  return {
    isOpenAI: /(^|\.)api\.openai\.com$/.test(url.hostname) || onAzure || /^(o\d|gpt-5)/.test(model),
    isMistral: url.hostname.endsWith("mistral.ai") || /(mi[sx]|code|dev|magi|mini|pix)s?tral/i.test(model),
    isGemini: url.hostname.endsWith("googleapis.com") || /gemini/i.test(model),
    fixedSampling: /(^|\/)(o\d|gpt-5(?!.*chat))/.test(model),
  };
}

export function toolParameters(schema: JsonObject, dialect: Dialect): JsonObject {
  return dialect.isGemini ? forGemini(withoutRootUnion(schema)) : withoutRootUnion(schema);
}

export function sampling({ settings, refusals }: Target, dialect: Dialect): { temperature?: number; top_p?: number } {
  if (dialect.fixedSampling) return {};
  return {
    temperature: refusals.has("temperature") ? undefined : settings.temperature,
    top_p: refusals.has("top_p") ? undefined : settings.topP,
  };
}
