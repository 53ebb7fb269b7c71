import { type AssistantMessage, type Context, extractText } from "../../index.ts";
import { errorMessage } from "../../core/internal.ts";
import { clipMiddle, excerpt } from "../../util/index.ts";
import { fingerprintOf, Staged } from "../../workspace/internal.ts";
import { search } from "./analyze.ts";
import { askForFunction, suspectFor } from "./ask-for-function.ts";
import { askFreely } from "./ask-freely.ts";
import { stagedEdits, toDiff } from "./edits.ts";
import { applyBlocks, applyToSuspect, newReplacements, parseBlocks, proseOf } from "./reply-edits.ts";
import { type Fix, type FixState, type Job, RERUN, type Suspect } from "./state.ts";

const CHANGED = "has been changed by someone else since it was shown, so it was left as it is.";
const NO_DESCRIPTION = "A fix without a description.";

interface Answer {
  readonly reply: AssistantMessage;
  /** The function that a small model was asked for. */
  readonly asked?: Suspect;
  readonly hasFailedTrial?: boolean;
}

/** Asks the model for a fix, and stages it. The files are left as they were. */
export async function generateFix(job: Job, state: FixState, context: Context): Promise<FixState> {
  if (state.findings?.alreadyPasses || state.findings?.isFlaky) return {};
  job.logger.info("Generating fix suggestion");
  if (!state.currentFix?.problem?.endsWith(CHANGED)) return askForFix(job, state, context);
  const { codeContext, ...found } = await context.step("search", () => search(job, state.errorMessage ?? ""), RERUN);
  const renewed = { codeContext, findings: { ...state.findings, ...found }, conversation: [] };
  return { ...renewed, ...(await askForFix(job, { ...state, ...renewed }, context)) };
}

async function askForFix(job: Job, state: FixState, context: Context): Promise<FixState> {
  const staged = new Staged(job.workspace);
  const stage = (answer: Answer): Promise<Fix> => context.step("stage", () => toFix(job, state, staged, answer), RERUN);
  const suspect = job.isSmallModel ? suspectFor(state) : undefined;
  if (suspect) {
    const reply = await askForFunction(job, state, { suspect, context });
    return { currentFix: await stage({ reply, asked: suspect }) };
  }

  const { replies, conversation, trial } = await askFreely(job, state, { staged, context });
  const fix = await stage({ reply: replies.at(-1)!, hasFailedTrial: trial?.valid === false });
  const said = replies.map((reply) => proseOf(extractText(reply))).findLast(Boolean);
  const explanation = said && clipMiddle(said, 2000);
  const description = fix.description === NO_DESCRIPTION && said ? excerpt(said, 300) : fix.description;
  return {
    currentFix: { ...fix, description, ...(explanation && { explanation }), ...(trial && { trial }) },
    // A small model has no room for it.
    ...(!job.isSmallModel && { conversation }),
  };
}

function toFix(job: Job, { findings }: FixState, staged: Staged, { reply, asked, hasFailedTrial }: Answer): Fix {
  const text = extractText(reply);
  const description = asked
    ? `Rewrite a function of ${asked.path}.`
    : excerpt(text.split(/^(?:```|<{5}|\S+\.\w+$)/m)[0]!, 300) || NO_DESCRIPTION;
  let code = text;
  try {
    if (reply.finish === "length") throw new Error("The reply was cut off before its end.");
    const blocks = parseBlocks(text);
    code = blocks.map((block) => block.code).join("\n") || text;
    if (!findings) return { description, code };
    const byTool = staged.changes.size > 0;
    if (asked?.line !== undefined) applyToSuspect(blocks, staged, asked);
    else if (!byTool) applyBlocks(blocks, staged, asked ? [asked.path] : (findings.paths ?? []));
    // After edits by tool, code in the reply only shows what was done, unless those have failed and it is new.
    else if (hasFailedTrial) applyBlocks(newReplacements(blocks, staged), staged, findings.paths ?? []);
    const isOutdated = ([path, bytes]: [string, Buffer | undefined]): boolean =>
      (findings.seen?.[path] ?? fingerprintOf(bytes)) !== fingerprintOf(bytes);
    // The tools have checked their own writes, and a block that quotes its lines replaces nothing else.
    const [outdated] =
      byTool || blocks.every(({ search: quoted }) => quoted) ? [] : ([...staged.originals].find(isOutdated) ?? []);
    if (outdated) throw new Error(`${outdated} ${CHANGED}`);
    const edits = stagedEdits(job.workspace, staged);
    return { description, code: byTool ? toDiff(edits) : code, edits };
  } catch (error) {
    return { description, code, problem: errorMessage(error) };
  }
}
