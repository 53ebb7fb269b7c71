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
import { isExperiment, newPromptsOf, nowIn, storable, warn } from "./in-run.ts";
import { type OwnersMemory, type RememberedMessage, replyIdOf } from "./owners-memory.ts";
import { recalled, recalledAsStored, SEARCH_MEMORY } from "./prompts.ts";

export const MESSAGE_CHARS = 100_000;
const SEARCH_TOOL = "search_memory";

interface Recalled {
  readonly facts: readonly number[];
  readonly messages: readonly number[];
  readonly at: number;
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
  let found: Recalled | undefined;
  const recall = async (turn: Context, prompts: ReturnType<typeof newPrompts>): Promise<Recalled> => {
    for (const { id, text } of learns ? prompts : []) await note({ id, role: "user", text }, [runId, id]);
    const query = prompts.map(({ text }) => text).join("\n");
    const messages = await memory.find({
      query,
      limit,
      exceptChat: session ?? runId,
      onWarning: (text) => warn(turn, text),
    });
    return { facts: [...(await memory.facts()).keys()], messages, at: nowIn(context) };
  };

  const answer = await next({
    tools: [searchTool(setup), ...(run.isNested ? [] : factTools(setup))],
    async beforeTurn(turn) {
      const prompts = newPrompts();
      if (prompts.length > 0) found = await turn.step("recall", () => recall(turn, prompts), { readOnly: true });
      return undefined;
    },
    streams: true,
    async model(call, ask) {
      if (call.isSummary) return ask(call);
      return ask({ ...call, messages: await withNote(await withFoundText(call.messages, memory), memory, found) });
    },
  });

  const noteAnswer = async (): Promise<void> => {
    const last = run.prompts.at(-1);
    // If the message has been forgotten meanwhile, the reply to it must not bring it back.
    if (!learns || !last || !(await memory.has({ id: last.id, session }))) return;
    await note({ id: replyIdOf(runId), role: "assistant", text: run.answer() }, [runId, last.id]);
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
    run: async ({ query }, context) => ({
      recalled: await memory.find({ query: String(query), limit, onWarning: (text) => warn(context, text) }),
    }),
  });
}

async function withNote(
  messages: readonly Message[],
  memory: OwnersMemory,
  found?: Recalled,
): Promise<readonly Message[]> {
  if (!found) return messages;
  const read = {
    facts: [...(await memory.facts(found.facts)).values()],
    messages: await memory.messages(found.messages),
  };
  if (read.facts.length + read.messages.length === 0) return messages;
  return withPassingNote(messages, recalled(read, found.at), recalledAsStored(read));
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
    const numbers = list(result.recalled).filter((each): each is number => Number.isSafeInteger(each));
    const text = recalled({ messages: await memory.messages(numbers) });
    shown.push(unstored({ ...message, content: [{ type: "text", text }] }, message));
  }
  return shown;
}
