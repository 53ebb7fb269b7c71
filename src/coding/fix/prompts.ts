import { clipMiddle } from "../../util/index.ts";
import { languageOf } from "./excerpts.ts";
import type { Fix, FixState, RejectedFix, Suspect } from "./state.ts";

const RUNNING = `

After each turn in which you edit by tool, the command is run with your edits. If it passes, you are done, and will not be \
asked again: so say what the cause is in the same reply as your edit, and take out anything that you added only to debug. \
If the right fix is not yours to make, such as the upgrade of a dependency, change nothing and say why.`;

const MAX_ERROR_CHARS = 4000;

export const NOTHING_TO_RUN = "No file differs from how it was, so the command fails as it did at first.";

export function systemPrompt({ findings }: FixState, { canRun }: { canRun: boolean }): string {
  const notes = findings?.instructions ? `\n\nThe project's notes for agents:\n${findings.instructions}` : "";
  return `You fix the bug that makes a command fail. Find its cause in the source, and change as little as will mend it. \
Do not change tests or their configuration, and do not special-case a test's inputs.

Make the change with the tools, if you have them, or write it in your reply: the file's path on a line, and then

<<<<<<< SEARCH
the lines as they stand
=======
the lines that replace them
>>>>>>> REPLACE

or a fenced block with the whole file, or one whole function. Begin your reply with one sentence on the cause.${canRun ? RUNNING : ""}${notes}`;
}

export function fixPrompt(
  { errorMessage = "", codeContext, findings, attemptedFixes = [] }: FixState,
  maxErrorChars: number,
): string {
  const rejected = attemptedFixes.map((each) => describeRejected(each, 1500));
  return [
    findings?.command && `The command: ${findings.command}`,
    `The failure:\n${clipMiddle(errorMessage, maxErrorChars)}`,
    codeContext && `The code:\n${codeContext}`,
    findings?.tests && `The failing tests:\n${findings.tests}`,
    ...rejected,
  ]
    .filter(Boolean)
    .join("\n\n");
}

function describeRejected({ diff, code, reason }: RejectedFix, maxReasonChars: number): string {
  const what = clipMiddle(diff ?? code, 2000);
  return `This fix was rejected, and has been undone:\n${what}\nWhy: ${clipMiddle(reason, maxReasonChars)}`;
}

/** What goes on with a conversation, after its attempt has been rejected. */
export function rejectionPrompt(rejected: RejectedFix): string {
  const what = rejected.diff ? describeRejected(rejected, 4000) : `That was rejected. ${rejected.reason}`;
  return `${what}\n\nEvery file is as it was at first. Try again.`;
}

export function trialPrompt(reason: string): string {
  return `Your edits were tried, and are still in place. ${reason}`;
}

/** For a small model and a large file, of which it is shown one function, or a part of one. */
export function editPrompt({ errorMessage = "", findings }: FixState, { path, name, code, isPart }: Suspect): string {
  const tests = findings?.tests ?? "";
  const task = isPart
    ? `Fix the bug in this part of ${name}. Copy the few lines that must change, and give their replacement, like this:
<<<<<<< SEARCH
the lines as they stand
=======
the lines that replace them
>>>>>>> REPLACE`
    : `Fix the bug in ${name}.`;
  const failure = `This test fails:\n${tests}\n${essence(errorMessage)}`;
  return `${failure}\n\nThe bug is in this code, from ${path}:\n\`\`\`${languageOf(path)}\n${code}\n\`\`\`\n\n${task}`;
}

/** For a small model, which does best with little to read and one thing to write. */
export function mendPrompt({ codeContext, errorMessage = "", findings }: FixState, { name }: Suspect): string {
  const failure = [findings?.failingLines, essence(errorMessage, findings?.failingLines)].filter(Boolean).join("\n");
  return `${codeContext}\n\nThere is a bug in ${name}. This test fails:\n${failure}\n\nFix the bug in ${name}.`;
}

/** Without the faulty body, which a small model would mostly copy. */
export function rewritePrompt({ codeContext = "", findings }: FixState, { name, code }: Suspect, head: string): string {
  const checks = (findings?.tests ?? "")
    .split("\n")
    .filter((line) => /assert|expect/.test(line) && line.includes(`${name}(`) && line.length < 140);
  const tests = [...new Set([...(findings?.failingLines ?? "").split("\n"), ...checks.map((line) => line.trim())])]
    .filter(Boolean)
    .slice(0, 4)
    .join("\n");
  const outline = codeContext.replace(code, () => head + (head.endsWith("{") ? "\n}" : ""));
  return `${outline}\n\nWrite the function ${name}, so that it does what its description says${tests ? ` and passes these tests:\n${tests}` : "."}`;
}

/** The lines of an error that say what went wrong, without its trace. */
function essence(error: string, shown = ""): string {
  const lines = error.split("\n").map((line) => line.trim());
  const telling = lines.filter((line) =>
    /^(E\s|[+-] |\w*(Error|Exception)\b|error\b|(actual|expected|received|left|right)\b|The command timed)|!==/i.test(
      line,
    ),
  );
  const kept = telling.filter(
    (line) => !shown.includes(line) && !/falsy value|^(actual: false|expected: true),?$|^AssertionError$/.test(line),
  );
  return telling.length > 0
    ? clipMiddle([...new Set(kept)].join("\n"), MAX_ERROR_CHARS)
    : clipMiddle(error, MAX_ERROR_CHARS);
}

export const REVIEW =
  "You review a proposed fix for an error. Say whether it removes the error's cause without breaking anything else.";

export function reviewPrompt({ errorMessage = "", codeContext = "" }: FixState, { description, code }: Fix): string {
  return `The error:\n${errorMessage}\n\nThe code:\n${codeContext}\n\nThe proposed fix: ${description}\n${code}`;
}
