import { type Context, type Extension, extractText, tool } from "agentlite";
import { z } from "zod";
import type { Library } from "../sources.ts";

/** Gives a vector of length 1 for each text. */
export type Embed = (texts: string[]) => Promise<number[][]>;

/** What is known of one user. The caller picks whose it is, never the model. */
export interface Memory {
  read(): string[];
  /** Adding a fact twice keeps it once. */
  add(fact: string): void;
}

const PASSAGES_PER_TURN = 3;

const remember = tool({
  name: "remember",
  description: "Save a fact that the user tells you about themselves, for later conversations.",
  input: z.object({ fact: z.string().max(300) }),
  onCrash: "rerun",
  run({ fact }, { deps }: Context<Memory>) {
    deps.add(fact);
    return "Saved.";
  },
});

/** Shows the model the passages nearest to the user's last message, and what it has saved about the user. */
export async function retrieval({ passages }: Library, embed: Embed): Promise<Extension<Memory>> {
  const vectors = await embed(passages.map(({ text }) => text));

  async function nearest(question: string): Promise<string[]> {
    const [query] = await embed([question]);
    const scored = passages.map((passage, i) => ({ ...passage, score: dot(query!, vectors[i]!) }));
    const best = scored.sort((a, b) => b.score - a.score).slice(0, PASSAGES_PER_TURN);
    return best.map(({ source, text }) => `[${source}] ${text}`);
  }

  return {
    name: "retrieval",
    tools: [remember],
    streams: true,
    async model(call, next, { step, deps }) {
      if (call.isSummary) return next(call);
      const question = extractText(call.messages.findLast(({ role }) => role === "user") ?? {});
      // As steps, these give a resumed turn what it had found, even if the folder or the memory has changed.
      const found = await step("passages", () => nearest(question), { onCrash: "rerun" });
      const facts = await step("facts", () => deps.read(), { onCrash: "rerun" });
      const parts = [call.systemPrompt, "<passages>", ...found, "</passages>", "<user>", ...facts, "</user>"];
      return next({ ...call, systemPrompt: parts.join("\n") });
    },
  };
}

function dot(a: readonly number[], b: readonly number[]): number {
  return a.reduce((sum, value, i) => sum + value * b[i]!, 0);
}
