import type { ChatProvider } from "./provider.ts";

const known = new WeakMap<ChatProvider, readonly string[]>();

/** Notes a provider's keys, out of sight of `inspect`, so that the journal can keep them out of the store. */
export function setSecrets(provider: ChatProvider, secrets: readonly string[]): void {
  known.set(provider, secrets);
}

export function secretsOf(provider: ChatProvider): readonly string[] {
  return known.get(provider) ?? [];
}

/** A JSON value with each secret masked; the same value if it holds none. */
export function maskSecrets<T>(value: T, secrets: Iterable<string>): T {
  let json: string | undefined;
  let found = false;
  for (const secret of secrets) {
    json ??= JSON.stringify(value) ?? "";
    found ||= json.includes(secret);
  }
  return found
    ? mapStrings(value, (text) => [...secrets].reduce((masked, secret) => masked.replaceAll(secret, "***"), text))
    : value;
}

/** A copy of a JSON value in which each string has been through `change`. */
export function mapStrings<T>(value: T, change: (text: string) => string): T {
  if (value === undefined) return value;
  return JSON.parse(JSON.stringify(value), (_key, each: unknown) => (typeof each === "string" ? change(each) : each));
}
