/** What a finished run has to show on its row: an agent's answer, what a graph's nodes set, or the verdict of a fix. */
import type { JsonObject } from "../../index.ts";
import { excerpt, isRecord, list, plural, record, text } from "../../util/index.ts";
import { brief, diffsOf } from "./describe.ts";
import { modelCallsOf, turnsOf } from "./find.ts";
import type { Item } from "./model.ts";

export function resultOf(run: Item): Partial<Item> {
  if (run.status !== "done") return {};
  const withResult = (result: string): string => `${excerpt(run.summary, 80)} → ${result}`.trim();
  if (!run.graph) {
    // The root has its answer stored, and a nested run has it as its last reply.
    const answer = run.key ? lastReply(run) : undefined;
    return answer === undefined ? {} : { value: answer, summary: withResult(brief(answer)) };
  }
  // A node's result is a JSON object.
  const updates = Object.assign({}, ...nodesOf(run).map(({ value }) => record(value))) as JsonObject;
  const isFix = run.graph.entry === "analyze_error" && typeof record(updates.result).success === "boolean";
  if (!isFix) {
    const state = run.value ?? updates;
    return Object.keys(record(state)).length > 0 ? { updates, summary: withResult(brief(state)) } : {};
  }
  const { success, fix } = record(updates.result);
  const verdict = verdictOf(updates);
  const summary = withResult(excerpt(verdict, 160));
  return success ? { updates, summary, diffs: diffsOf(fix) } : { updates, summary, status: "failed", error: verdict };
}

function verdictOf({ result, findings, verdict }: JsonObject): string {
  const { success, verified, fix, attempts } = record(result);
  if (!success) return `No fix was found in ${plural(Number(attempts), "attempt")}. ${text(verdict)}`.trim();
  if (record(findings).alreadyPasses) return "The command already passes.";
  return `${verified ? "Fixed and verified" : "A fix was proposed, and not verified"}: ${text(record(fix).description)}`;
}

function lastReply(run: Item): string | undefined {
  const reply = turnsOf(run).flatMap(modelCallsOf).at(-1)?.value;
  if (!isRecord(reply)) return undefined;
  const parts = list(reply.content).map(record);
  return parts.map((part) => (part.type === "text" ? text(part.text) : "")).join("");
}

function nodesOf({ children }: Item): Item[] {
  return children.flatMap((child) => (child.kind === "node" ? [child] : child.kind === "group" ? nodesOf(child) : []));
}
