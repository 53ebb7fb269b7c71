/** `write` and `edit` write exactly what was asked, or show what they wrote instead, or change nothing and say why. */
import type { Context } from "../core/context.ts";
import { type Tool, tool } from "../core/tool.ts";
import { changeFile, replaceExactly, replaceLines } from "./edit.ts";
import type { Files } from "./files.ts";
import type { SeenFiles } from "./seen-files.ts";
import { badEdit, numbered, splitLines } from "./text-file.ts";
import { fields, noSuchFile, PATH } from "./tool-input.ts";

const DONE = "Done.";

type Input = Readonly<Record<string, unknown>>;

export function editTools(
  files: Files,
  { needsApproval, seenIn }: { needsApproval: boolean; seenIn: (context: Context) => SeenFiles },
): Tool[] {
  return [
    tool({
      name: "write",
      description: "Create a file, or replace all of one.",
      input: fields({ path: PATH, content: "The whole file." }),
      needsApproval,
      sequential: true,
      run(input, context) {
        const [seen, path] = [seenIn(context), String(input.path)];
        seen.check(files, path);
        const said = write(files, input);
        seen.note(files, path);
        return said;
      },
    }),
    tool({
      name: "edit",
      description: "Replace one piece of a file.",
      input: fields({
        path: PATH,
        old_text: "Exactly as it stands, in one place only, without line numbers.",
        new_text: "What replaces it.",
      }),
      needsApproval,
      sequential: true,
      run(input, context) {
        // An edit keeps the rest of the file, and does not show what else has changed in it.
        const [seen, path] = [seenIn(context), String(input.path)];
        const wasCurrent = seen.isCurrent(files, path);
        const said = edit(files, input);
        if (wasCurrent) seen.note(files, path);
        return said;
      },
    }),
  ];
}

export function write(files: Files, input: Input): string {
  const [path, content] = [String(input.path), String(input.content)];
  let lacksNewline = false;
  changeFile(files, path, (before = "") => {
    lacksNewline = before.endsWith("\n") && content !== "" && !content.endsWith("\n");
    return lacksNewline ? `${content}\n` : content;
  });
  const remarks = [DONE];
  if (lacksNewline) remarks.push("A final newline was added, as the file had one.");
  if (!content.includes("\r\n") && files.read(path)?.includes("\r\n"))
    remarks.push("The file's CRLF line endings were kept. Only a command can change those.");
  return remarks.join(" ");
}

export function edit(files: Files, input: Input): string {
  const [path, search, replacement] = [String(input.path), String(input.old_text), String(input.new_text)];
  let result = DONE;
  changeFile(files, path, (before) => {
    if (before === undefined) throw noSuchFile(path);
    const exact = replaceExactly(before, search, replacement);
    const after = exact ?? replaceLines(before, search, replacement);
    if (after === before) throw badEdit("That would change nothing. new_text must differ from old_text.");
    if (exact === undefined) {
      const lead = "old_text matched only with other white space, so new_text was fitted to the file";
      result = `${lead}, which now has:\n${changedLines(before, after)}`;
    }
    return after;
  });
  return result;
}

/** From the line before the first difference to the line after the last. */
function changedLines(before: string, after: string): string {
  const [old, now] = [splitLines(before), splitLines(after)];
  const shorter = Math.min(old.length, now.length);
  let sameAtStart = 0;
  while (sameAtStart < shorter && old[sameAtStart] === now[sameAtStart]) sameAtStart++;
  let sameAtEnd = 0;
  while (sameAtStart + sameAtEnd < shorter && old.at(-1 - sameAtEnd) === now.at(-1 - sameAtEnd)) sameAtEnd++;
  const start = Math.max(0, sameAtStart - 1);
  return numbered(now.slice(start, now.length - sameAtEnd + 1), start + 1);
}
