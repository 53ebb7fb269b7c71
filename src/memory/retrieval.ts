/** Gives documents to one run. */
import { mapStrings, withPassingNote } from "../core/internal.ts";
import { type Context, extractText, type Hooks, type TextFilter, type ThisRun, tool } from "../index.ts";
import { digest } from "../util/index.ts";
import { Citations, knownSources } from "./citations.ts";
import type { FoundPassage } from "./documents.ts";
import { lookUpFor, newPromptsOf, storable, warn } from "./in-run.ts";
import { retrieved, searchDocuments } from "./prompts.ts";

const SHORT_MESSAGE_CHARS = 20;

export interface Retrieval {
  readonly name: string;
  readonly search: (query: string, onWarning: (text: string) => void) => Promise<FoundPassage[]>;
}

export function documentHooks({ name, search }: Retrieval, run: ThisRun): Hooks {
  const prefix = name.replace(/[^A-Za-z0-9_]+/g, "_").slice(0, 40);
  const toolName = `search_${prefix}`;
  const retrieve = async (query: string, context: Context): Promise<string> => {
    const found = await search(storable(context, query), (text) => warn(context, text));
    const marked = found.map((passage) => ({
      ...mapStrings(passage, (text) => storable(context, text)),
      mark: `${prefix}-${markOf(passage)}`,
    }));
    return marked.length > 0 ? retrieved(marked) : "";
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
      const prompts = newPrompts().map(({ text }) => text);
      if (prompts.length === 0) return undefined;
      const found = (await lookUpFor(turn, "retrieve", () => retrieve(queryFor(prompts, run), turn))) ?? "";
      // A message that steers the run comes on top of the one that is still being answered.
      if (!note.includes(found)) note = `${note}\n\n${found}`.trim();
      return undefined;
    },
    streams: true,
    async model(call, ask) {
      if (call.isSummary) return ask(call);
      const citations = new Citations(prefix, knownSources(call.messages, { note, toolName }));
      const messages = note === "" ? call.messages : withPassingNote(call.messages, note);
      const filterText = bothFilters((text) => citations.filter(text), call.filterText);
      return citations.withSources(await ask({ ...call, messages, filterText }));
    },
  };
}

/** A mark follows from its passage, so it means the same in every run. It has no digit that could be redacted. */
function markOf({ id, text }: FoundPassage): string {
  return digest(id + text)
    .slice(0, 5)
    .replace(/\d/g, (digit) => "abcdefghij".charAt(Number(digit)));
}

/** A message of a few words most likely goes on from the one before it. */
function queryFor(prompts: readonly string[], run: ThisRun): string {
  const query = prompts.join("\n");
  const before = run
    .messages()
    .filter(({ role }) => role === "user")
    .at(-1 - prompts.length);
  return query.length < SHORT_MESSAGE_CHARS && before ? `${extractText(before)}\n${query}` : query;
}

function bothFilters(inner: TextFilter, outer: TextFilter | undefined): TextFilter {
  return (text) => {
    const first = inner(text);
    const second = outer?.(first.shown) ?? { shown: first.shown, held: "" };
    return { shown: second.shown, held: second.held + first.held };
  };
}
