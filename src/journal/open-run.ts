import { StoreError } from "../core/errors.ts";
import { sameJson } from "../core/json.ts";
import { maskSecrets } from "../core/secrets.ts";
import { excerpt } from "../core/text.ts";
import type { RunRow } from "./backend.ts";
import { decide } from "./decision.ts";
import type { Header } from "./entry.ts";
import { Journal, readPast } from "./journal.ts";
import type { Program, RunOptions } from "./program.ts";
import type { Store } from "./store.ts";

/** Creates the run, takes it over, or, if it is done, opens it for reading. */
export async function openRun(
  program: Program<unknown>,
  options: RunOptions & { store: Store; runId: string },
): Promise<Journal> {
  const { store, runId, decisions = {} } = options;
  const { backend } = store;
  const row = await backend.run(runId);
  if (!row) return createRun(program, options);

  const past = await readPast(backend, runId);
  checkSameWork(runId, past.header, maskSecrets(program.header, program.secrets ?? []));
  if (row.status !== "done") await checkSession(store, row);
  for (const each of Object.entries(decisions)) await decide(backend, { runId, past }, each);
  if (row.status === "done") return Journal.readOnly(backend, runId, past);

  const journal = await Journal.claim(backend, options.takesOver ? { ...row, owner: undefined } : row);
  if (!journal) throw busy(runId);
  try {
    // Again, now that the claim stops anyone else from taking the session.
    await checkSession(store, row);
    if (journal.past.ending?.status !== "done") return journal;
    // It finished between our reading it and claiming it, and `done` is final.
    const { seq: _seq, at: _at, ...ending } = journal.past.ending;
    await journal.append(ending);
    journal.close();
    return Journal.readOnly(backend, runId, journal.past);
  } catch (error) {
    journal.close();
    throw error;
  }
}

async function createRun(
  program: Program<unknown>,
  options: RunOptions & { store: Store; runId: string },
): Promise<Journal> {
  const { store, runId, setup } = options;
  const { history, move } = (await program.pin?.(store)) ?? {};
  const whole = { ...program.header, history, cwd: globalThis.process?.cwd?.(), options: setup };
  const header = maskSecrets(whole, program.secrets ?? []);
  const journal = await Journal.create(store.backend, { runId, header, move });
  if (journal) return journal;
  throw move && !(await store.backend.run(runId)) ? sessionBusy(move.name) : busy(runId);
}

function checkSameWork(runId: string, before: Header, now: Header): void {
  const field = (["kind", "input", "session"] as const).find((each) => !sameJson(before[each], now[each]));
  if (!field) return;
  const was = excerpt(JSON.stringify(before[field]) ?? "none");
  const message = `Run ${runId} was started with another ${field} (${was}). Pass the same one, or use a new runId.`;
  throw new StoreError("run_mismatch", message);
}

async function checkSession({ backend }: Store, { id, session }: RunRow): Promise<void> {
  if (session === undefined || sameJson(await backend.session(session), { runId: id })) return;
  const message = `Session "${session}" has gone on without run ${id}, or was deleted. Send it a new message instead.`;
  throw new StoreError("session_moved_on", message);
}

function busy(runId: string): StoreError {
  return new StoreError("run_busy", `Run ${runId} is being driven by another call or process. Wait for it to end.`);
}

export function sessionBusy(session: string): StoreError {
  return new StoreError("session_busy", `Session "${session}" is in use by another run. Wait for that to end.`);
}
