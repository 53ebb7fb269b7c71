/** Points a session back at the place before one of its messages. */
import { StoreError } from "../core/errors.ts";
import { sameJson } from "../core/json.ts";
import { type Backend, baseOf } from "../journal/backend.ts";
import type { HistoryRef, News } from "../journal/entry.ts";
import { loadHistory, pinSession } from "./history.ts";
import { readHeader, readPast } from "../journal/journal.ts";
import { sessionBusy } from "../runs/open-run.ts";

export async function rewindSession(backend: Backend, name: string, messageId: string): Promise<void> {
  const row = await backend.run(messageId);
  if (row?.session !== name) throw cannotRewind(name, `it has no message "${messageId}"`);
  const current = await backend.session(name);
  const last = current && (await backend.run(current.runId));
  if (last?.status === "running" || last?.status === "paused") throw sessionBusy(name);

  const header = await readHeader(backend, messageId);
  const head = header.joined ? await placeInHost(backend, header.joined.hostId, messageId) : baseOf(header);
  const isLost = header.joined ? !head : header.history !== undefined && row.base === undefined;
  if (isLost) throw cannotRewind(name, "the conversation before that message has been shortened or pruned");
  await backend.erase({ runIds: [], headers: [], sessions: [{ name, head }] });
}

/** Where a message stands in the conversation of the run that it steered. */
async function placeInHost(backend: Backend, hostId: string, messageId: string): Promise<HistoryRef | undefined> {
  const end = await pinSession(backend, { runId: hostId });
  const { steps } = await readPast(backend, hostId);
  const joined = [...steps].flatMap(([key, step]) =>
    // This is what the step returns.
    /^turn-\d+\/news$/.test(key) && step.end?.type === "finished" ? (step.end.value as unknown as News).messages : [],
  );
  // A message that was refused is not in the conversation, so the next one that is marks its place.
  const fromIt = joined.slice(joined.findIndex(({ runId }) => runId === messageId));
  const dropped = fromIt.filter(({ refused }) => refused === undefined);
  const history = await loadHistory(backend, end);
  let length = history.length;
  for (const { message } of dropped.reverse()) {
    length = history.findLastIndex((each, index) => index < length && sameJson(each, message));
  }
  return end && length >= 0 ? { ...end, length } : undefined;
}

function cannotRewind(name: string, why: string): StoreError {
  return new StoreError("cannot_rewind", `Session "${name}" cannot be rewound: ${why}. Send a new message instead.`);
}
