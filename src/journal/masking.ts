import { ConfigError } from "../core/errors.ts";
import { knownKeys, maskOf, type Replacement, replaceInJson } from "../core/secrets.ts";
import { digest } from "../util/text.ts";

/** Something stored. `masked` names the secrets that were taken out of it, so that only those are put back. */
export interface Maskable {
  readonly masked?: readonly string[];
}

const KEY = "key:";

/** Takes secrets out of one run's entries, and puts them back. */
export class Masking {
  /** The keys of the run's own providers. Those of the process's other providers are masked too. */
  readonly keys = new Set<string>();
  /** Secrets that expire, such as a forge's token. A resumed run does without those that it no longer has. */
  readonly tokens = new Set<string>();
  /** Entries of format 1 do not name their secrets, so each of the run's own is looked for in them. */
  readsFormat1 = false;

  constructor(keys: Iterable<string> = []) {
    for (const key of keys) this.keys.add(key);
  }

  /** The same object if it holds no secret. */
  mask<T extends object>(entry: T): T & Maskable {
    const secrets = this.#all();
    if (secrets.length === 0) return entry;
    const json = JSON.stringify(entry);
    const found = secrets.filter((secret) => json.includes(JSON.stringify(secret).slice(1, -1)));
    if (found.length === 0) return entry;
    const replacements = found.map((secret): Replacement => [secret, maskOf(secret)]);
    return { ...replaceInJson(entry, replacements), masked: found.map((secret) => this.#nameOf(secret)) };
  }

  /** Puts back the secrets that this process has. The others stay in `masked`. */
  reveal<T extends (object & Maskable) | undefined>(entry: T): T {
    if (!entry || (!entry.masked && !this.readsFormat1)) return entry;
    const { masked } = entry;
    const secrets = masked
      ? this.#all().filter((secret) => masked.includes(this.#nameOf(secret)))
      : [...this.keys, ...this.tokens];
    const replacements = secrets.map((secret): Replacement => [maskOf(secret), secret]);
    const names = secrets.map((secret) => this.#nameOf(secret));
    return { ...replaceInJson(entry, replacements), masked: masked?.filter((name) => !names.includes(name)) };
  }

  #all(): string[] {
    return [...new Set([...this.keys, ...this.tokens, ...knownKeys()])];
  }

  #nameOf(secret: string): string {
    const isKey = this.keys.has(secret) || knownKeys().has(secret);
    return (isKey ? KEY : "token:") + digest(secret).slice(-6);
  }
}

/** The error for a value that code would get back with a mask in the place of a key. `what` is such as `Step "a"`. */
export function keyMissing({ masked }: Maskable, what: string): ConfigError | undefined {
  if (!masked?.some((name) => name.startsWith(KEY))) return undefined;
  const why = `${what} held an API key, which is never stored, and this process does not have that key.`;
  const next = "Create a provider with it before you resume. For new runs, pass keys in `deps`.";
  return new ConfigError("secret_missing", `${why} ${next}`);
}
