/** Values that any process sends to a run, and that the run receives in the order in which they were stored. */
import { ConfigError, StoreError } from "../core/errors.ts";
import { type Json, whyNotJson } from "../util/json.ts";
import { checkKeys, checkName } from "../core/options.ts";
import { noteKeysInEnvironment } from "../core/secrets.ts";
import { randomId } from "../util/text.ts";
import { type RedactionRule, redactJson, redactorsFor } from "../core/redaction.ts";
import type { Backend, RunRow } from "./backend.ts";
import { isExpired } from "./decision.ts";
import { readHeader, runNotFound } from "./journal.ts";
import { JOINED } from "./labels.ts";
import { keyMissing, Masking } from "./masking.ts";
import { turnInRace } from "./referee.ts";
import type { Scope } from "./scope.ts";
import { openWait } from "./wait.ts";
import { type Clock, testTime } from "./clock.ts";

const MAX_VALUE_CHARS = 1_000_000;
const LAST_ENTRIES = 50;

export interface SendOptions {
  /** The same id on the same channel counts once, so a sender can safely try again. */
  readonly id?: string;
}

export async function send(
  { backend, clock }: { backend: Backend; clock: Clock },
  { runId, channel, value }: { runId: string; channel: string; value: Json },
  options: SendOptions,
): Promise<void> {
  checkKeys("send", options, ["id"]);
  const { id = randomId() } = options;
  for (const [name, text] of Object.entries({ runId, channel, id })) checkName(name, text);
  const why = value === undefined ? " is missing" : whyNotJson(value);
  if (why) throw new ConfigError("not_json", `A signal must be JSON, but value${why}.`);
  if (JSON.stringify(value).length > MAX_VALUE_CHARS) {
    throw new ConfigError("invalid_option", "A signal can hold 1 MB. Store the value elsewhere, and send its address.");
  }
  noteKeysInEnvironment();
  const key = `signal:${encodeURIComponent(channel)}:${encodeURIComponent(id)}`;
  const before = await backend.run(runId);
  if (!before) throw runNotFound(runId);
  if (before.status === "done") {
    const isRepeat = (await backend.entries(runId)).some((each) => each.type === "answered" && each.key === key);
    if (isRepeat) return;
    throw neverReceived(before);
  }
  const redacted = redactJson(redactorsFor(await rulesAt(backend, before)), value);
  const sentAt = testTime(clock);
  const entry = new Masking().mask({ type: "answered", key, channel, value: redacted, sentAt } as const);
  if (!(await backend.answer(runId, entry))) throw runNotFound(runId);
  // A message with a signal gets a run of its own, but this one may have joined another just before.
  const after = before.status === "queued" ? await backend.run(runId) : undefined;
  if (after?.kind === JOINED) throw neverReceived(after);
}

/** Those of the run, and of the nested runs among its last entries, where the code that receives is. */
async function rulesAt(backend: Backend, { id, lastSeq }: RunRow): Promise<RedactionRule[]> {
  const { redacts = [] } = await readHeader(backend, id);
  const last = await backend.entries(id, Math.max(1, lastSeq - LAST_ENTRIES));
  return [
    ...redacts,
    ...last.flatMap((entry) => ((entry.type === "nested" || entry.type === "waiting") && entry.redacts) || []),
  ];
}

function neverReceived({ id, kind }: RunRow): StoreError {
  const why = kind === JOINED ? "is a message that another run has taken" : "is done";
  return new StoreError(
    "run_ended",
    `Run ${id} ${why}, so it would never receive the signal. Send it to a run that waits.`,
  );
}

/** Gives the next value on the channel, or `undefined` once the time has run out. Until then it pauses the scope. */
export async function receive(
  scope: Scope,
  { key, channel, timeoutMs }: { key: string; channel: string; timeoutMs: number | undefined },
): Promise<Json | undefined> {
  const { journal, clock } = scope.env.run;
  if (!journal) {
    const error = new ConfigError("no_store", "Signals come through a store, and this run has none. Pass { store }.");
    throw scope.raise({ status: "failed", error });
  }
  const id = scope.claim(key);
  const request = { kind: "signal", name: channel, arguments: null } as const;
  const { signalKey } = await openWait(scope, { id, key, request, timeoutMs }, async (wait, recorded) => {
    // A recording holds JSON.
    if (recorded !== undefined) await journal.sendToItself({ key: `signal:${id}`, channel, value: recorded as Json });
    await turnInRace(scope, wait);
    // This is read first, so that no signal that came in time is missed.
    const isLate = isExpired(wait, clock);
    await journal.catchUp();
    // A branch that has lost its race meanwhile leaves the signal for a later wait.
    if (scope.signal.aborted) scope.checkLive(id);
    const signal = journal.firstSignal(channel, wait.deadline);
    if (!signal && !isLate) throw scope.raise({ status: "paused", waits: [wait] });
    if (signal) journal.past.openSignals.delete(signal.key);
    return journal.answer({ key: id, signalKey: signal?.key });
  });
  const signal = signalKey === undefined ? undefined : journal.masking.reveal(journal.past.answers.get(signalKey));
  const error = signal && keyMissing(signal, `The signal for "${id}"`);
  if (error) throw scope.raise({ status: "failed", error });
  return signal?.value;
}
