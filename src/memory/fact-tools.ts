/** The tools that keep and drop facts. A fact is a quotation, so neither a document nor the model can make one up. */
import { extractText, type Tool, tool, toolError } from "../index.ts";
import { isExperiment, nowIn, storable } from "./in-run.ts";
import { FORGET, NOT_A_QUOTE, NOT_IN_EXPERIMENT, noSuchFact, QUOTE, REMEMBER, tooManyFacts } from "./prompts.ts";
import type { RecallSetup } from "./recall.ts";

const FACT_CHARS = 300;
const SENTENCE_END = /[.!?](?:\s|$)|[\n。！？]/;
/** Every fact is in every request. */
const MOST_FACTS = 100;

export function factTools({ memory, run, whileRunExists }: RecallSetup): Tool[] {
  const remember = tool({
    name: "remember",
    description: REMEMBER,
    input: {
      type: "object",
      properties: {
        quote: { type: "string", description: QUOTE },
        replaces: { type: "string" },
      },
      required: ["quote"],
      additionalProperties: false,
    },
    onCrash: "rerun",
    sequential: true,
    async run(input, context) {
      const quote = String(input.quote).slice(0, FACT_CHARS);
      const replaces = typeof input.replaces === "string" ? input.replaces : undefined;
      const quoted = run.prompts.map(({ id, message }) => ({ id, text: sentencesWith(extractText(message), quote) }));
      const { id: messageId, text } = quoted.findLast((each) => each.text !== undefined) ?? {};
      if (messageId === undefined || text === undefined) return toolError(NOT_A_QUOTE);
      if (isExperiment(context)) return NOT_IN_EXPERIMENT;
      // Its owner has had the message forgotten while this run was paused.
      if (!(await memory.has({ id: messageId, session: context.session }))) return toolError(NOT_A_QUOTE);
      const others = [...(await memory.facts()).values()].filter((fact) => fact.id !== replaces && fact.text !== text);
      if (others.length >= MOST_FACTS) return toolError(tooManyFacts(MOST_FACTS));
      const { runId, session } = context;
      const fact = {
        text: storable(context, text),
        messageId,
        session,
        at: nowIn(context),
        runIds: [runId, messageId],
      };
      return `Kept as fact ${await memory.keep(fact, { replaces, whileRunExists })}.`;
    },
  });
  const forget = tool({
    name: "forget",
    description: FORGET,
    input: {
      type: "object",
      properties: { fact: { type: "string", description: "Its id." } },
      required: ["fact"],
      additionalProperties: false,
    },
    onCrash: "rerun",
    sequential: true,
    async run({ fact }, context) {
      if (isExperiment(context)) return NOT_IN_EXPERIMENT;
      if (!(await memory.forgetFact(String(fact)))) return noSuchFact(String(fact));
      // The wish to forget something most likely repeats it.
      await memory.forgetMessages(run.prompts.map(({ id }) => ({ id, session: context.session })));
      return "Forgotten.";
    },
  });
  return [remember, forget];
}

/**
 * The sentences of the message that have the quotation, whatever case and spacing the model has given it. A part of a
 * sentence could say the opposite of the whole.
 */
function sentencesWith(message: string, quote: string): string | undefined {
  const words = quote
    .trim()
    .replace(/^["“]|[.!"”]+$/g, "")
    .split(/\s+/);
  const pattern = words.map((word) => word.replace(/[.*+?^${}()|[\]\\]/g, "\\$&")).join(String.raw`\s+`);
  const found = pattern === "" ? undefined : new RegExp(pattern, "iu").exec(message);
  if (!found) return undefined;
  const end = found.index + found[0].length;
  const before = message
    .slice(Math.max(0, found.index - FACT_CHARS), found.index)
    .split(SENTENCE_END)
    .at(-1);
  const [after] = message.slice(end, end + FACT_CHARS).split(SENTENCE_END);
  return `${before}${found[0]}${after}`.trim();
}
