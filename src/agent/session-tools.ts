/** Tells the model of its session's open calls, and gives it the tools with which a user can end one by saying so. */
import { cannotAct } from "../core/cannot-act.ts";
import { ExtendedToolset } from "../core/extended-toolset.ts";
import { areOtherOwners } from "../journal/whose.ts";
import { type JsonObject, jsonOrText } from "../util/json.ts";
import { extractText } from "../core/message.ts";
import { type Tool, tool } from "../core/tool.ts";
import type { Backend, RunRow } from "../journal/backend.ts";
import { decide } from "../journal/decision.ts";
import { REAL_CLOCK } from "../journal/clock.ts";
import { type Journal, readPast } from "../journal/journal.ts";
import {
  madeBeforeWithdrawal,
  type OpenCall,
  readOpenCalls,
  signatureOf,
  signaturesOf,
  withdrawCall,
} from "../sessions/open-calls.ts";
import { alreadyMade, describeCall } from "../sessions/prompts.ts";
import type { LoopState } from "./loop-state.ts";
import { alreadyOpen, ANSWER_QUESTION, listOpenCalls, MADE_INSIDE, WITHDRAW_CALL, withdrawn } from "./prompts.ts";

interface Place {
  readonly backend: Backend;
  readonly journal: Journal;
  readonly runId: string;
  /** The runs of the session that may have open calls. */
  readonly rows: readonly RunRow[];
}

export function withOpenCalls<Deps>(state: LoopState<Deps>, place: Place): LoopState<Deps> | Promise<LoopState<Deps>> {
  const { standingCalls, past } = place.journal;
  for (const kept of [...(past.header.kept ?? []), ...(past.keptInPassing ?? [])]) {
    for (const input of [kept.arguments, kept.edited ?? kept.arguments])
      standingCalls.set(signatureOf(kept.name, input), alreadyMade(kept));
  }
  return place.rows.length === 0 ? state : withListed(state, place);
}

async function withListed<Deps>(state: LoopState<Deps>, place: Place): Promise<LoopState<Deps>> {
  const { backend, journal, rows } = place;
  const own = rows.filter((row) => !areOtherOwners(row, journal.past.header));
  const open = byShownId(await readOpenCalls(backend, own));
  if (open.size === 0) return state;
  for (const call of open.values()) {
    const inner = call.inner.flatMap(({ made }) => (made ? signatureOf(made.name, jsonOrText(made.arguments)) : []));
    for (const signature of inner) journal.standingCalls.set(signature, MADE_INSIDE);
    for (const signature of signaturesOf(call)) journal.standingCalls.set(signature, alreadyOpen(call.waits));
  }
  const lines = [...open].map(
    ([id, { made, state: how }]) => `- ${id}: ${describeCall(made.name, jsonOrText(made.arguments))} ${how}.`,
  );
  const tools = new ExtendedToolset(state.agent.tools, [
    ...withdrawTool<Deps>(open, place),
    ...answerTool(open, place, state),
  ]);
  return { ...state, agent: { ...state.agent, tools }, openCalls: { count: open.size, note: listOpenCalls(lines) } };
}

/** A call is known by the id that the model gave it, unless an earlier one has the same. */
function byShownId(calls: readonly OpenCall[]): Map<string, OpenCall> {
  const shown = new Map<string, OpenCall>();
  for (const call of calls)
    shown.set(shown.has(call.made.id) ? `${call.made.id}_${shown.size + 1}` : call.made.id, call);
  return shown;
}

function withdrawTool<Deps>(open: ReadonlyMap<string, OpenCall>, { backend, journal, runId }: Place): Tool<Deps>[] {
  const waiting = new Map([...open].filter(([, { waits }]) => waits.length > 0));
  return toolFor(waiting, WITHDRAW_CALL, async (call) => {
    if (!(await withdrawCall(backend, call, { byRun: runId }))) return WITHDRAW_CALL.tooLate;
    for (const signature of signaturesOf(call)) journal.standingCalls.delete(signature);
    return withdrawn((await madeBeforeWithdrawal(backend, call)).map(({ name }) => name));
  });
}

/** The answer is the user's own message, so the model cannot make one up. */
function answerTool<Deps>(
  open: ReadonlyMap<string, OpenCall>,
  { backend, journal }: Place,
  state: LoopState<Deps>,
): Tool<Deps>[] {
  const { mayAnswer } = journal.past.header;
  const questionOf = ({ runId, waits }: OpenCall): OpenCall["waits"][number] | undefined =>
    waits.find(({ kind, id }) => kind === "question" && (mayAnswer?.includes(`${runId}/${id}`) ?? true));
  // A run that has come back answers a late result, and no message.
  const { prompt, prompts: all } = state.conversation;
  const prompts = prompt && journal.past.leftCalls.size === 0 ? all.map(({ message }) => message) : [];
  const texts = [...new Set(prompts.map((each) => extractText(each).trim()))].filter(Boolean);
  const asking = new Map([...open].filter(([, call]) => texts.length > 0 && questionOf(call)));
  const choices: JsonObject = texts.length > 1 ? { message: { type: "string", enum: texts } } : {};
  return toolFor(asking, { ...ANSWER_QUESTION, choices }, async (call, { message }) => {
    const said = typeof message === "string" && texts.includes(message) ? message : texts[0]!;
    const question = questionOf(call)!;
    const options = question.kind === "question" ? question.options : undefined;
    const answer = options ? options.find((option) => option.toLowerCase() === said.toLowerCase()) : said;
    if (answer === undefined) return ANSWER_QUESTION.notAnOption;
    const hold = { backend, runId: call.runId, masking: journal.masking, clock: REAL_CLOCK };
    const stands = await decide(hold, await readPast(backend, call.runId), {
      waitId: question.id,
      decision: answer,
      by: journal.past.header.owner,
    });
    return stands ? ANSWER_QUESTION.done : ANSWER_QUESTION.tooLate;
  });
}

/** A tool that acts on one of these calls, or none if there are none. Doing it again changes nothing. */
function toolFor<Deps>(
  calls: ReadonlyMap<string, OpenCall>,
  { name, description, choices }: { name: string; description: string; choices?: JsonObject },
  act: (call: OpenCall, input: Record<string, unknown>) => Promise<string>,
): Tool<Deps>[] {
  if (calls.size === 0) return [];
  const properties = { id: { type: "string", enum: [...calls.keys()] }, ...choices };
  const input = { type: "object", properties, required: Object.keys(properties) };
  // The schema has checked the id.
  const run = cannotAct((given: Record<string, unknown>) => act(calls.get(String(given.id))!, given));
  return [tool({ name, description, input, onCrash: "rerun", run })];
}
