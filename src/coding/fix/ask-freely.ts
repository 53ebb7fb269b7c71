/** How a capable model is asked: it reads what it likes, stages edits, and learns how the command does on them. */
import {
  Agent,
  type AssistantMessage,
  type Context,
  type Extension,
  extractText,
  type Message,
  type ModelSettings,
  tool,
  type Tool,
  toolError,
} from "../../index.ts";
import { errorCode, parseReply, userMessage } from "../../core/internal.ts";
import { answerOf, earlierStepResults } from "../../runs/internal.ts";
import { excerpt, list, record } from "../../util/index.ts";
import { fileTools, SeenFiles, type Staged } from "../../workspace/internal.ts";
import { digestOf, stagedEdits } from "./edits.ts";
import { fixPrompt, NOTHING_TO_RUN, rejectionPrompt, systemPrompt, trialPrompt } from "./prompts.ts";
import { type Fix, type FixState, FRESH_TEMPERATURE, type Job, RERUN } from "./state.ts";
import { failedValidation, runTrial } from "./trial.ts";
import { REPEAT } from "./validate.ts";

const MAX_TURNS = 20;
const MAX_KEPT_CHARS = 300_000;

/** Ends the agent's run in the model's place, once a trial has decided the attempt. */
const OVER = "(The attempt is over.)";

/** Bytes are one to a character. A file's first write has its original too, which is `null` for a new file. */
type Write = readonly [path: string, content: string, original?: string | null];

export interface Work {
  /** This attempt's, in order. */
  readonly replies: readonly AssistantMessage[];
  readonly conversation: readonly Message[];
  readonly trial: Fix["trial"];
}

export async function askFreely(
  job: Job,
  state: FixState,
  { staged, context }: { staged: Staged; context: Context },
): Promise<Work> {
  const hasTools = !job.isSmallModel && state.findings !== undefined;
  const canRun = hasTools && Boolean(state.findings.command) && job.command !== undefined;
  const seen = new SeenFiles({ fingerprints: state.findings?.seen });
  restageEarlier(staged, state, context);

  let trial: Fix["trial"];
  /** Gives nothing if the edits have been tried already. */
  const tryEdits = async ({ step }: Context): Promise<Fix["trial"]> => {
    const isTried = (): boolean => (trial?.digest ?? digestOf([])) === digestOf(stagedEdits(job.workspace, staged));
    const result = await step(
      "trial",
      (inner) => (isTried() ? undefined : tryStaged(job, state, staged, inner)),
      RERUN,
    );
    trial = result ?? trial;
    return result;
  };
  const run = tool({
    name: "run",
    description: "Run the failing command with your edits so far.",
    sequential: true,
    onCrash: "rerun",
    async run(_input, inner) {
      const { valid, reason = "" } = (await tryEdits(inner)) ?? trial ?? { valid: false, reason: NOTHING_TO_RUN };
      return valid ? reason : toolError(reason);
    },
  });
  const isOver = (): boolean => Boolean(trial?.valid || trial?.notUndone || trial?.isOutdated);
  const trials: Extension = {
    name: "trials",
    streams: true,
    async beforeTurn(inner) {
      const tried = await tryEdits(inner);
      return tried && trialPrompt(tried.reason ?? "");
    },
    model: async (call, next) => (isOver() ? { content: OVER } : next(call)),
  };
  const agent = new Agent({
    name: "fixer",
    provider: job.provider,
    settings: settingsFor(job, state),
    systemPrompt: systemPrompt(state, { canRun }),
    tools: [
      ...(hasTools ? fileTools(staged, { seen }).map((each) => staging(each, job, staged)) : []),
      ...(canRun ? [run] : []),
    ],
    maxIterations: MAX_TURNS,
    use: canRun ? [trials] : [],
  });

  const opening = openingOf(job, state);
  const started = agent.start(extractText(opening.at(-1)!), { ...context, history: opening.slice(0, -1) });
  const outcome = await started.outcome;
  const reason = outcome.status === "stopped" ? outcome.reason : undefined;
  const isCutOff = reason === "length" || reason === "content_filter";
  // At its limit of turns, an attempt ends with the edits that it has. Any other ending without an answer throws.
  if (!isCutOff && reason !== "max_iterations") answerOf(outcome);
  const conversation = started.history.filter((message) => extractText(message) !== OVER);
  const replies = conversation.slice(opening.length).filter((message) => message.role === "assistant");
  if (isCutOff || replies.length === 0) replies.push(parseReply({ finish: "length" }));
  return { replies, conversation, trial };
}

