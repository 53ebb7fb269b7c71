/** The forms of the keys and tokens of well-known services. */
const KEY =
  /\b(sk-[\w-]{20,}|gsk_\w{20,}|AIza[\w-]{30,}|hf_\w{30,}|gh[pousr]_\w{30,}|github_pat_\w{30,}|xox[abp]-[\w-]{20,}|AKIA[A-Z\d]{16})\b/g;

export interface Scrubber {
  /** Takes secrets out of text, and puts names in the place of this machine's folders. */
  readonly hide: (text: string) => string;
  /** Puts this machine's folders back. */
  readonly reveal: (text: string) => string;
}

export function scrubber(cwd = process.cwd()): Scrubber {
  const os = process.getBuiltinModule("node:os");
  const secrets = Object.entries(process.env).flatMap(([name, value = ""]) =>
    /KEY|TOKEN|SECRET|PASSWORD/i.test(name) && value.length >= 8 && !/^[\d/]/.test(value) ? [value] : [],
  );
  const folders = Object.entries({ "<cwd>": cwd, "<tmp>": os.tmpdir(), "<home>": os.homedir() })
    .filter(([, path]) => path.length > 3)
    .sort(([, a], [, b]) => b.length - a.length)
    .map(([name, path]) => ({
      name,
      path,
      pattern: new RegExp(`(?<![\\w.-])${path.replace(/[^\w/]/g, "\\$&")}(?![\\w-])`, "g"),
    }));
  return {
    hide(text) {
      const safe = secrets.reduce((masked, secret) => masked.replaceAll(secret, "***"), text).replace(KEY, "***");
      return folders.reduce((named, { name, pattern }) => named.replace(pattern, name), safe);
    },
    reveal: (text) => folders.reduce((real, { name, path }) => real.replaceAll(name, () => path), text),
  };
}
