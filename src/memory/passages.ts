/** Cuts a document into passages. None reaches across a heading. */

/** About what a small embedder reads. */
const PASSAGE_CHARS = 1000;
const HEADING_CHARS = 200;
/** Where a long section is cut, best first: between paragraphs, lines, sentences and words. */
const BREAKS = [/\n\s*\n/g, /\n/g, /[.!?]\s|[。！？]/g, /\s/g];

export interface Section {
  /** The headings that it stands under, outermost first. */
  readonly headings: readonly string[];
  readonly text: string;
}

/** The text is read as Markdown, which plain text also is. */
export function passagesOf(markdown: string): Section[] {
  return sectionsOf(markdown).flatMap(({ headings, text }) => cut(text).map((piece) => ({ headings, text: piece })));
}

/** Only headings and fences are looked for, line by line, as a whole parser takes more than linear time on some files. */
function sectionsOf(markdown: string): Section[] {
  const sections: Section[] = [];
  let open: { level: number; text: string }[] = [];
  let lines: string[] = [];
  let fence: string | undefined;
  const close = (nextLevel: number): void => {
    const last = open.at(-1);
    // A heading with nothing under it, not even another, is its own text.
    const text = lines.join("\n").trim() || (last && last.level >= nextLevel ? last.text : "");
    if (text) sections.push({ headings: open.map((each) => each.text.slice(0, HEADING_CHARS)), text });
    lines = [];
  };
  const begin = (level: number, text: string): void => {
    close(level);
    open = [...open.filter((each) => each.level < level), { level, text: text.trim() }];
  };
  for (const line of markdown.replace(/^\uFEFF/, "").split(/\r\n?|\n/)) {
    const [, marks] = /^ {0,3}(`{3,}|~{3,})/.exec(line) ?? [];
    if (marks && (fence === undefined || marks.startsWith(fence))) fence = fence === undefined ? marks : undefined;
    const [hashes] = fence === undefined ? (/^ {0,3}#{1,6}(?=[ \t]+\S)/.exec(line) ?? []) : [];
    const isUnderline =
      fence === undefined && /^(={3,}|-{3,})[ \t]*$/.test(line) && !!lines.at(-1)?.trim() && !lines.at(-2)?.trim();
    if (hashes)
      begin(
        hashes.trim().length,
        line
          .slice(hashes.length)
          .trimEnd()
          .replace(/ #{1,6}$/, ""),
      );
    else if (isUnderline) begin(line.startsWith("=") ? 1 : 2, lines.pop()!);
    else lines.push(line);
  }
  close(0);
  return sections;
}

function cut(text: string): string[] {
  const pieces: string[] = [];
  for (let from = 0; from < text.length; ) {
    const window = text.slice(from, from + PASSAGE_CHARS);
    const length = from + PASSAGE_CHARS >= text.length ? window.length : lastBreakIn(window);
    pieces.push(window.slice(0, length).trim());
    from += length;
  }
  return pieces.filter((piece) => piece !== "");
}

function lastBreakIn(window: string): number {
  for (const pattern of BREAKS) {
    const last = [...window.matchAll(pattern)].at(-1);
    if (last && last.index > PASSAGE_CHARS / 3) return last.index + last[0].length;
  }
  // The two halves of a character stay together.
  return window.slice(-2).isWellFormed() ? window.length : window.length - 1;
}
