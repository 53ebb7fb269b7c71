/** Tools that run in the user's browser. A call of one is a wait, which the client answers with the result. */
import { ExtendedToolset } from "../core/extended-toolset.ts";
import type { ToolSpec } from "../core/provider.ts";
import { redactAnswer } from "../core/redaction.ts";
import { type Tool, tool } from "../core/tool.ts";
import { toolError, toToolMessage } from "../core/tool-result.ts";
import type { Toolset, ValidCall } from "../core/toolset.ts";
import { CLIENT_WAIT } from "../journal/keys.ts";
import type { Scope } from "../journal/scope.ts";
import { wait } from "../journal/wait.ts";
import { jsonOrText } from "../util/json.ts";
import { refusalOfInput } from "./hooks.ts";
import { hookCaller, type LoopState } from "./loop-state.ts";
import { shownArguments } from "./parsed-arguments.ts";
import { CLIENT_SILENT, clientResultRefused } from "./prompts.ts";

/** The call with a `run` that waits for the client. Its result has come from outside, and is checked as a message is. */
export function waitingForClient<Deps>(scope: Scope, state: LoopState<Deps>, valid: ValidCall<Deps>): ValidCall<Deps> {
  const { name, timeoutMs, parseResult } = valid.tool;
  const request = { kind: "client", name, arguments: shownArguments(valid.call, { ok: true, value: valid }) } as const;
  const run = async (): Promise<unknown> => {
    const decision = await wait(scope, { key: CLIENT_WAIT, request, timeoutMs });
    if (decision === undefined) return toolError(CLIENT_SILENT);
    const hasFailed = typeof decision !== "string";
    const given = hasFailed ? (typeof decision === "object" && decision.reason) || "It failed." : decision;
    const text = redactAnswer(scope.env.redactors, given);
    const result = hasFailed ? text : jsonOrText(text);
    // A result may be a list of parts, so the guards see it as the model will.
    const { content } = toToolMessage(valid.call, result, Infinity);
    const refusal = await refusalOfInput(scope, hookCaller(state), { role: "user", content });
    if (refusal !== undefined) return toolError(clientResultRefused(refusal));
    if (hasFailed) return toolError(text);
    const checked = (await parseResult?.(result)) ?? { ok: true, value: result };
    if (checked.ok) return checked.value;
    // Over AG-UI, text that looks like a number comes without quotes.
    const asText = await parseResult?.(text);
    return asText?.ok ? asText.value : toolError(clientResultRefused(checked.error));
  };
  return { ...valid, tool: { ...valid.tool, run, timeoutMs: Infinity } };
}

/** A tool of the agent's own is never hidden by one that a client has brought. */
export function withClientTools<Deps>(own: Toolset<Deps>, brought: readonly ToolSpec[]): Toolset<Deps> {
  return new ExtendedToolset(own, brought.filter(({ name }) => !own.get(name)).map(toClientTool));
}

/** It throws if the name or the schema is not one that a model can be given. */
export function toClientTool({ name, description, parameters }: ToolSpec): Tool {
  return tool({ name, description, input: parameters, runsOn: "client" });
}
