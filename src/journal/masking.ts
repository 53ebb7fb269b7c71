import { ConfigError } from "../core/errors.ts";
import { keysNamed, knownKeys, maskOf, type Replacement, replaceInJson, standsOut } from "../core/secrets.ts";
import { digest } from "../util/text.ts";
import { redactJson, type Redactor } from "../core/redaction.ts";
import type { StoredError } from "./stored-error.ts";

/** Something stored. `masked` names the secrets that were taken out of it, so that only those are put back. */
export interface Maskable {
  readonly masked?: readonly string[];
}

const KEY = "key:";
const TOKEN = "token:";

/** Takes secrets out of one run's entries, and puts them back. */
export class Masking {
  /** The keys of the run's own providers. Those of the process's other providers are masked too. */
  readonly keys = new Set<string>();
  /** Secrets that expire, such as a forge's token. A resumed run does without those that it no longer has. */
  readonly tokens = new Set<string>();
  /** Entries of format 1 do not name their secrets, so each of the run's own is looked for in them. */
  readsFormat1 = false;
  /** Those of every agent of the run. An error may pass through any of them, so all of them redact it. */
  readonly redactors = new Set<Redactor>();
  readonly #missing = new Set<string>();

  constructor(keys: Iterable<string> = []) {
    for (const key of keys) this.keys.add(key);
  }

  /** The same object if it holds no secret and no error to redact. */
  mask<T extends object>(given: T): T & Maskable {
    const entry = this.redactors.size > 0 ? this.#withRedactedErrors(given) : given;
    const own = [...[...this.keys].filter(standsOut), ...this.tokens];
    if (own.length === 0 && knownKeys.isEmpty) return entry;
    const json = JSON.stringify(entry);
    const escaped = own.filter((secret) => json.includes(JSON.stringify(secret).slice(1, -1)));
    const found = [...new Set([...escaped, ...knownKeys.foundIn(json)])];
    if (found.length === 0) return entry;
    const replacements = found.map((secret): Replacement => [secret, maskOf(secret)]);
    const nameOf = (secret: string): string =>
      (this.keys.has(secret) || knownKeys.has(secret) ? KEY : TOKEN) + digest(secret);
    return { ...replaceInJson(entry, replacements), masked: found.map(nameOf) };
  }

  /** Puts back the secrets that this process has. The others stay in `masked`. */
  reveal<T extends (object & Maskable) | undefined>(entry: T): T {
    if (!entry || (!entry.masked && !this.readsFormat1)) return entry;
    const { masked } = entry;
    const secrets = masked?.flatMap((name) => this.#secretsNamed(name)) ?? [...this.keys, ...this.tokens];
    const missing = masked?.filter((name) => this.#secretsNamed(name).length === 0);
    for (const name of missing ?? []) this.#missing.add(name);
    const replacements = secrets.map((secret): Replacement => [maskOf(secret), secret]);
    return { ...replaceInJson(entry, replacements), masked: missing };
  }

  /** The secrets whose masks stand in this text because they could not be put back. */
  missingIn(text: string): Maskable {
    return { masked: [...this.#missing].filter((name) => text.includes(`***${name.slice(-4)}***`)) };
  }

  redactError(error: StoredError): StoredError {
    const redactors = [...this.redactors];
    return {
      ...error,
      ...redactJson(redactors, { message: error.message, ...(error.code !== undefined && { code: error.code }) }),
      fields: redactJson(redactors, error.fields),
    };
  }

  #withRedactedErrors<T extends { error?: StoredError; haltedBy?: object }>(entry: T): T {
    const { error, haltedBy } = entry;
    if (haltedBy) return { ...entry, haltedBy: this.#withRedactedErrors(haltedBy) };
    return error ? { ...entry, error: this.redactError(error) } : entry;
  }

  #secretsNamed(name: string): string[] {
    const end = name.slice(name.indexOf(":") + 1);
    const own = [...this.keys, ...this.tokens].filter((secret) => digest(secret).endsWith(end));
    return own.length > 0 ? own : keysNamed(end);
  }
}

/** The error for a value that code would get back with a mask in the place of a key. `what` is such as `Step "a"`. */
export function keyMissing({ masked }: Maskable, what: string): ConfigError | undefined {
  if (!masked?.some((name) => name.startsWith(KEY))) return undefined;
  const why = `${what} held an API key, which is never stored, and this process does not have that key.`;
  const next = "Create a provider with it before you resume. For new runs, pass keys in `deps`.";
  return new ConfigError("secret_missing", `${why} ${next}`);
}
