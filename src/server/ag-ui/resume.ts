/** Gives a client's answers to the waits that its interrupts stand for. */
import type { Decision } from "../../index.ts";
import type { OpenWait } from "../../views/internal.ts";
import type { Chat } from "../chat.ts";
import type { Exchange } from "../exchanges.ts";
import { ignoreRefusal } from "../http-error.ts";
import { callIdOf } from "./ending.ts";
import { decisionOf, type Resumed } from "./run-input.ts";

export interface Answer extends Resumed, OpenWait {
  readonly runId: string;
  readonly isOpen: boolean;
}

/** Entries for interrupts that this chat never had are left out. */
export function answersIn(resume: readonly Resumed[], exchanges: readonly Exchange[]): Answer[] {
  const asked = new Map<string, OpenWait & { runId: string }>();
  const open = new Set<string>();
  for (const { runId, reply } of exchanges) {
    for (const update of reply) {
      if (update.type === "waits") for (const each of update.waits) asked.set(each.token, { ...each, runId });
      if (update.type === "end") for (const { token } of update.waits) open.add(token);
    }
  }
  return resume.flatMap((entry) => {
    const found = asked.get(entry.token);
    return found ? { ...entry, ...found, isOpen: open.has(entry.token) } : [];
  });
}

/**
 * A cancelled approval is denied if the caller may deny it, and otherwise stays open for someone who may. The client
 * sends nothing until it has an entry for every interrupt, so that cannot be an error.
 */
export async function giveAnswers(chat: Chat, answers: readonly Answer[]): Promise<void> {
  const decisions = new Map<string, Decision>();
  for (const { token, wait, isCancelled, payload } of answers) {
    const takesDecision = wait.kind !== "timer" && wait.kind !== "signal";
    if (takesDecision && !isCancelled) decisions.set(token, decisionOf(wait, payload));
  }
  if (decisions.size > 0) await chat.answer(decisions);
  const denied = answers.filter(({ isCancelled, isOpen, call }) => isCancelled && isOpen && call);
  if (denied.length > 0) await chat.answer(new Map(denied.map(({ token }) => [token, false]))).catch(ignoreRefusal);
}

/** The results that the client has brought for the calls which still wait for it. */
export function resultsIn(
  results: ReadonlyMap<string, Decision>,
  exchanges: readonly Exchange[],
): (Answer & { decision: Decision })[] {
  return exchanges.flatMap(({ runId, reply }) =>
    reply
      .flatMap((update) => (update.type === "end" ? update.waits : []))
      .flatMap((open) => {
        const decision = open.clientCall && results.get(callIdOf(runId, open.clientCall));
        return decision === undefined
          ? []
          : { ...open, runId, decision, isOpen: true, isCancelled: false, payload: undefined };
      }),
  );
}
