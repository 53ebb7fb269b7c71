/** A model as a scorer, and a measure of how far it can be trusted. */
import {
  Agent,
  AgentLiteError,
  Budget,
  type ChatProvider,
  ConfigError,
  type Json,
  type ModelSettings,
  type RunOptions,
} from "../index.ts";
import { checkKeys } from "../core/internal.ts";
import { NO_USAGE } from "../runs/internal.ts";
import { type Agreement, agreementOf } from "./agreement.ts";
import { judgeInstructions } from "./prompts.ts";
import { type Answered, applyScorer, type Scorer } from "./scorer.ts";
import { hashOf } from "./series.ts";

export interface JudgeOptions {
  readonly provider: ChatProvider;
  /** What an answer must do to pass, in plain words. */
  readonly rubric: string;
  readonly settings?: ModelSettings;
  /** Shows the judge the tool calls and their results too. @default false */
  readonly seesTools?: boolean;
}

/** The reason comes first, so that the verdict follows from it. */
const VERDICT = {
  type: "object",
  properties: { reason: { type: "string" }, pass: { type: "boolean" } },
  required: ["reason", "pass"],
  additionalProperties: false,
};

/**
 * Has a model say whether an answer passes a rubric. Its verdicts are stored, so the same judge is asked once for each trial.
 *
 * @example
 * const polite = judge({ provider, rubric: "The answer is polite, and promises no refund." });
 */
export function judge(options: JudgeOptions): Scorer {
  checkKeys("judge", options, ["provider", "rubric", "settings", "seesTools"]);
  const { provider, rubric, settings, seesTools } = options;
  if (typeof rubric !== "string" || !rubric.trim()) {
    throw new ConfigError("invalid_option", "judge needs a rubric: what an answer must do to pass.");
  }
  const systemPrompt = judgeInstructions(rubric);
  const agent = new Agent({ name: "judge", provider, systemPrompt, settings, output: VERDICT });
  return async ({ conversation, answer, expected, toolCalls, runId: trialId, options: runOptions }) => {
    // As JSON in the user's message, no text can end its own field or pass for an instruction of ours.
    const prompt = JSON.stringify({
      conversation: conversation.slice(0, -1),
      toolCalls: seesTools ? toolCalls : undefined,
      reference: expected,
      answer,
    });
    const runId = `judge_${hashOf([trialId, provider.name, provider.model, settings, systemPrompt, prompt])}`;
    const metadata = { agentlite: { judges: trialId } };
    // An eval that was interrupted goes on with the verdicts that this cancelled.
    const intent = (await runOptions.store?.getRun(runId)) ? "resume" : "start";
    // `output` has checked it.
    const { pass, reason } = (await agent.run(prompt, { ...runOptions, runId, intent, metadata, history: [] })) as {
      pass: boolean;
      reason: string;
    };
    return { score: pass, reason };
  };
}

/** An answer whose right verdict is known. */
export interface LabelledAnswer {
  readonly id: string;
  readonly input: Json;
  readonly answer: Json;
  readonly expected?: Json;
  /** Whether it should pass. */
  readonly label: boolean;
}

/**
 * Measures how often a scorer, such as a judge, agrees with labels that you trust. A score of 1 counts as a pass.
 *
 * @example
 * const { kappa, falsePasses } = await measureAgreement(polite, labelled);
 */
export async function measureAgreement(
  scorer: Scorer,
  answers: readonly LabelledAnswer[],
  options: Pick<RunOptions, "store" | "budget" | "signal"> = {},
): Promise<Agreement> {
  checkKeys("measureAgreement", options, ["store", "budget", "signal"]);
  if (!Array.isArray(answers) || answers.length === 0 || !answers.every((each) => typeof each?.label === "boolean")) {
    throw new ConfigError(
      "invalid_case",
      "measureAgreement needs a list of { id, input, answer, label }, each label true or false.",
    );
  }
  const shared = {
    ...options,
    budget: options.budget instanceof Budget ? options.budget : new Budget(options.budget ?? {}),
  };
  const pairs = [];
  for (const { id, input, answer, expected, label } of answers) {
    const conversation = [
      { role: "user", content: input },
      { role: "assistant", content: answer },
    ] as const;
    const facts = { toolCalls: [], usage: NO_USAGE, durationMs: 0, runId: id, options: shared };
    const trial: Answered = { case: { id, input, expected }, input, expected, answer, conversation, ...facts };
    const score = await applyScorer("judge", scorer, trial);
    if (typeof score === "string")
      throw new AgentLiteError("no_answer", `${score} Measure again with the same store to go on.`);
    pairs.push({ id, label, verdict: score.value === 1 });
  }
  return agreementOf(pairs);
}
