/** Gives documents to one run, and turns the marks in its replies into sources. */
import { withPassingNote } from "../core/internal.ts";
import {
  type AssistantMessage,
  type Context,
  extractText,
  type Hooks,
  type Message,
  type SourcePart,
  type ThisRun,
  tool,
} from "../index.ts";
import { digest, record, text as textOf, tryParseJson } from "../util/index.ts";
import type { FoundPassage } from "./documents.ts";
import { newPromptsOf, storable, warn } from "./in-run.ts";
import { retrieved, searchDocuments } from "./prompts.ts";

export interface Retrieval {
  readonly name: string;
  readonly search: (query: string, onWarning: (text: string) => void) => Promise<FoundPassage[]>;
}

export function documentHooks({ name, search }: Retrieval, run: ThisRun): Hooks {
  const prefix = name.replace(/[^A-Za-z0-9_]+/g, "_").slice(0, 40);
  const toolName = `search_${prefix}`;
  const retrieve = async (query: string, context: Context): Promise<string> => {
    const found = await search(query, (text) => warn(context, text));
    // A mark follows from its passage, so it means the same in every run of a chat.
    const marked = found.map((passage) => ({
      ...passage,
      mark: `${prefix}-${digest(passage.id + passage.text).slice(0, 5)}`,
    }));
    return marked.length > 0 ? storable(context, retrieved(marked)) : "";
  };
  const newPrompts = newPromptsOf(run);
  let note = "";
  const searchTool = tool({
    name: toolName,
    description: searchDocuments(name),
    input: {
      type: "object",
      properties: { query: { type: "string" } },
      required: ["query"],
      additionalProperties: false,
    },
    readOnly: true,
    run: async ({ query }, context) => (await retrieve(String(query), context)) || retrieved([]),
  });
  return {
    tools: [searchTool],
    async beforeTurn(turn) {
      const query = newPrompts()
        .map(({ text }) => text)
        .join("\n");
      if (query !== "") note = await turn.step("retrieve", () => retrieve(query, turn), { readOnly: true });
      return undefined;
    },
    streams: true,
    async model(call, ask) {
      if (call.isSummary) return ask(call);
      const reply = await ask(note === "" ? call : { ...call, messages: withPassingNote(call.messages, note) });
      return withSources(reply, { prefix, known: () => knownSources(call.messages, { note, toolName }) });
    },
  };
}

/** What this request has retrieved, and what earlier replies of the chat have cited. */
function knownSources(
  messages: readonly Message[],
  { note, toolName }: { note: string; toolName: string },
): Map<string, SourcePart> {
  const calls = messages.flatMap((message) => (message.role === "assistant" ? (message.toolCalls ?? []) : []));
  const searches = new Set(calls.filter(({ name }) => name === toolName).map(({ id }) => id));
  const results = messages.filter((message) => message.role === "tool" && searches.has(message.toolCallId));
  const cited = messages.flatMap(({ role, content }) =>
    role === "assistant" ? content.filter((part) => part.type === "source") : [],
  );
  const found = [...results.map(extractText), note].flatMap((text) => text.split("\n")).map(sourceOfLine);
  return new Map([...cited, ...found].map((source) => [source.id, source]));
}

function sourceOfLine(line: string): SourcePart {
  const { source, title, url } = record(tryParseJson(line));
  return {
    type: "source",
    id: textOf(source).slice(1, -1),
    ...(typeof title === "string" && { title }),
    ...(typeof url === "string" && { url }),
  };
}

/** A mark of something that was not retrieved is taken out of the text. */
function withSources(
  reply: AssistantMessage,
  { prefix, known }: { prefix: string; known: () => Map<string, SourcePart> },
): AssistantMessage {
  if (!extractText(reply).includes(`${prefix}-`)) return reply;
  const sources = known();
  const cited = new Set<SourcePart>();
  const mark = String.raw`${prefix}-\w{1,12}`;
  // Models also put several marks into one pair of brackets. A link of Markdown is no citation.
  const citation = new RegExp(String.raw`( ?)\[(${mark}(?:[,;] ?${mark})*)\](?!\()`, "g");
  const check = (whole: string, space: string, marks: string): string => {
    const ids = marks.split(/[,;] ?/);
    const kept = ids.flatMap((id) => sources.get(id) ?? []);
    for (const source of kept) cited.add(source);
    if (kept.length === ids.length) return whole;
    return kept.length === 0 ? "" : `${space}[${kept.map(({ id }) => id).join(", ")}]`;
  };
  const content = reply.content.map((part) =>
    part.type === "text" ? { ...part, text: part.text.replace(citation, check) } : part,
  );
  return { ...reply, content: [...content, ...cited] };
}
