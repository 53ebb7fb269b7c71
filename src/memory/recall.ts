/**
 * Memory in one run. Its steps and its tool's results hold only the numbers of what they found. The text is read for
 * each request, so that erasing a chat leaves no copy in the runs that have recalled it.
 */
import { unstored, withPassingNote } from "../core/internal.ts";
import {
  type Context,
  extractText,
  type Hooks,
  type Message,
  type ThisRun,
  type Tool,
  tool,
  type ToolCall,
} from "../index.ts";
import { isRecord, list, tryParseJson } from "../util/index.ts";
import { factTools } from "./fact-tools.ts";
import { isExperiment, lookUpFor, newPromptsOf, nowIn, storable, warn } from "./in-run.ts";
import { type OwnersMemory, type RememberedMessage, replyIdOf } from "./owners-memory.ts";
import { recalled, recalledAsStored, SEARCH_MEMORY } from "./prompts.ts";

export const MESSAGE_CHARS = 100_000;
const SEARCH_TOOL = "search_memory";
const DIGITS = "bcdfghjklm";

/** The numbers of passages, in letters, as a pattern for redaction could take a number for a private one. */
interface Recalled {
  readonly facts: readonly string[];
  readonly messages: readonly string[];
}

export interface RecallSetup {
  readonly memory: OwnersMemory;
  readonly run: ThisRun;
  readonly limit: number;
  /** The run's id, if the run is in the memory's own store and can be erased there. */
  readonly whileRunExists: string | undefined;
}

export async function withMemory<T>(
  next: (hooks: Hooks) => Promise<T>,
  context: Context,
  setup: RecallSetup,
): Promise<T> {
  const { memory, run, limit, whileRunExists } = setup;
  const { runId, session } = context;
  const learns = !run.isNested && !isExperiment(context);
  const note = (message: Pick<RememberedMessage, "id" | "role" | "text">, runIds: string[]): Promise<void> => {
    const text = storable(context, message.text).slice(0, MESSAGE_CHARS);
    // The next search embeds it, so an embedder that is down loses nothing.
    return memory.add([{ ...message, text, session, at: nowIn(context), runIds }], { embeds: false, whileRunExists });
  };

  const newPrompts = newPromptsOf(run);
  let found: Recalled = { facts: [], messages: [] };
  const recall = async (turn: Context, prompts: ReturnType<typeof newPrompts>): Promise<Recalled> => {
    for (const { id, text } of learns ? prompts : []) await note({ id, role: "user", text }, [runId, id]);
    const query = prompts.map(({ text }) => text).join("\n");
    const count = run
      .messages()
      .filter((each) => each.role === "user" || (each.role === "assistant" && !each.toolCalls)).length;
    const shown = { chat: session ?? runId, count };
    const messages = await memory.find({ query, limit, shown, onWarning: (text) => warn(turn, text) });
    return { facts: [...(await memory.facts()).keys()].map(inLetters), messages: messages.map(inLetters) };
  };

  const answer = await next({
    tools: [searchTool(setup), ...(run.isNested ? [] : factTools(setup))],
    async beforeTurn(turn) {
      const prompts = newPrompts();
      if (prompts.length === 0) return undefined;
      const { facts, messages } = (await lookUpFor(turn, "recall", () => recall(turn, prompts))) ?? found;
      // A message that steers the run comes on top of the one that is still being answered.
      found = { facts, messages: [...new Set([...found.messages, ...messages])] };
      return undefined;
    },
    streams: true,
    async model(call, ask) {
      if (call.isSummary) return ask(call);
      const messages = await withFoundText(call.messages, memory);
      return ask({ ...call, messages: await withNote(messages, memory, { ...found, today: nowIn(context) }) });
    },
  });

  const noteAnswer = async (): Promise<void> => {
    const last = run.prompts.at(-1);
    // If the message has been forgotten meanwhile, the reply to it must not bring it back.
    if (!learns || !last || !(await memory.has({ id: last.id, session }))) return;
    await note(
      {
        id: replyIdOf(last.id),
        role: "assistant",
        text: extractText(run.messages().findLast(({ role }) => role === "assistant") ?? {}),
      },
      [runId, last.id],
    );
  };
  await context.step("note-answer", noteAnswer, { readOnly: true });
  return answer;
}

function searchTool({ memory, limit }: RecallSetup): Tool {
  return tool({
    name: SEARCH_TOOL,
    description: SEARCH_MEMORY,
    input: {
      type: "object",
      properties: { query: { type: "string" } },
      required: ["query"],
      additionalProperties: false,
    },
    readOnly: true,
    async run({ query }, context) {
      const found = await memory.find({
        query: storable(context, String(query)),
        limit,
        onWarning: (text) => warn(context, text),
      });
      return { recalled: found.map(inLetters) };
    },
  });
}

function inLetters(number: number): string {
  return String(number).replace(/\d/g, (digit) => DIGITS.charAt(Number(digit)));
}

function numbersOf(given: readonly unknown[]): number[] {
  const numbers = given.map((each) => Number(String(each).replace(/./g, (letter) => String(DIGITS.indexOf(letter)))));
  return numbers.filter(Number.isSafeInteger);
}

/** What the journal gets follows from the step alone, so that a recording of the run also replays on an empty store. */
async function withNote(
  messages: readonly Message[],
  memory: OwnersMemory,
  found: Recalled & { today: number },
): Promise<readonly Message[]> {
  if (found.facts.length + found.messages.length === 0) return messages;
  const facts = [...(await memory.facts(numbersOf(found.facts))).values()];
  const text = recalled({ facts, messages: await memory.messages(numbersOf(found.messages)) }, found.today);
  return withPassingNote(messages, text, recalledAsStored(found));
}

/** Puts the messages in the place of their numbers, in each result of the search tool. */
async function withFoundText(messages: readonly Message[], memory: OwnersMemory): Promise<Message[]> {
  const shown: Message[] = [];
  let calls: readonly ToolCall[] = [];
  for (const message of messages) {
    if (message.role === "assistant") calls = message.toolCalls ?? [];
    const isSearch =
      message.role === "tool" && calls.some(({ id, name }) => id === message.toolCallId && name === SEARCH_TOOL);
    const result = isSearch ? tryParseJson(extractText(message)) : undefined;
    if (!isRecord(result)) {
      shown.push(message);
      continue;
    }
    const text = recalled({ messages: await memory.messages(numbersOf(list(result.recalled))) });
    shown.push(unstored({ ...message, content: [{ type: "text", text }] }, message));
  }
  return shown;
}
