/** Asks a person about a call, and gives the call as they have approved it. */
import { type Json, jsonOrText, sameJson } from "../util/json.ts";
import type { ToolCall } from "../core/message.ts";
import type { Checked } from "../core/schema.ts";
import type { ValidCall } from "../core/toolset.ts";
import { isApproval } from "../journal/decision.ts";
import type { Scope } from "../journal/scope.ts";
import { wait } from "../journal/wait.ts";
import { asWritten, shownArguments, withArguments, withShownDefaults } from "./parsed-arguments.ts";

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
  | { readonly type: "edited"; readonly call: ToolCall }
  | { readonly type: "denied"; readonly reason: string | undefined };

export async function askForApproval<Deps>(scope: Scope, proposal: Proposal<Deps>): Promise<Verdict<Deps>> {
  const { key, call } = proposal;
  const written = jsonOrText(call.arguments);
  const { shown, checked } = await asAskedBefore(scope, proposal);
  const request = { kind: "approval", name: call.name, arguments: shown } as const;
  const decision = await wait(scope, { key, request, written: sameJson(shown, written) ? undefined : written });
  const { reason, arguments: edit } = typeof decision === "object" ? decision : {};
  if (!isApproval(decision)) return { type: "denied", reason };
  if (!edit || sameJson(edit, shown)) return { type: "approved", checked };
  return { type: "edited", call: withArguments(call, asWritten(edit, shown, written)) };
}

/** A call runs with the defaults that the person was shown. If it cannot, the wait finds that it has changed. */
async function asAskedBefore<Deps>(
  scope: Scope,
  { key, call, checked, isOver, check }: Proposal<Deps>,
): Promise<{ shown: Json; checked: Checked<ValidCall<Deps>> }> {
  const { journal } = scope.env.run;
  const now = { shown: shownArguments(call, checked), checked };
  const asked = journal?.masking.reveal(journal.past.waits.get(scope.keyOf(key)));
  if (asked?.wait.kind !== "approval" || sameJson(asked.wait.arguments, now.shown)) return now;
  const { arguments: shown } = asked.wait;
  const written = jsonOrText(call.arguments);
  if (!sameJson(asked.written ?? shown, written)) return now;
  if (isOver || !checked.ok || asked.written === undefined) return { shown, checked };
  const pinned = await check(withArguments(call, withShownDefaults(written, shown)));
  return pinned.ok && sameJson(shownArguments(call, pinned), shown) ? { shown, checked: pinned } : now;
}
