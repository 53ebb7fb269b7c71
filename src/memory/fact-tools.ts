/** The tools that keep and drop facts. A fact is a quotation, so neither a document nor the model can make one up. */
import { extractText, type Tool, tool, toolError } from "../index.ts";
import { isExperiment, nowIn, storable } from "./in-run.ts";
import { FORGET, NOT_A_QUOTE, NOT_IN_EXPERIMENT, noSuchFact, QUOTE, REMEMBER, tooManyFacts } from "./prompts.ts";
import type { RecallSetup } from "./recall.ts";

const FACT_CHARS = 300;
/** Every fact is in every request. */
const MOST_FACTS = 100;

export function factTools({ memory, run, whileRunExists }: RecallSetup): Tool[] {
  const remember = tool({
    name: "remember",
    description: REMEMBER,
    input: {
      type: "object",
      properties: {
        quote: { type: "string", maxLength: FACT_CHARS, description: QUOTE },
        replaces: { type: "string" },
      },
      required: ["quote"],
      additionalProperties: false,
    },
    onCrash: "rerun",
    sequential: true,
    async run(input, context) {
      const quote = String(input.quote);
      const replaces = typeof input.replaces === "string" ? input.replaces : undefined;
      const quoted = run.prompts.map(({ id, message }) => ({ id, text: wordsIn(extractText(message), quote) }));
      const { id: messageId, text } = quoted.findLast((each) => each.text !== undefined) ?? {};
      if (messageId === undefined || text === undefined) return toolError(NOT_A_QUOTE);
      if (isExperiment(context)) return NOT_IN_EXPERIMENT;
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

/** The quotation as the message has it, whatever case, spacing and punctuation the model has given it. */
function wordsIn(message: string, quote: string): string | undefined {
  const words = quote.match(/[\p{L}\p{N}\p{M}]+/gu);
  const between = String.raw`[^\p{L}\p{N}\p{M}]{1,5}`;
  return words ? new RegExp(words.join(between), "iu").exec(message)?.[0] : undefined;
}
