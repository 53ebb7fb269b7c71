/** A trial is one stored run: a graph of one node, in which the agent's runs and the simulated user's are nested. */
import { Agent, ConfigError, type Context, type Json, type Message, parseMessage, type Prompt } from "../index.ts";
import { errorCode, errorMessage } from "../core/internal.ts";
import { record, whyNotJson } from "../util/index.ts";
import { END, Graph } from "../graph/index.ts";
import { answerOf } from "../runs/internal.ts";
import { type Case, isConversation } from "./case.ts";
import type { EvalOptions } from "./options.ts";
import { isOutage } from "./outage.ts";
import { simulatedUser, USER_IS_DONE } from "./prompts.ts";
import type { Answered } from "./scorer.ts";

/** The keys of the simulated user's steps begin so. */
export const USER_STEPS = "trial:1/user-";

type Conversation = Answered["conversation"][number][];

export interface TrialState {
  readonly input: Json;
  readonly conversation?: Conversation;
  /** Why there is no answer. */
  readonly problem?: string;
}

export function trialProgram(options: EvalOptions, testCase: Case<unknown, unknown>): Graph<TrialState> {
  const trial = async ({ input }: TrialState, context: Context): Promise<Partial<TrialState>> => {
    const conversation: Conversation = [];
    try {
      await converse({ options, testCase, context, conversation }, input);
      return { conversation };
    } catch (error) {
      // These fail the run, so that the next run of the eval tries the same step again.
      if (isOutage(error) || (error instanceof ConfigError && errorCode(error) !== "mock_exhausted")) throw error;
      return { conversation, problem: errorMessage(error) };
    }
  };
  return new Graph<TrialState>({ name: "trial", entry: "trial", nodes: { trial }, edges: { trial: END } });
}

interface Playing {
  readonly options: EvalOptions;
  readonly testCase: Case<unknown, unknown>;
  readonly context: Context;
  readonly conversation: Conversation;
}

async function converse(playing: Playing, first: Json): Promise<void> {
  const { testCase, conversation } = playing;
  const { turns = [] } = testCase;
  let history = (testCase.history ?? []).map((message) => parseMessage(message));
  if (isAgent(playing.options.agent) && isConversation(first)) {
    const messages = first.map((each) => parseMessage(each));
    history.push(...messages.slice(0, -1));
    // The last is the prompt, also where it is the system's. Its content came from JSON.
    first = record(first.at(-1)).content as Json;
  }
  for (let message: Json | undefined = first, sent = 0; message !== undefined; sent++) {
    conversation.push({ role: "user", content: message });
    const reply = await ask(playing, message, history);
    conversation.push({ role: "assistant", content: asJson(reply.answer) });
    history = reply.history ?? [...history, ...conversation.slice(-2).map(toMessage)];
    message = turns[sent] ?? (await nextOfUser(playing, sent + 1 - turns.length));
  }
}

/** An agent's own history has its calls and their results. For anything else, the history is what was said. */
async function ask(
  { options, context }: Playing,
  message: Json,
  history: Message[],
): Promise<{ answer: unknown; history?: Message[] }> {
  const { agent, run } = options;
  const given = history.length > 0 ? { ...context, history } : context;
  if (run) return { answer: await run(message, given) };
  // A program checks its own input.
  if (!isAgent(agent)) return { answer: await agent?.run(message as never, given as never) };
  const started = agent.start(message as Prompt, given);
  return { answer: answerOf(await started.outcome), history: started.history };
}

export function isAgent(program: EvalOptions["agent"]): program is Agent {
  return program !== undefined && "generate" in program;
}

async function nextOfUser(
  { options: { user }, testCase, context, conversation }: Playing,
  number: number,
): Promise<string | undefined> {
  if (!user || testCase.user === undefined || number > (user.maxTurns ?? 10)) return undefined;
  const player = new Agent({ name: "user", provider: user.provider, systemPrompt: simulatedUser(testCase.user) });
  // The model plays the user, so the roles change places. Some servers want the first message to be the user's.
  const swapped = conversation.map(({ role, content }) =>
    toMessage({ role: role === "user" ? "assistant" : "user", content }),
  );
  const history = [toMessage({ role: "user", content: "Hello. How can I help?" }), ...swapped.slice(0, -1)];
  const prompt = asText(conversation.at(-1)?.content ?? "").trim() || "(no reply)";
  const said = await context.step(`user-${number}`, (inner) => player.run(prompt, { ...inner, history }), {
    onCrash: "rerun",
  });
  return said.includes(USER_IS_DONE) ? undefined : said;
}

function toMessage({ role, content }: Conversation[number]): Message {
  return parseMessage({ role, content: asText(content) });
}

export function asText(value: unknown): string {
  return typeof value === "string" ? value : (JSON.stringify(value) ?? "");
}

function asJson(answer: unknown = null): Json {
  const why = whyNotJson(answer);
  if (why) throw new ConfigError("not_json", `A trial's answer is stored, so it must be JSON, but answer${why}.`);
  // `whyNotJson` has passed it.
  return answer as Json;
}
