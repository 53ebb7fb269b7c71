/** What people think of a reply. It is kept with the run, so it is erased with it. */

import { StoreError } from "../core/errors.ts";
import { redactorsFor, redactText } from "../core/redaction.ts";
import type { Backend } from "../journal/backend.ts";
import type { EntryOf } from "../journal/entry.ts";
import { readPast, runNotFound } from "../journal/journal.ts";
import { Masking } from "../journal/masking.ts";
import { sameJson } from "../util/json.ts";

export type Feedback = Pick<EntryOf<"feedback">, "rating" | "comment" | "by">;

const MAX_PER_RUN = 20;

/** The same feedback again changes nothing. */
export async function addFeedback(backend: Backend, runId: string, given: Feedback): Promise<void> {
  const { feedback: earlier, redacts } = await readPast(backend, runId);
  const comment = given.comment && redactText(redactorsFor(redacts), given.comment);
  const entry = new Masking().mask({ type: "feedback", ...given, comment } as const);
  const said = ({ rating, comment: words = "", by = "" }: Feedback): string[] => [rating, words, by];
  if (earlier.slice(-1).some((last) => sameJson(said(last), said(entry)))) return;
  if (earlier.length >= MAX_PER_RUN)
    throw new StoreError("too_much_feedback", `This run has been rated ${MAX_PER_RUN} times, which is the limit.`);
  if (!(await backend.commit({ runs: [{ runId, append: [entry], set: { feedback: given.rating } }] })))
    throw runNotFound(runId);
}
