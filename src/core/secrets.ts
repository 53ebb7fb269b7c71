/**
 * Keeps keys out of what is stored or shown. A key can turn up anywhere in a process, and not only in the runs of the
 * provider that has it, so all of the process's keys are known in one place.
 */
import { isRecord } from "../util/json.ts";
import { END_CHARS, KeyIndex } from "./key-index.ts";
import type { ChatProvider } from "./provider.ts";
import { digest } from "../util/text.ts";

/** A stored entry names a key by at least this much of the end of its digest. */
const NAME_CHARS = 6;
const KEY_VARIABLES = ["OPENAI", "ANTHROPIC", "AZURE_OPENAI", "OPENROUTER", "DEEPSEEK", "GROQ", "GEMINI"].map(
  (name) => `${name}_API_KEY`,
);

/** The keys that are masked wherever they stand. */
export const knownKeys = new KeyIndex();
/** All keys, with the short ones that an earlier release has masked. */
const byName = new Map<string, Set<string>>();
const byProvider = new WeakMap<ChatProvider, readonly string[]>();

/** A placeholder such as `lm-studio` is a word that may well turn up in a conversation. */
function isRealKey(secret: string): boolean {
  return secret.length >= END_CHARS && /\d|^sk-|.{16}/.test(secret);
}

/** A key such as `12345678` or `password1` may stand in an account's number or a sentence, where a mask would spoil it. */
export function standsOut(key: string): boolean {
  return (
    key.length >= END_CHARS &&
    (key.startsWith("sk-") || (/[a-z]/i.test(key) && key.length >= (/\d/.test(key) ? 12 : 16)) || key.length >= 32)
  );
}

export function noteKeys(secrets: readonly string[]): void {
  for (const key of secrets) {
    if (knownKeys.has(key) || !isRealKey(key)) continue;
    const name = digest(key).slice(-NAME_CHARS);
    byName.set(name, (byName.get(name) ?? new Set<string>()).add(key));
    if (standsOut(key)) knownKeys.add(key);
  }
}

/** Lets a test stand in for a new process. */
export function forgetKeys(): void {
  knownKeys.clear();
  byName.clear();
}

export function noteKeysInEnvironment(): void {
  noteKeys(KEY_VARIABLES.flatMap((name) => globalThis.process?.env[name]?.trim() ?? []));
}

/** The keys whose digests end in this text. */
export function keysNamed(name: string): string[] {
  return [...(byName.get(name.slice(-NAME_CHARS)) ?? [])].filter((key) => digest(key).endsWith(name));
}

/** Notes a provider's keys, out of sight of `inspect`. */
export function setSecrets(provider: ChatProvider, secrets: readonly string[]): void {
  byProvider.set(provider, secrets.filter(isRealKey));
  noteKeys(secrets);
}

export function secretsOf(provider: ChatProvider): readonly string[] {
  return byProvider.get(provider) ?? [];
}

/** The values in a URL's query that may be keys, both as they are written there and decoded. */
export function secretsInUrl({ search }: URL): string[] {
  const pairs = search.slice(1).split("&");
  const secretPairs = pairs.filter((pair) => /^[^=]*(key|token|secret|sig|code|auth|pass)[^=]*=|=.{24}/i.test(pair));
  const values = secretPairs.flatMap((pair) => [
    pair.slice(pair.indexOf("=") + 1),
    ...new URLSearchParams(pair).values(),
  ]);
  return [...new Set(values)];
}

/** Text for a person or another system, with `***` for each of these secrets and each known key. */
export function hideSecrets(text: string, secrets: Iterable<string> = []): string {
  return replaceEach(
    text,
    [...secrets, ...knownKeys.foundIn(text)].map((secret) => [secret, "***"]),
  );
}

/** What stands for a secret in the store. It differs for each, so that a resumed run can put the secret back. */
export function maskOf(secret: string): string {
  return `***${digest(secret).slice(-4)}***`;
}

export type Replacement = readonly [from: string, to: string];

/** The longest goes first, as one secret may be a part of another. */
function replaceEach(text: string, replacements: readonly Replacement[]): string {
  const ordered = replacements.toSorted(([a], [b]) => b.length - a.length);
  return ordered.reduce((changed, [from, to]) => changed.replaceAll(from, () => to), text);
}

export function replaceInJson<T>(value: T, replacements: readonly Replacement[]): T {
  return replacements.length > 0 ? mapStrings(value, (text) => replaceEach(text, replacements)) : value;
}

/** A copy of a JSON value in which each string, and the name of each field, has been through `change`. */
export function mapStrings<T>(value: T, change: (text: string) => string): T {
  if (value === undefined) return value;
  return JSON.parse(JSON.stringify(value), (_key, each: unknown) => {
    if (typeof each === "string") return change(each);
    if (!isRecord(each)) return each;
    return Object.fromEntries(Object.entries(each).map(([name, field]) => [change(name), field]));
  });
}

/** Masks whole keys as the store does, and splits off an end that could be the beginning of one. */
export function splitAtKeys(text: string): [safe: string, doubtful: string] {
  const masked = replaceEach(
    text,
    knownKeys.foundIn(text).map((key) => [key, maskOf(key)]),
  );
  const doubtful = knownKeys.overlap(masked);
  return [masked.slice(0, masked.length - doubtful), masked.slice(masked.length - doubtful)];
}
