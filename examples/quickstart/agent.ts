import { Agent, type ChatProvider, type Context, tool } from "agentlite";
import { z } from "zod";
import { search } from "../search.ts";

export interface Deps {
  readonly index: readonly { readonly url: string; readonly text: string }[];
}

export const add = tool({
  name: "add",
  description: "Add two numbers.",
  input: z.object({ a: z.number(), b: z.number() }),
  onCrash: "rerun",
  run: ({ a, b }) => a + b,
});

const searchHandbook = tool({
  name: "search",
  description: "Search the company handbook.",
  input: z.object({ query: z.string() }),
  onCrash: "rerun",
  run: ({ query }, { deps }: Context<Deps>) => search(deps.index, query, 1),
});

const Answer = z.object({ answer: z.string(), url: z.string() });

/** `true`, or the reason that goes back to the model. */
export function isSourced({ answer, url }: Partial<z.infer<typeof Answer>>, { deps }: { deps: Deps }): true | string {
  if (answer === undefined || url === undefined) return "both `answer` and `url` are needed.";
  if (!answer.trim()) return "the answer is empty.";
  return deps.index.some((page) => page.url === url) || "`url` must be a page that the search tool returned.";
}

export function handbookAgent(provider: ChatProvider): Agent<Deps, typeof Answer> {
  return new Agent({
    provider,
    name: "handbook",
    systemPrompt: "Search the company handbook before you answer, and give the URL of the page that you used.",
    tools: [add, searchHandbook],
    output: Answer,
    until: isSourced,
    maxIterations: 8,
  });
}
