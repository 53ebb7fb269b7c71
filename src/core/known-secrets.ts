/** Secrets that nobody has named, and that are known by their look. */

/** The forms of the keys and tokens of well-known services. */
const KEY =
  /\b(gh[pousr]_\w{20,}|github_pat_\w{20,}|sk-[\w-]{20,}|xox[a-z]-[\w-]{10,}|npm_\w{30,}|gsk_\w{20,}|AIza[\w-]{30,}|hf_\w{30,}|A[KS]IA[A-Z\d]{16})|-----BEGIN [A-Z ]*PRIVATE KEY-----[^]*?(-----END [A-Z ]*-----|$)/g;

export function maskKnownKeys(text: string): string {
  return text.replace(KEY, "***");
}

const SECRET_NAME = /((?<!^GIT_CONFIG_)KEY|TOKEN|SECRET|CREDENTIALS?)(_|\d|$)|PASSW(OR)?D/i;
/** Its value is a list of secrets, or a count, as that of MAX_TOKENS is. */
const PLURAL_NAME = /(KEY|TOKEN|SECRET)S(_|$)/i;
const MIN_LISTED_CHARS = 12;
/** A switch or a path. A long value in base64 may begin with a slash too. */
const HARMLESS = /^(\d|true|false)?$|^\/(?![A-Za-z\d+/=]{31,}$)/;

/** The values of the variables whose names say that they are secret. */
export function secretsIn(env: Readonly<Record<string, string | undefined>>): string[] {
  return Object.entries(env).flatMap(([name, padded = ""]) => {
    const value = padded.trim();
    if (HARMLESS.test(value)) return [];
    if (SECRET_NAME.test(name)) return [value];
    if (!PLURAL_NAME.test(name) || /^\d+$/.test(value)) return [];
    return [...new Set([value, ...value.split(/[\s,;]+/).filter(({ length }) => length >= MIN_LISTED_CHARS)])];
  });
}
