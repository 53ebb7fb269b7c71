import { Agent, type ChatProvider, type RunOptions } from "agentlite";
import { type Library, searchSources } from "../sources.ts";

type Stage = "research" | "write" | "edit";

export interface Article {
  /** The text of each stage that finished. */
  readonly work: Partial<Record<Stage, string>>;
  readonly failure?: { readonly stage: Stage; readonly message: string };
}

/** Three agents on one provider. A stage that fails ends the work, and what came before it is kept. */
export async function writeArticle(
  topic: string,
  provider: ChatProvider,
  options: RunOptions<Library> & { deps: Library },
): Promise<Article> {
  const researcher = new Agent({
    provider,
    systemPrompt: "Search the sources for the topic. List the facts that you found, each with its source.",
    tools: [searchSources],
    until: (_notes, { history }) => history.some(({ role }) => role === "tool") || "search the sources first.",
    maxIterations: 8,
  });
  const writer = new Agent<Library>({
    provider,
    systemPrompt: "Write one short paragraph from the notes. Add no facts.",
  });
  const editor = new Agent<Library>({
    provider,
    systemPrompt: "Tighten the draft, and cut what the notes do not support. Reply with only the text.",
  });

  const work: Article["work"] = {};
  const stages: [Stage, () => Promise<string>][] = [
    ["research", () => researcher.run(`Topic: ${topic}`, options)],
    ["write", () => writer.run(`Topic: ${topic}\n\nNotes:\n${work.research}`, options)],
    ["edit", () => editor.run(`Notes:\n${work.research}\n\nDraft:\n${work.write}`, options)],
  ];
  for (const [stage, run] of stages) {
    try {
      work[stage] = await run();
    } catch (error) {
      return { work, failure: { stage, message: error instanceof Error ? error.message : String(error) } };
    }
  }
  return { work };
}
