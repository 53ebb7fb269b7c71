import type { ChatProvider } from "./provider.ts";
import { digest } from "./text.ts";

const known = new WeakMap<ChatProvider, readonly string[]>();

/** Notes a provider's keys, out of sight of `inspect`, so that the journal can keep them out of the store. */
export function setSecrets(provider: ChatProvider, secrets: readonly string[]): void {
  // A placeholder such as `lm-studio` is a word that may well turn up in a conversation.
  known.set(
    provider,
    secrets.filter((secret) => /\d|^sk-|.{16}/.test(secret)),
  );
}

export function secretsOf(provider: ChatProvider): readonly string[] {
  return known.get(provider) ?? [];
}

/** A JSON value with each secret masked; the same value if it holds none. */
export function maskSecrets<T>(value: T, secrets: Iterable<string>): T {
  return replaceAll(
    value,
    Array.from(secrets, (secret) => [secret, maskOf(secret)]),
  );
}

/** Undoes `maskSecrets`, so that a resumed run acts on the values that it first had. */
export function unmaskSecrets<T>(value: T, secrets: Iterable<string>): T {
  return replaceAll(
    value,
    Array.from(secrets, (secret) => [maskOf(secret), secret]),
  );
}

function maskOf(secret: string): string {
  return `***${digest(secret).slice(-4)}***`;
}

function replaceAll<T>(value: T, pairs: readonly (readonly [from: string, to: string])[]): T {
  const json = pairs.length > 0 ? (JSON.stringify(value) ?? "") : "";
  if (!pairs.some(([from]) => json.includes(from))) return value;
  return mapStrings(value, (text) => pairs.reduce((changed, [from, to]) => changed.replaceAll(from, () => to), text));
}

/** A copy of a JSON value in which each string has been through `change`. */
export function mapStrings<T>(value: T, change: (text: string) => string): T {
  if (value === undefined) return value;
  return JSON.parse(JSON.stringify(value), (_key, each: unknown) => (typeof each === "string" ? change(each) : each));
}
