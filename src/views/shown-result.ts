/** What a run's owner is told of how a call has ended. */
import { isRecord, type Json, jsonOrText } from "../util/json.ts";
import { thrownMessage } from "../core/toolset.ts";
import { outputOf } from "./call-state.ts";
import type { Call } from "./changes.ts";
import type { Disclosure } from "./update.ts";

const FAILED = "The tool failed.";

export function shownResult(
  call: Pick<Call, "name" | "status" | "result" | "facts" | "reason">,
  { onError }: Pick<Disclosure, "onError">,
): { status: "ok" | "error" | "denied"; output: Json } {
  const { status, result } = call;
  if (status === "denied") return { status, output: call.reason ?? null };
  if (status === "withdrawn") return { status: "error", output: "The call was withdrawn." };
  if (status === "failed") return { status: "error", output: FAILED };
  // What has no result here is a step that a person has allowed to run again.
  if (!result) return { status: "ok", output: null };
  if (result.isError) {
    const thrown = thrownMessage(result);
    return {
      status: "error",
      output: thrown === undefined ? outputOf(call) : (onError?.(new Error(thrown)) ?? FAILED),
    };
  }
  const output = jsonOrText(outputOf(call));
  return { status: "ok", output: call.name.startsWith("agent__") ? withoutFailures(output, onError) : output };
}

/** A team's tools tell the model why a member failed, as the member's `error` or as its task's `result`. */
function withoutFailures(value: Json, onError: Disclosure["onError"]): Json {
  if (Array.isArray(value)) return value.map((each: Json) => withoutFailures(each, onError));
  if (!isRecord(value)) return value;
  const shown = (field: string, each: Json): Json =>
    value.status === "failed" && (field === "error" || field === "result") && typeof each === "string"
      ? (onError?.(new Error(each)) ?? "The agent failed.")
      : withoutFailures(each, onError);
  return Object.fromEntries(Object.entries(value).map(([field, each]) => [field, shown(field, each as Json)]));
}