/** A call records what it has staged, as a resumed run does not repeat finished calls. */
function staging(original: Tool, { logger }: Job, staged: Staged): Tool {
  const run = async (input: Parameters<Tool["run"]>[0], context: Context): Promise<unknown> => {
    logger.info(`  ${excerpt(`${original.name} ${JSON.stringify(input)}`, 120)}`);
    if (original.readOnly) return original.run(input, context);
    const change = async (inner: Context): Promise<{ said: string; writes: Write[] }> => {
      const before = new Map(staged.changes);
      const said = String(await original.run(input, inner));
      return { said, writes: writesSince(before, staged) };
    };
    const { said, writes } = await context.step("staged", change, RERUN);
    for (const write of writes) restage(staged, write);
    return said;
  };
  return { ...original, onCrash: "rerun", run };
}

function restageEarlier(staged: Staged, { attemptedFixes = [] }: FixState, context: Context): void {
  for (const [key, value] of earlierStepResults(context)) {
    if (!key.includes(`generate_fix:${attemptedFixes.length + 1}/`) || !key.endsWith("/staged")) continue;
    // `staging` has stored these.
    for (const write of list(record(value).writes)) restage(staged, write as Write);
  }
}

function settingsFor({ settings }: Job, { attemptedFixes }: FixState): ModelSettings {
  const isRepeat = attemptedFixes?.at(-1)?.reason.startsWith(REPEAT);
  if (!isRepeat || settings.temperature === undefined) return settings;
  return { ...settings, temperature: Math.max(FRESH_TEMPERATURE, settings.temperature) };
}

/** A later attempt goes on with the conversation of the earlier ones, unless that has filled half of the context. */
function openingOf({ provider, isSmallModel }: Job, state: FixState): Message[] {
  const { conversation = [], attemptedFixes } = state;
  const contextTokens = provider.contextTokens ?? Infinity;
  const rejected = attemptedFixes?.at(-1);
  const hasRoom = JSON.stringify(conversation).length < Math.min(contextTokens * 2, MAX_KEPT_CHARS);
  if (rejected && conversation.length > 0 && hasRoom) return [...conversation, userMessage(rejectionPrompt(rejected))];
  return [userMessage(fixPrompt(state, isSmallModel ? 4000 : Math.min(5000, contextTokens / 2)))];
}

function writesSince(before: ReadonlyMap<string, Buffer>, staged: Staged): Write[] {
  const written = [...staged.changes].filter(([path, bytes]) => before.get(path) !== bytes);
  const toWrite = ([path, bytes]: [string, Buffer]): Write => {
    const content = bytes.toString("latin1");
    return before.has(path) ? [path, content] : [path, content, staged.originals.get(path)?.toString("latin1") ?? null];
  };
  return written.map(toWrite);
}

function restage(staged: Staged, [path, content, original]: Write): void {
  if (original !== undefined)
    staged.originals.set(path, original === null ? undefined : Buffer.from(original, "latin1"));
  staged.write(path, Buffer.from(content, "latin1"));
}

/** The command alone judges here. A validator sees only the fix that an attempt ends with. */
async function tryStaged(
  job: Job,
  state: FixState,
  staged: Staged,
  context: Context,
): Promise<NonNullable<Fix["trial"]>> {
  const edits = await context.step("edits", () => stagedEdits(job.workspace, staged), RERUN);
  const digest = digestOf(edits);
  if (edits.length === 0) return { valid: false, reason: NOTHING_TO_RUN, digest };
  job.logger.info("  Running the command on these edits");
  const currentFix = { description: "", code: "", edits };
  try {
    return { ...(await runTrial({ ...job, validator: undefined }, { ...state, currentFix }, context)), digest };
  } catch (error) {
    context.signal.throwIfAborted();
    return { ...failedValidation(error), digest, ...(errorCode(error) === "file_changed" && { isOutdated: true }) };
  }
}
