/** What comes from a forge, and what goes to one. */
import { maskKnownKeys, hideSecrets } from "../../core/internal.ts";
import { clipMiddle } from "../../util/index.ts";

/** GitHub refuses more than 65,536 characters. */
const MAX_POST_CHARS = 60_000;
const INVISIBLE = /[\u200B\u2060\uFEFF\u202A-\u202E\u2066-\u2069\u{E0000}-\u{E007F}]|[^\P{Cc}\n\t]/gu;
const CLOSING =
  /\b((?:close[sd]?|fix(?:e[sd])?|resolve[sd]?|reopen(?:s|ed)?):?\s+)(?=[\w./-]{0,200}[#!]\d|GH-\d|https?:)/gi;

const CODE = /(^```[\w+-]*\n(?:(?!\s*```).*\n)*```$|(?<![`\\])`[^`\n|]+`(?!`))/m;
/** Outside code, any of these could make the page read what looks like code as something else. */
const DOUBT = /<[a-z/!?]|`|~~~|\][(:]/i;

/** A link with nothing in its address that could change how the rest is read. */
const PLAIN_LINK = /\]\([^\s()`"'<\\]*\)/g;

/** For a title, which is not Markdown and so hides nothing else. */
export function withoutInvisibles(text: string): string {
  return text.replace(INVISIBLE, "");
}

/** Text without what the page hides: HTML comments, link definitions that serve as comments, and invisible characters. */
export function visible(text: string): string {
  const strip = (prose: string): string =>
    prose.replace(/<!--[^]*?(-->|$)/g, " ").replace(/^ {0,3}\[[^\]\n]*\]: *(#|<>) .*$/gm, "");
  return outsideCode(withoutInvisibles(text), strip).trim();
}

/**
 * Text that can be posted: it mentions nobody, closes nothing, loads no image, hides nothing and holds no secret.
 * A title or a commit message is not Markdown, so nothing in it counts as code.
 */
export function postable(text: string, secrets: Iterable<string>, { isMarkdown = true } = {}): string {
  // First, as taking out what is hidden could put a secret or a mention together.
  let safe = isMarkdown ? visible(text) : withoutInvisibles(text).trim();
  safe = clipMiddle(maskKnownKeys(hideSecrets(safe, secrets)).replace(CLOSING, "$1issue "), MAX_POST_CHARS);
  const defuse = (prose: string): string =>
    prose
      .replace(/(@|&#0*64;|&#x0*40;|&commat;)(?=\S)/gi, "@\u200B")
      .replace(/!(?=\[)|<(?=!--|img|picture|source|video|audio)/gi, "$&\u200B");
  return isMarkdown ? outsideCode(safe, defuse) : defuse(safe);
}

/** Changes all but plain code spans and fences. Where it is in doubt which is which, it changes everything. */
function outsideCode(text: string, change: (prose: string) => string): string {
  const parts = text.split(CODE);
  if (parts.some((part, index) => index % 2 === 0 && DOUBT.test(part.replace(PLAIN_LINK, " ")))) return change(text);
  return parts.map((part, index) => (index % 2 === 0 ? change(part) : part)).join("");
}

/** A block that the text cannot break out of. */
export function fenced(text: string, language = ""): string {
  const longest = (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = "`".repeat(longest + 1);
  return `${fence}${language}\n${text.trimEnd()}\n${fence}`;
}

/** Closes the fence and the elements that a text leaves open, so that it cannot swallow or hide what is put after it. */
export function closeBlocks(text: string): string {
  let fence: string | undefined;
  let prose = "";
  for (const line of text.split("\n")) {
    const [, marks, rest] = /^ {0,3}(`{3,}(?!.*`)|~{3,})(.*)/.exec(line) ?? [];
    if (!fence && marks) fence = marks;
    else if (!fence) prose += `${line}\n`;
    else if (marks?.startsWith(fence) && !rest?.trim()) fence = undefined;
  }
  const countOf = (tag: string): number => prose.match(new RegExp(`<${tag}\\b`, "gi"))?.length ?? 0;
  const ends = ["details", "pre", "script", "style", "textarea", "table"].map((name) =>
    `\n</${name}>`.repeat(Math.max(0, countOf(name) - countOf(`/${name}`))),
  );
  return text + (fence ? `\n${fence}` : "") + ends.join("");
}

export function withMarker({ key, body }: { key: string; body: string }): string {
  return `${body}\n\n<!-- agentlite:${key} -->`;
}

export function markerIn(body: string): string | undefined {
  return /<!-- agentlite:([\w:-]+) -->\s*$/.exec(body)?.[1];
}
