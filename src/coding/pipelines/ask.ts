import {
  Agent,
  AgentLiteError,
  type ChatProvider,
  type Context,
  type Extension,
  type Message,
  type Outcome,
  type RunEvent,
} from "../../index.ts";
import { outputInstruction } from "../../agent/internal.ts";
import { compileSchema, errorCode } from "../../core/internal.ts";
import { answerOf } from "../../runs/internal.ts";
import type { Sessions, SessionPart } from "./sessions.ts";
import { type AgentStage, type PipelineLogger, type PipelineProgress, RERUN } from "./stage.ts";
import { builtInTemplate, render } from "./template.ts";

export interface Visit<State> {
  readonly name: string;
  readonly stage: AgentStage<State>;
  readonly state: State & PipelineProgress;
  readonly provider: ChatProvider;
  readonly systemPrompt: string | undefined;
  /** What earlier stages added to the conversations. */
  readonly earlierParts: readonly SessionPart[];
  readonly sessions: Sessions;
  readonly logger: PipelineLogger;
}

/** Runs a stage's agent to a valid output. If it gives none the run fails, and each resume grants it as many turns again. */
export async function ask<State>(
  visit: Visit<State>,
  context: Context,
): Promise<{ output: unknown; parts: SessionPart[]; conversation: readonly Message[] }> {
  const { name, stage, state, provider, systemPrompt, sessions } = visit;
  const { output, maxTurns = 20, salvage, use = [], settings, keepsPrefix } = stage;
  const tools = typeof stage.tools === "function" ? await stage.tools(state, context) : stage.tools;
  // One call at a time, so that each sees the files as the one before left them.
  const toolLimits = { maxConcurrent: 1 };
  const options = { name, provider, systemPrompt, tools, toolLimits, output, settings, maxIterations: maxTurns };
  const form = keepsPrefix
    ? `\n\n${outputInstruction(compileSchema(output, `The output of stage "${name}"`).json)}`
    : "";
  let { from, names } = sessionOf(visit);
  const parts: SessionPart[] = [];
  for (let round = 1; ; round++) {
    // A step, so that a run outlives a change to its template.
    const write = (): string => render(name, round === 1 ? stage.template : builtInTemplate("go_on"), state) + form;
    const prompt = await context.step(`prompt-${round}`, write, RERUN);
    let isLive = false;
    const onEvent = ({ type }: RunEvent): void => void (isLive ||= type === "turn_start");
    const history = sessions.historyAt(from, [...visit.earlierParts, ...parts], context);
    const extensions = stage.wrapsUp && maxTurns > 1 ? [...use, wrapUp(maxTurns)] : use;
    const agent = new Agent({ ...options, use: extensions, isOutputInPrompt: keepsPrefix });
    const attached = round === 1 ? (stage.attachments?.(state) ?? []) : [];
    const run = agent.start(attached.length > 0 ? [prompt, ...attached] : prompt, { ...context, history, onEvent });
    const outcome = await run.outcome;
    const why = whyUnfinished(outcome, maxTurns);
    const answer = why ? undefined : answerOf(outcome);
    const id = `${name}:${state.visits[name]! + 1}:${round}`;
    parts.push(sessions.add({ id, from, sessions: names }, run));
    if (!why) return { output: answer, parts, conversation: run.history };

    const saved = salvage && (await context.step(`salvage-${round}`, (inner) => salvage(state, inner), RERUN));
    if (saved !== undefined) return { output: saved, parts, conversation: run.history };
    if (isLive) throw new AgentLiteError("stage_unfinished", `Stage "${name}" ${why}. Resume the run to let it go on.`);
    from = id;
  }
}

/** For one run of an agent. */
function wrapUp(maxTurns: number): Extension {
  let turn = 0;
  return { name: "wrap-up", beforeTurn: () => (++turn === maxTurns ? builtInTemplate("wrap_up").trim() : undefined) };
}

function sessionOf<State>({ name, stage, state, earlierParts, logger }: Visit<State>): {
  from?: string;
  names: string[];
} {
  const session = typeof stage.session === "function" ? stage.session(state) : (stage.session ?? "new");
  if (session === "new") return { names: [name] };
  const source = "fork" in session ? session.fork : session.continue;
  const from = earlierParts.findLast((part) => part.sessions.includes(source))?.id;
  if (!from && source !== name) logger.warn(`Stage "${name}" found no session "${source}", so it starts a new one.`);
  return { from, names: "fork" in session || source === name ? [name] : [name, source] };
}

function whyUnfinished(outcome: Outcome<unknown>, maxTurns: number): string | undefined {
  if (outcome.status === "failed" && errorCode(outcome.error) === "invalid_output") return "never gave valid output";
  if (outcome.status !== "stopped") return undefined;
  if (outcome.reason === "max_iterations") return `reached its limit of ${maxTurns} turns`;
  return outcome.reason === "length" ? "was cut off by the model's token limit" : undefined;
}
