import type { ToolSpec } from "../../core/provider.ts";
import type { JsonObject } from "../../util/json.ts";
import type { ReasoningEffort } from "../../core/settings.ts";
import type { Target } from "../http/http-provider.ts";
import { type ModelTraits, nearestEffort } from "../models.ts";
import { strictForOpenAI } from "../strict-schemas.ts";
import { forGemini, withoutRootUnion } from "../tool-schemas.ts";
import { type Bytes, remembered } from "../wire-body.ts";

/** What is known beforehand about a server that speaks OpenAI's APIs. The rest is learned from its refusals. */
export interface Dialect {
  readonly isOpenAI: boolean;
  readonly isMistral: boolean;
  readonly isGemini: boolean;
  readonly isOllama: boolean;
  readonly isOpenRouter: boolean;
  /** The model's maker has fields of its own, and this server passes them on. */
  readonly isMakersApi: boolean;
  /** The prompt is cached only up to a `cache_control` mark. */
  readonly marksCache: boolean;
}

interface Server {
  /** Its name among the known services, if it is one of them. */
  readonly service: string | undefined;
  readonly model: string;
  readonly traits: ModelTraits;
  readonly cache: boolean | undefined;
}

/** Goes by the model as well as the service, as gateways pass on the rules of what is behind them. */
export function dialectOf({ service, model, traits, cache }: Server): Dialect {
  const isOllama = service === "ollama";
  const isOpenRouter = service === "openrouter";
  // A gateway that wants the maker before the name, as in `openai/gpt-5`, translates requests itself.
  const isTranslated = isOllama || isOpenRouter || model.replace(/^models\//, "").includes("/");
  const isReasoningGpt = traits.maker === "openai" && traits.efforts?.length !== 0;
  return {
    isOpenAI: service === "openai" || service === "azure.ai.openai" || (isReasoningGpt && !isTranslated),
    isMistral: service === "mistral_ai" || traits.maker === "mistral",
    isGemini: service?.startsWith("gcp.") === true || traits.maker === "google",
    isOllama,
    isOpenRouter,
    isMakersApi: !isTranslated,
    marksCache: traits.maker === "anthropic" && (cache ?? (isOpenRouter || /^~?anthropic\//.test(model))),
  };
}

/** Other servers take `strict` to mean other things, or ignore it. */
export function isStrict({ refusals }: Target, { isOpenAI }: Dialect): boolean {
  return isOpenAI && !refusals.has("strict");
}

/** Gives a function that encodes a tool once, with its strict schema where the server and the schema allow one. */
export function toolEncoder(
  dialect: Dialect,
  encode: (tool: ToolSpec, parameters: JsonObject, isStrict: boolean) => Bytes,
): (tool: ToolSpec, target: Target) => Bytes {
  const loose = remembered((tool: ToolSpec) => {
    const parameters = withoutRootUnion(tool.parameters);
    return encode(tool, dialect.isGemini ? forGemini(parameters) : parameters, false);
  });
  const strict = remembered((tool: ToolSpec) => {
    const parameters = strictForOpenAI(tool.parameters);
    return parameters ? encode(tool, parameters, true) : loose(tool);
  });
  return (tool, target) => (isStrict(target, dialect) ? strict(tool) : loose(tool));
}

const OLLAMA_EFFORTS = ["none", "low", "medium", "high"] as const;

export function effortFor({ settings, traits }: Target, { isOllama }: Dialect): ReasoningEffort | undefined {
  return nearestEffort(settings.reasoning, isOllama ? { efforts: OLLAMA_EFFORTS } : traits);
}

/** OpenAI's reasoning models take these only when they are told not to reason. */
export function sampling(target: Target, dialect: Dialect): { temperature?: number; top_p?: number } {
  const { settings, traits, refusals } = target;
  if (traits.maker === "openai" && traits.sampling === "fixed" && effortFor(target, dialect) !== "none") return {};
  return {
    temperature: refusals.unlessRefused("temperature", settings.temperature),
    top_p: refusals.unlessRefused("top_p", settings.topP),
  };
}
