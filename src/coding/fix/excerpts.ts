/** Code as a prompt shows it. */
import type { Range } from "./definitions.ts";
import type { Project } from "./project.ts";

/** What the path and the fence add to an excerpt, about. */
const FRAME_CHARS = 60;
/** Excerpts that are no further apart become one. */
const GAP_LINES = 3;

export type Excerpt = Range & { readonly path: string };

export function wholeFile(project: Project, path: string): Excerpt {
  return { path, start: 0, end: project.lines(path).length };
}

export function codeOf(project: Project, { path, start, end }: Excerpt): string {
  return project.lines(path).slice(start, end).join("\n");
}

/** Shows as many of the excerpts as fit, taken in their order, and gives the files that it has shown. */
export function showExcerpts(
  project: Project,
  excerpts: readonly Excerpt[],
  maxChars: number,
): { text: string; paths: string[] } {
  const taken = new Map<string, Excerpt[]>();
  let room = maxChars;
  for (const excerpt of excerpts) {
    const others = taken.get(excerpt.path) ?? [];
    if (others.some(({ start, end }) => start <= excerpt.start && excerpt.end <= end)) continue;
    const code = codeOf(project, excerpt);
    const chars = code.length + excerpt.path.length + FRAME_CHARS;
    if (chars > room || !code.trim()) continue;
    room -= chars;
    taken.set(excerpt.path, [...others, excerpt]);
  }
  const shown = [...taken.values()].flatMap((inFile) => joined(inFile).map((each) => fenced(project, each)));
  return { text: shown.join("\n\n"), paths: [...taken.keys()] };
}

function joined(excerpts: readonly Excerpt[]): Excerpt[] {
  const result: Excerpt[] = [];
  for (const each of excerpts.toSorted((a, b) => a.start - b.start)) {
    const last = result.at(-1);
    if (last && each.start <= last.end + GAP_LINES)
      result[result.length - 1] = { ...last, end: Math.max(last.end, each.end) };
    else result.push(each);
  }
  return result;
}

function fenced(project: Project, excerpt: Excerpt): string {
  const { path, start } = excerpt;
  const total = project.lines(path).length;
  const end = Math.min(excerpt.end, total);
  const note = end - start < total ? ` (lines ${start + 1} to ${end} of ${total})` : "";
  const code = codeOf(project, excerpt).trimEnd();
  const marks = code.includes("```") ? "`````" : "```";
  return `${path}${note}\n${marks}${languageOf(path)}\n${code}\n${marks}`;
}

export function languageOf(path: string): string {
  const extension = path
    .split(".")
    .at(-1)!
    .replace(/^[cm](?=[jt]s$)/, "");
  return { js: "javascript", ts: "typescript", py: "python", rs: "rust" }[extension] ?? extension;
}
