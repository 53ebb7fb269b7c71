/** The tokens of one or more model calls. */
export interface Usage {
  /** Includes those that were read from the cache and those that were written to it. */
  readonly inputTokens: number;
  readonly outputTokens: number;
  /** 0 if the server does not report them. */
  readonly cachedTokens: number;
  /** Absent if nothing was written to the cache. */
  readonly cacheWriteTokens?: number;
  readonly totalTokens: number;
  /** Of one model call, if anything but its tokens sets its price. */
  readonly billing?: Billing;
}

/** What the server has said of a call's price. */
export interface Billing {
  /** Such as "flex" or "priority". */
  readonly serviceTier?: string;
  /** Those of `cacheWriteTokens` that are kept for an hour. */
  readonly longCacheWriteTokens?: number;
  readonly webSearches?: number;
  readonly fileSearches?: number;
  /** How many requests the call took, if the server paused it. */
  readonly requests?: number;
}

/** US dollars for a million tokens. */
export interface Rates {
  readonly input: number;
  readonly output: number;
  /** @default input */
  readonly cachedInput?: number;
  /** @default 1.25 times input */
  readonly cacheWrite?: number;
  /** For a cache of one hour. @default 2 times input */
  readonly longCacheWrite?: number;
}

export interface Prices extends Rates {
  /** The rates for the whole of a call that has more input than `aboveInputTokens`, lowest tier first. */
  readonly tiers?: readonly (Rates & { readonly aboveInputTokens: number })[];
  /** The prices of a call that the server has put in one of these service tiers. */
  readonly serviceTiers?: Readonly<Record<string, Prices>>;
  /** US dollars for one search that the server runs. @default 0.01 and 0.0025 */
  readonly webSearch?: number;
  readonly fileSearch?: number;
}

/** What Anthropic and OpenAI charge for writing to the cache, as a multiple of plain input. */
const CACHE_WRITE_FACTOR = 1.25;
const LONG_CACHE_WRITE_FACTOR = 2;
const USUAL_SEARCH_USD = { web: 0.01, file: 0.0025 };

export function toUsage(counts: Partial<Usage>): Usage {
  const { inputTokens = 0, outputTokens = 0, cachedTokens = 0, cacheWriteTokens, billing } = counts;
  const plain = { inputTokens, outputTokens, cachedTokens, totalTokens: inputTokens + outputTokens };
  const usage = cacheWriteTokens ? { ...plain, cacheWriteTokens } : plain;
  if (!billing) return usage;
  const telling = Object.entries(billing).filter(([, value]) => value && !/^(default|standard|auto)$/.test(value));
  return telling.length > 0 ? { ...usage, billing: Object.fromEntries(telling) } : usage;
}

/** That of two requests for one reply. */
export function joinUsage(first: Usage, second: Usage): Usage {
  const sum = (field: Exclude<keyof Usage, "billing">): number => (first[field] ?? 0) + (second[field] ?? 0);
  const billed = (field: Exclude<keyof Billing, "serviceTier">, none = 0): number =>
    (first.billing?.[field] ?? none) + (second.billing?.[field] ?? none);
  return toUsage({
    inputTokens: sum("inputTokens"),
    outputTokens: sum("outputTokens"),
    cachedTokens: sum("cachedTokens"),
    cacheWriteTokens: sum("cacheWriteTokens"),
    billing: {
      serviceTier: second.billing?.serviceTier,
      longCacheWriteTokens: billed("longCacheWriteTokens"),
      webSearches: billed("webSearches"),
      fileSearches: billed("fileSearches"),
      requests: billed("requests", 1),
    },
  });
}

export function costUsd(usage: Usage, given: Prices): number {
  const { inputTokens, outputTokens, cachedTokens, cacheWriteTokens = 0, billing = {} } = usage;
  const { serviceTier = "", longCacheWriteTokens = 0, webSearches = 0, fileSearches = 0, requests = 1 } = billing;
  const prices = (Object.hasOwn(given.serviceTiers ?? {}, serviceTier) && given.serviceTiers?.[serviceTier]) || given;
  const rates = prices.tiers?.findLast((tier) => inputTokens / requests > tier.aboveInputTokens) ?? prices;
  const { input, output, cachedInput = input, cacheWrite = input * CACHE_WRITE_FACTOR } = rates;
  const { longCacheWrite = input * LONG_CACHE_WRITE_FACTOR } = rates;
  const plainTokens = Math.max(0, inputTokens - cachedTokens - cacheWriteTokens);
  const writing = (cacheWriteTokens - longCacheWriteTokens) * cacheWrite + longCacheWriteTokens * longCacheWrite;
  const tokensUsd = (plainTokens * input + cachedTokens * cachedInput + writing + outputTokens * output) / 1e6;
  const { webSearch = USUAL_SEARCH_USD.web, fileSearch = USUAL_SEARCH_USD.file } = given;
  return tokensUsd + webSearches * webSearch + fileSearches * fileSearch;
}
