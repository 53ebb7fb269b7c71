/**
 * The part of @pydantic/genai-prices that is needed. Loading that package takes longer than the whole of a cold start,
 * so the build puts the lists themselves in this file's place.
 */
import {
  type ConditionalPrice,
  findProvider,
  type MatchLogic,
  type ModelInfo,
  type ModelPrice,
} from "@pydantic/genai-prices";
import type { Prices, Rates } from "../core/usage.ts";
import { SERVICES } from "./services.ts";

export interface PriceList {
  /** The lists to try for a model that this one lacks. */
  readonly fallbacks: readonly string[];
  readonly models: readonly ListedModel[];
}

export interface ListedModel {
  /** Its names in lower case, and a regular expression for any others. Most need none, which keeps a search quick. */
  readonly names: readonly string[];
  readonly pattern?: string;
  readonly contextTokens?: number;
  /** The last one whose constraint holds is in force. */
  readonly periods: readonly { readonly constraint?: ConditionalPrice["constraint"]; readonly prices?: Prices }[];
}

/** Each list has a loader of its own, so that the build can give it a file of its own. */
export const PRICE_LISTS: Readonly<Record<string, (() => Promise<PriceList>) | undefined>> = Object.fromEntries(
  SERVICES.flatMap(({ priceList: id }) => (id ? [[id, async () => readList(id)]] : [])),
);

function readList(providerId: string): PriceList {
  const provider = findProvider({ providerId });
  if (!provider) throw new Error(`@pydantic/genai-prices no longer has the provider "${providerId}".`);
  const models = provider.models.map(({ match, context_window: contextTokens, prices, price_variants: variants }) => {
    const periods: ConditionalPrice[] = Array.isArray(prices) ? prices : [{ prices }];
    const choices = "or" in match ? match.or : [match];
    return {
      names: choices.flatMap((choice) => ("equals" in choice ? choice.equals.toLowerCase() : [])),
      pattern: choices.flatMap((choice) => ("equals" in choice ? [] : toPattern(choice))).join("|") || undefined,
      contextTokens: contextTokens ?? undefined,
      periods: periods.map((period) => ({
        constraint: period.constraint,
        prices: withServiceTiers(period.prices, variants ?? []),
      })),
    };
  });
  return { fallbacks: provider.fallback_model_providers ?? [], models };
}

function toPattern(match: MatchLogic): string {
  const literal = (text: string): string => text.toLowerCase().replace(/[.*+?^${}()|[\]\\]/g, "\\$&");
  if ("or" in match) return match.or.map(toPattern).join("|");
  if ("and" in match) return `^${match.and.map((each) => `(?=.*(?:${toPattern(each)}))`).join("")}`;
  if ("equals" in match) return `^${literal(match.equals)}$`;
  if ("starts_with" in match) return `^${literal(match.starts_with)}`;
  if ("ends_with" in match) return `${literal(match.ends_with)}$`;
  return "contains" in match ? literal(match.contains) : match.regex;
}

/** A variant lists only the prices in which it differs. */
function withServiceTiers(listed: ModelPrice, variants: NonNullable<ModelInfo["price_variants"]>): Prices | undefined {
  const prices = toPrices(listed);
  const tiers = variants.flatMap(({ when: { service_tier: tier }, prices: changed }) =>
    typeof tier === "string" && Object.keys(changed).length > 0 ? [[tier, toPrices({ ...listed, ...changed })]] : [],
  );
  return prices && tiers.length > 0 ? { ...prices, serviceTiers: Object.fromEntries(tiers) } : prices;
}

/** A free model has an empty list of prices. One that is priced by something other than tokens gets none here. */
function toPrices(listed: ModelPrice): Prices | undefined {
  if (listed.input_mtok === undefined && Object.keys(listed).length > 0) return undefined;
  const ratesAbove = (tokens: number): Rates => {
    const rate = (key: string): number | undefined => {
      const price = listed[key];
      return typeof price === "object"
        ? (price.tiers.findLast(({ start }) => start <= tokens)?.price ?? price.base)
        : price;
    };
    const input = rate("input_mtok") ?? 0;
    const cacheWrite = rate("cache_write_mtok") ?? input;
    const longCacheWrite = rate("cache_write_1h_mtok");
    return {
      input,
      output: rate("output_mtok") ?? 0,
      cachedInput: rate("cache_read_mtok"),
      cacheWrite,
      longCacheWrite,
    };
  };
  const allTiers = Object.values(listed).flatMap((price) => (typeof price === "object" ? price.tiers : []));
  const starts = [...new Set(allTiers.map(({ start }) => start))].sort((a, b) => a - b);
  const tiers = starts.map((start) => ({ aboveInputTokens: start, ...ratesAbove(start) }));
  const forOne = (price: ModelPrice[string]): number | undefined =>
    typeof price === "number" ? price / 1000 : undefined;
  const searches = {
    webSearch: forOne(listed.web_searches_kcount),
    fileSearch: forOne(listed.storage_searches_kcount),
  };
  return { ...ratesAbove(-1), tiers: tiers.length > 0 ? tiers : undefined, ...searches };
}
