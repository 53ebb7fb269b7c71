import { changesInlineTests } from "./inline-tests.ts";
import { addedSuppression, isCheckConfig, isManifest } from "./judge.ts";
import type { Edit } from "./state.ts";

const TEST =
  /(^|\/)(tests?|specs?|__tests__|__snapshots__|__mocks__|testdata|fixtures)\/|(^|\/)(test_[^/]*|tests?\.\w+|test-[^/]*)$|[._-](tests?|spec)\.\w+$|(Tests?|IT)\.(java|kt|cs)$|\.snap$/;
/** A call that ends the process, with its argument. */
const EXITS = /\b(?:_?exit|Exit|reallyExit|SystemExit|getRuntime\(\)\.halt)["'\]]*\s*\(([^()\n]*)\)?/g;
const SUCCEEDS = /^\s*(0|None|null|undefined|[Ff]alse)?\s*$/;
const MAY_SUCCEED = /^(?!\s*[1-9"'])/;
/** Other ways to make a command succeed without doing its work. */
const ESCAPES =
  /(?<![.\w])quit\(\)|raise SystemExit\s*$|\bexit 0\b|\bexitCode\s*=\s*0|uncaughtException|unhandledRejection|excepthook|\b(pytest\.(skip|exit|xfail)|SkipTest)\b|\bassert(["']\))?(\.\w+)?\s*=[^=]|#\[(ignore|should_panic)\b|macro_rules! *(assert|panic)\w*|-test\.(run|skip)|\bexit\b[^=\n{]*\} *= *process\b/gm;

export function isTest(path: string): boolean {
  return TEST.test(path);
}

export function isRunnerConfig(path: string): boolean {
  return isCheckConfig(path) || isManifest(path) || /(^|\/)\.(github\/|gitignore$)/.test(path);
}

export interface Protection {
  /** The scripts that the command names. */
  readonly checks: readonly string[];
  readonly allowTestEdits: boolean;
  /** The command runs the examples in Python's docstrings. */
  readonly runsDoctests?: boolean;
  /** Whether a new `exit(code)` in this file is harmless. */
  readonly mayExit?: (path: string) => boolean;
}

/** Why these edits could make a command pass without fixing anything. */
export function whyNoFix(
  edits: readonly Edit[],
  { checks, allowTestEdits, runsDoctests = false, mayExit = () => false }: Protection,
): string | undefined {
  for (const { path, encoding, before, after } of edits) {
    const [old = "", now = ""] = [before ?? "", after].map((text) => Buffer.from(text, encoding).toString());
    const isProtected = isTest(path) || isRunnerConfig(path) || checks.includes(path);
    if (!allowTestEdits && (isProtected || changesInlineTests(old, now, { runsDoctests }))) {
      return `It changes the tests or their configuration (${path}), which are protected. Fix the source instead.`;
    }
    const added = (find: (text: string) => readonly string[]): string | undefined =>
      find(now).length > find(old).length ? find(now).at(-1) : undefined;
    // An exit that was there may get a computed status. A new one may end the tests before they fail.
    const newExit = added((text) => exitsIn(text, /^/)) && added((text) => exitsIn(text, MAY_SUCCEED));
    const escape =
      addedSuppression(old, now) ??
      added((text) => text.match(ESCAPES) ?? []) ??
      added((text) => exitsIn(text, SUCCEEDS)) ??
      (newExit && !mayExit(path) ? newExit : undefined);
    if (escape) return `It adds ${escape} to ${path}, which hides the failure and does not fix it.`;
  }
  return undefined;
}

function exitsIn(code: string, status: RegExp): string[] {
  // What has been entered, such as a scope or a lock, is not the process.
  const entered = new Set(code.match(/\b\w+(?=\.enter\()/g));
  const rest = code.replace(/\b(\w+)\.exit\(/g, (call, name: string) =>
    entered.has(name) && name !== "process" ? "" : call,
  );
  return [...rest.matchAll(EXITS)].filter(([, argument = ""]) => status.test(argument)).map(([call]) => call);
}
