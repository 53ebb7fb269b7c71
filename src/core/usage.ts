export interface Usage {
  /** Includes the cached ones. */
  readonly inputTokens: number;
  readonly outputTokens: number;
  /** 0 if the server does not report them. */
  readonly cachedTokens: number;
  readonly totalTokens: number;
}

/** US dollars for a million tokens. Cached input costs as much as other input unless it has its own price. */
export interface Prices {
  readonly input: number;
  readonly output: number;
  readonly cachedInput?: number;
}

export function toUsage({ inputTokens = 0, outputTokens = 0, cachedTokens = 0 }: Partial<Usage>): Usage {
  return { inputTokens, outputTokens, cachedTokens, totalTokens: inputTokens + outputTokens };
}

export function costUsd({ inputTokens, outputTokens, cachedTokens }: Usage, prices: Prices): number {
  const input = (inputTokens - cachedTokens) * prices.input + cachedTokens * (prices.cachedInput ?? prices.input);
  return (input + outputTokens * prices.output) / 1e6;
}
