import { StoreError } from "../core/errors.ts";
import { type Json, sameJson } from "../core/json.ts";
import { noteKeysInEnvironment, secretsOf } from "../core/secrets.ts";
import { excerpt } from "../core/text.ts";
import type { RunRow } from "../journal/backend.ts";
import { mergeLimits } from "../journal/budget.ts";
import { decide } from "../journal/decision.ts";
import type { Header } from "../journal/entry.ts";
import { type Hold, Journal, otherOwner, readPast } from "../journal/journal.ts";
import { Masking } from "../journal/masking.ts";
import { storedMetadata } from "../journal/metadata.ts";
import type { Program, RunOptions } from "./program.ts";
import { otherName } from "./run-options.ts";
import { programChanged } from "../journal/scope.ts";
import type { Store } from "./store.ts";

type StoredRunOptions = RunOptions & { store: Store; runId: string };

/** Creates the run, takes it over, or, if it is done, opens it for reading. */
export async function openRun(program: Program<unknown>, options: StoredRunOptions): Promise<Journal> {
  const { store, runId, owner, decisions = {} } = options;
  const { backend } = store;
  noteKeysInEnvironment();
  const secrets = options.provider ? [...(program.secrets ?? []), ...secretsOf(options.provider)] : program.secrets;
  const hold = { backend, runId, masking: new Masking(secrets), clock: store.clock };
  const row = await backend.run(runId);
  if (!row) return createRun(hold, program, options);

  if (owner !== undefined && row.owner !== undefined && owner !== row.owner) throw otherOwner(`Run ${runId}`);
  const past = await readPast(backend, runId, hold.masking);
  checkSameWork(hold, past.header, program);
  if (row.status !== "done") await checkSession(store, row);
  for (const each of Object.entries(decisions)) await decide(hold, past, each);
  if (row.status === "done") return Journal.readOnly(hold, past);

  const limits = mergeLimits(past.limits, options.budget);
  const newLimits = sameJson(limits, past.limits) ? undefined : limits;
  const journal = await Journal.claim(hold, options.takeOver ? { ...row, driver: undefined } : row, newLimits);
  if (!journal) throw busy(runId);
  try {
    // Again, now that the claim stops anyone else from taking the session.
    await checkSession(store, row);
    if (journal.past.ending?.status !== "done") return journal;
    // It finished between our reading it and claiming it, and `done` is final.
    const { seq: _seq, at: _at, ...ending } = journal.past.ending;
    await journal.append(ending);
    journal.close();
    return Journal.readOnly(hold, journal.past);
  } catch (error) {
    journal.close();
    throw error;
  }
}

async function createRun(hold: Hold, program: Program<unknown>, options: StoredRunOptions): Promise<Journal> {
  const { store, runId } = options;
  const { history, agent, move, owner = options.owner } = (await program.pin?.(store, options)) ?? {};
  const budget = mergeLimits(undefined, options.budget);
  const cwd = globalThis.process?.cwd?.();
  const header = { ...program.header, history, agent, owner, budget, cwd, ...storedMetadata(options.metadata) };
  const journal = await Journal.create(hold, header, move);
  if (journal) return journal;
  throw move && !(await store.backend.run(runId)) ? sessionBusy(move.name) : busy(runId);
}

function checkSameWork({ runId, masking }: Hold, stored: Header, program: Program<unknown>): void {
  // Either may have a key where the other has its mask.
  const before = masking.mask(stored);
  const now = masking.mask(program.header);
  const fields = stored.kind === "graph" ? (["kind", "input"] as const) : (["kind", "input", "session"] as const);
  const field = fields.find((each) =>
    each === "input" ? !hasSameInput(before.input, program, masking) : !sameJson(before[each], now[each]),
  );
  if (field) {
    const was = excerpt(JSON.stringify(before[field]) ?? "none");
    const message = `Run ${runId} was started with another ${field} (${was}). Pass the same one, or use a new runId.`;
    throw new StoreError("run_mismatch", message);
  }
  const difference = otherName(stored.name, program);
  if (difference) throw programChanged(runId, difference);
}

/** A run that was stored before its program began to redact has its input as it was given. */
export function hasSameInput(
  stored: Json | undefined,
  { header, givenInput }: Program<unknown>,
  masking: Masking,
): boolean {
  const isStored = (input: Json): boolean => sameJson(stored, masking.mask({ input }).input);
  return isStored(header.input) || (givenInput !== undefined && isStored(givenInput));
}

async function checkSession({ backend }: Store, { id, kind, session }: RunRow): Promise<void> {
  // A graph has no conversation. Its run is only filed under a session.
  if (session === undefined || kind === "graph" || sameJson(await backend.session(session), { runId: id })) return;
  const message = `Session "${session}" has gone on without run ${id}, or was deleted. Send it a new message instead.`;
  throw new StoreError("session_moved_on", message);
}

function busy(runId: string): StoreError {
  return new StoreError("run_busy", `Run ${runId} is being driven by another call or process. Wait for it to end.`);
}

export function sessionBusy(session: string): StoreError {
  return new StoreError("session_busy", `Session "${session}" is in use by another run. Wait for that to end.`);
}
