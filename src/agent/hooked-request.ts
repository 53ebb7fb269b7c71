/** Takes a model call through the extensions. Each request that they make is a step, billed by the provider that it went to. */
import { ConfigError } from "../core/errors.ts";
import type { AssistantMessage } from "../core/message.ts";
import { parseReply } from "../core/parse-message.ts";
import { StandIns } from "../core/passing-note.ts";
import { redactMessage } from "../core/redaction.ts";
import { secretsOf } from "../core/secrets.ts";
import type { Prices } from "../core/usage.ts";
import type { Scope } from "../journal/scope.ts";
import { step } from "../journal/step.ts";
import { modelFacts } from "./call-model.ts";
import { describeChanges } from "./describe-request.ts";
import type { ModelCall } from "./extension.ts";
import { type HookCaller, throughHooks } from "./hooks.ts";

interface Sending<Deps> {
  readonly caller: HookCaller<Deps>;
  /** Those of the first call's provider. */
  readonly prices: Prices | undefined;
  readonly beforeRequest?: (lastError: unknown) => void;
  readonly send: (scope: Scope, call: ModelCall, prices: Prices | undefined) => Promise<AssistantMessage>;
}

export async function requestThroughHooks<Deps>(
  scope: Scope,
  first: ModelCall,
  sending: Sending<Deps>,
): Promise<AssistantMessage> {
  const { journal, failures } = scope.env.run;
  const failedKeys: string[] = [];
  let lastError: unknown;
  let requests = 0;
  const standIns = new StandIns();

  const innermost = async (passed: ModelCall): Promise<AssistantMessage> => {
    const call = withAddedRedacted(scope, first, passed);
    const key = `call-${++requests}`;
    sending.beforeRequest?.(lastError);
    for (const secret of secretsOf(call.provider)) journal?.masking.keys.add(secret);
    const { prices } = call.provider === first.provider ? sending : await modelFacts(scope, call.provider, key);
    try {
      const spec = {
        key,
        kind: "model",
        onCrash: "rerun",
        input:
          journal &&
          describeChanges(
            first,
            withAddedRedacted(scope, first, { ...passed, messages: standIns.applyTo(passed.messages) }),
          ),
      } as const;
      return await step(scope, spec, (inner) => sending.send(inner, call, prices));
    } catch (error) {
      failedKeys.push(scope.keyOf(key));
      lastError = error;
      throw error;
    }
  };
  const chain = throughHooks(scope, sending.caller, {
    hook: "model",
    innermost,
    async layer(extension, { call, next, context }) {
      const passOn = (passed: ModelCall): Promise<AssistantMessage> => {
        checkModelCall(passed);
        standIns.noteAll(passed.messages);
        return next(passed);
      };
      return parseReply(await extension.model?.(call, passOn, context));
    },
  });
  try {
    return await chain(first);
  } catch (error) {
    // If this ends the run, a resume tries all of them again, and not just the last fallback.
    for (const key of failedKeys) failures.failed(scope.path, key, error);
    throw error;
  }
}

function withAddedRedacted({ env: { redactors } }: Scope, first: ModelCall, call: ModelCall): ModelCall {
  if (redactors.length === 0 || call.messages === first.messages) return call;
  const given = new Set(first.messages);
  return { ...call, messages: call.messages.map((each) => (given.has(each) ? each : redactMessage(redactors, each))) };
}

function checkModelCall(call: ModelCall): void {
  if (typeof call?.provider?.chat === "function" && Array.isArray(call.messages) && Array.isArray(call.tools)) return;
  throw new ConfigError("invalid_option", "A model hook must pass a whole call on, as in next({ ...call, provider }).");
}
