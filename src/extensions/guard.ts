import {
  ConfigError,
  type Context,
  type Extension,
  extractText,
  type Message,
  textInUrl,
  type ToolCall,
  type Verdict,
} from "../index.ts";
import { guardPrompt, refusedCall } from "./prompts.ts";

/** An agent whose system prompt says what to allow. It answers `OK` or a reason, or has the output `{ allowed, reason }`. */
export interface GuardAgent<Deps> {
  run(prompt: string, context: Context<Deps>): Promise<unknown>;
}

export type Check<Value, Deps> =
  ((value: Value, context: Context<Deps>) => Verdict | Promise<Verdict>) | GuardAgent<Deps>;

export interface GuardOptions<Deps> {
  /** Checks the text of each message of the user's, also in a given history. A refusal stops the run with `input_refused`. */
  readonly input?: Check<string, Deps>;
  /** Checks each call before any person is asked about it. A refusal goes back to the model. */
  readonly tool?: Check<ToolCall, Deps>;
  /** Checks all that the model writes before any of it is shown. An answer that is not text is given as JSON. */
  readonly output?: Check<string, Deps>;
}

/**
 * Checks what goes into an agent, what it does and what it answers. A check gives `true`, or the reason for a refusal.
 *
 * @example
 * guard({ input: (text) => text.length < 4000 || "The message is too long." });
 */
export function guard<Deps = unknown>(options: GuardOptions<Deps>): Extension<Deps> {
  for (const [name, check] of Object.entries(options)) {
    const isCheck = check === undefined || typeof check === "function" || typeof check?.run === "function";
    if (!["input", "tool", "output"].includes(name) || !isCheck) {
      throw new ConfigError(
        "invalid_option",
        `guard takes input, tool and output, each a function or an agent. Correct "${name}".`,
      );
    }
  }
  const { input, tool, output } = options;
  return {
    name: "guard",
    readOnly: true,
    input: input && (async (message, context) => runCheck(input, wholeText(message), context)),
    answer: output && ((answer, context) => runCheck(output, asText(answer), context)),
    tool:
      tool &&
      (async (call, next, context) => {
        // As a step, it is not asked again when the call goes on after an approval.
        const verdict = await context.step("check", (inner) => runCheck(tool, call, inner), { readOnly: true });
        if (verdict === true) return next(call);
        return {
          role: "tool",
          toolCallId: call.id,
          isError: true,
          content: [{ type: "text", text: refusedCall(verdict) }],
        };
      }),
  };
}

/** Anything but a clear yes is a refusal. */
async function runCheck<Value, Deps>(
  check: Check<Value, Deps>,
  value: Value,
  context: Context<Deps>,
): Promise<true | string> {
  const verdict =
    typeof check === "function" ? await check(value, context) : verdictOf(await check.run(guardPrompt(value), context));
  if (verdict === true) return true;
  return typeof verdict === "string" && verdict ? verdict : "It is not allowed.";
}

/** With the text files that are attached to it. */
function wholeText(message: Message): string {
  const texts = message.content.flatMap((part) => ("url" in part && part.url ? (textInUrl(part.url) ?? []) : []));
  return [extractText(message), ...texts].join("\n");
}

function verdictOf(answer: unknown): unknown {
  if (typeof answer === "string") return /^\W*(ok|true)\W*$/i.test(answer) || answer.trim();
  if (typeof answer !== "object" || answer === null) return answer;
  return ("allowed" in answer && answer.allowed === true) || ("reason" in answer && answer.reason);
}

function asText(answer: unknown): string {
  return typeof answer === "string" ? answer : JSON.stringify(answer);
}
