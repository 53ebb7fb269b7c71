/** Asks a person about a call, and gives the call as they have approved it. */
import { denied, EXPIRED } from "../core/call-prompts.ts";
import { type Json, jsonOrText, sameJson } from "../util/json.ts";
import type { ToolCall } from "../core/message.ts";
import type { Checked } from "../core/schema.ts";
import type { ValidCall } from "../core/toolset.ts";
import { isApproval } from "../journal/decision.ts";
import type { Scope } from "../journal/scope.ts";
import { wait } from "../journal/wait.ts";
import { keepingShown, parseChanged, shownArguments, withArguments } from "./parsed-arguments.ts";

export interface Proposal<Deps> {
  readonly key: string;
  readonly call: ToolCall;
  readonly checked: Checked<ValidCall<Deps>>;
  /** The call has a result already, so it does not matter what the schema would make of it today. */
  readonly isOver: boolean;
  readonly check: (call: ToolCall) => Checked<ValidCall<Deps>> | Promise<Checked<ValidCall<Deps>>>;
}

export type Verdict<Deps> =
  | { readonly type: "approved"; readonly checked: Checked<ValidCall<Deps>> }
  | { readonly type: "edited"; readonly call: ToolCall; readonly checked: Checked<ValidCall<Deps>> }
  /** `why` is what the model is told. */
  | { readonly type: "denied"; readonly why: string };

export async function askForApproval<Deps>(scope: Scope, proposal: Proposal<Deps>): Promise<Verdict<Deps>> {
  const { key, call, check } = proposal;
  const written = jsonOrText(call.arguments);
  const { shown, checked, isAsWritten } = asAskedBefore(scope, proposal);
  const request = { kind: "approval", name: call.name, arguments: shown } as const;
  const timeoutMs = checked.ok ? checked.value.tool.approvalTimeoutMs : undefined;
  const decision = await wait(scope, {
    key,
    request,
    timeoutMs,
    written: sameJson(shown, written) ? undefined : written,
  });
  const { reason, arguments: edit } = typeof decision === "object" ? decision : {};
  if (!isApproval(decision)) return { type: "denied", why: decision === undefined ? EXPIRED : denied(reason) };
  if (!edit || sameJson(edit, shown)) return { type: "approved", checked };
  if (!isAsWritten) return { type: "edited", ...(await parseChanged(call, { changed: edit, shown, check })) };
  const edited = withArguments(call, edit);
  return { type: "edited", call: edited, checked: await check(edited) };
}

/**
 * A call runs with the values that the person was shown. If it cannot, the wait finds that it has changed. `isAsWritten`
 * says that they were shown it without the conversions that the schema makes today.
 */
function asAskedBefore<Deps>(
  scope: Scope,
  { key, call, checked, isOver }: Proposal<Deps>,
): { shown: Json; checked: Checked<ValidCall<Deps>>; isAsWritten?: boolean } {
  const { journal } = scope.env.run;
  const now = { shown: shownArguments(call, checked), checked };
  const asked = journal?.masking.reveal(journal.past.waits.get(scope.keyOf(key)));
  if (asked?.wait.kind !== "approval" || sameJson(asked.wait.arguments, now.shown)) return now;
  const { arguments: shown } = asked.wait;
  const written = jsonOrText(call.arguments);
  if (!sameJson(asked.written ?? shown, written)) return now;
  if (asked.written === undefined) return { shown, checked, isAsWritten: true };
  const kept = keepingShown(checked, shown);
  return isOver || !checked.ok || sameJson(shownArguments(call, kept), shown) ? { shown, checked: kept } : now;
}
