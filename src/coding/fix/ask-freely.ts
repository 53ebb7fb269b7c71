/** How a capable model is asked: it reads what it likes, stages edits, and learns how the command does on them. */
import {
  Agent,
  type AssistantMessage,
  type Context,
  type Message,
  type ModelSettings,
  tool,
  type ToolCall,
  type ToolMessage,
  Toolset,
} from "../../index.ts";
import { errorCode, errorResult, userMessage } from "../../core/internal.ts";
import { excerpt } from "../../util/index.ts";
import { fileTools, type Staged } from "../../workspace/internal.ts";
import { digestOf, stagedEdits } from "./edits.ts";
import { fixPrompt, NOTHING_TO_RUN, rejectionPrompt, systemPrompt, trialPrompt } from "./prompts.ts";
import { type Fix, type FixState, FRESH_TEMPERATURE, type Job, RERUN } from "./state.ts";
import { failedValidation, runTrial } from "./trial.ts";
import { REPEAT } from "./validate.ts";

const MAX_TURNS = 20;
const MAX_KEPT_CHARS = 300_000;

/** The loop answers a call of it, since a trial decides whether the loop goes on. */
const RUN = tool({
  name: "run",
  description: "Run the failing command with your edits so far.",
  run: () => NOTHING_TO_RUN,
});

/** Bytes are one to a character. A file's first write has its original too, which is `null` for a new file. */
type Write = readonly [path: string, content: string, original?: string | null];

export interface Work {
  /** This attempt's, in order. */
  readonly replies: readonly AssistantMessage[];
  readonly conversation: readonly Message[];
  readonly trial: Fix["trial"];
}

/**
 * The loop is ours and not the agent's, because each call's step must record what it staged:
 * a resumed run does not repeat finished calls, and would otherwise lose their edits.
 */
export async function askFreely(
  job: Job,
  state: FixState,
  { staged, context }: { staged: Staged; context: Context },
): Promise<Work> {
  const hasTools = !job.isSmallModel && state.findings !== undefined;
  const canRun = hasTools && Boolean(state.findings.command) && job.command !== undefined;
  const tools = new Toolset([...(hasTools ? fileTools(staged, false) : []), ...(canRun ? [RUN] : [])]);
  const [{ provider }, settings] = [job, settingsFor(job, state)];
  const agent = new Agent({ provider, name: "fixer", systemPrompt: systemPrompt(state, { canRun }), tools, settings });
  const history = openingOf(job, state);
  const replies: AssistantMessage[] = [];
  let trial: Fix["trial"];
  let hasUntriedEdits = false;
  const isOver = (): boolean => Boolean(trial?.valid || trial?.notUndone || trial?.isOutdated);

  for (let turn = 1; ; turn++) {
    const reply = await agent.generate(undefined, { ...context, history });
    replies.push(reply);
    const calls = reply.finish === "tool_calls" && turn < MAX_TURNS ? (reply.toolCalls ?? []) : [];
    // A call without a result would make the conversation invalid.
    if (calls.length > 0 || (reply.content.length > 0 && !reply.toolCalls?.length)) history.push(reply);
    for (const [index, call] of calls.entries()) {
      const key = `call-${turn}-${index + 1}`;
      if (canRun && call.name === RUN.name && staged.changes.size > 0) {
        if (hasUntriedEdits) trial = await context.step(key, (inner) => tryStaged(job, state, staged, inner), RERUN);
        hasUntriedEdits = false;
        history.push({ ...errorResult(call, trial?.reason ?? ""), isError: !trial?.valid });
        continue;
      }
      const { result, writes } = await context.step(key, (inner) => handle(call, { job, tools, staged }, inner), RERUN);
      for (const write of writes) restage(staged, write);
      hasUntriedEdits ||= writes.length > 0;
      history.push(result);
    }
    if (canRun && hasUntriedEdits) {
      trial = await context.step(`trial-${turn}`, (inner) => tryStaged(job, state, staged, inner), RERUN);
      hasUntriedEdits = false;
      history.push(userMessage(trialPrompt(trial.reason ?? "")));
    }
    if (calls.length === 0 || isOver()) return { replies, conversation: history, trial };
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
  return [userMessage(fixPrompt(state, isSmallModel ? 1500 : Math.min(5000, contextTokens / 2)))];
}

async function handle(
  call: ToolCall,
  { job, tools, staged }: { job: Job; tools: Toolset; staged: Staged },
  context: Context,
): Promise<{ result: ToolMessage; writes: Write[] }> {
  job.logger.info(`  ${excerpt(`${call.name} ${call.arguments}`, 120)}`);
  const before = new Map(staged.changes);
  const result = await tools.handle(call, context);
  const written = [...staged.changes].filter(([path, bytes]) => before.get(path) !== bytes);
  const toWrite = ([path, bytes]: [string, Buffer]): Write => {
    const content = bytes.toString("latin1");
    return before.has(path) ? [path, content] : [path, content, staged.originals.get(path)?.toString("latin1") ?? null];
  };
  return { result, writes: written.map(toWrite) };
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
