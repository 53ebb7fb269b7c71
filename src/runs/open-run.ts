/** Decides what a call or a runner may do with a stored run now, and takes the run if that is to drive it. */
import { StoreError } from "../core/errors.ts";
import { checkedQuotas } from "../journal/quota.ts";
import { areOtherOwners, whose } from "../journal/whose.ts";
import { type Json, sameJson } from "../util/json.ts";
import type { Outcome } from "../core/outcome.ts";
import { noteKeysInEnvironment, secretsOf } from "../core/secrets.ts";
import { excerpt } from "../util/text.ts";
import type { RunRow } from "../journal/backend.ts";
import { mergeLimits } from "../journal/budget.ts";
import type { Clock } from "../journal/clock.ts";
import { decide } from "../journal/decision.ts";
import { isDriven } from "../journal/driver.ts";
import type { Header } from "../journal/entry.ts";
import { type Hold, Journal, otherOwner, runNotFound } from "../journal/journal.ts";
import { isScheduled, JOINED, QUEUED, routeOf } from "../journal/labels.ts";
import { keyMissing, Masking } from "../journal/masking.ts";
import { storedMetadata } from "../journal/metadata.ts";
import { optionsOf } from "../journal/older-formats.ts";
import { Past } from "../journal/past.ts";
import { programChanged } from "../journal/scope.ts";
import { askToResume, cancelRun, checkCanGoOn } from "../sessions/endings.ts";
import { checkSameMessage, post, wasSent } from "../sessions/mailbox.ts";
import { type Blocked, sessionBusy, takeSession } from "../sessions/take-session.ts";
import { type Claimant, isLeftBehind } from "../sessions/turns.ts";
import { type Redactor, rulesOf, withoutRules } from "../core/redaction.ts";
import { storedOutcome } from "./outcome-of.ts";
import type { Program, StoredRunOptions } from "./program.ts";
import { otherName } from "./run-options.ts";

export type Opening =
  /** `isUnattended` says that no message and no call has begun this attempt, so nobody is there to see it fail. */
  | { readonly type: "open"; readonly journal: Journal; readonly isUnattended: boolean }
  /** The run has ended, and stays so. */
  | { readonly type: "ended"; readonly outcome: Outcome<never> }
  /** Another run has taken its message. */
  | { readonly type: "joined"; readonly hostId: string }
  /** It waits in its session's mailbox, or somebody else is driving it. */
  | { readonly type: "wait"; readonly blocker: RunRow }
  /** Another process has changed something meanwhile. */
  | { readonly type: "again" };

/** What a caller that waits brings to each of its tries. */
export interface Waiter {
  /** The name under which it holds its message in the mailbox. */
  driver(): string;
  /** The runs that it has found it cannot drive, and goes ahead of. */
  readonly passed: ReadonlySet<string>;
  /** Whether the run has been seen in the store, so that its absence means that it was erased. */
  hasSeenRun: boolean;
  /** Another process may be driving the run for it, and then that one's outcome is its own. */
  readonly isFollowing: boolean;
}

interface Request {
  readonly hold: Hold & { readonly clock: Clock };
  readonly program: Program<unknown>;
  readonly options: StoredRunOptions;
  readonly waiter: Waiter;
}

const AGAIN = { type: "again" } as const;

export async function openRun(program: Program<unknown>, options: StoredRunOptions, waiter: Waiter): Promise<Opening> {
  const { store, runId, intent = "start" } = options;
  const { backend, clock } = store;
  noteKeysInEnvironment();
  const secrets = options.provider ? [...(program.secrets ?? []), ...secretsOf(options.provider)] : program.secrets;
  const request = { hold: { backend, runId, masking: new Masking(secrets), clock }, program, options, waiter };
  const row = await backend.run(runId);
  if (row) return openStored(request, row);
  if (intent !== "start" || waiter.hasSeenRun) throw runNotFound(runId);
  return create(request);
}

async function openStored(request: Request, row: RunRow): Promise<Opening> {
  const { hold, program, options, waiter } = request;
  const { backend, runId, masking } = hold;
  const { decisions = {}, intent = "start" } = options;
  waiter.hasSeenRun = true;
  if (areOtherOwners(options, row)) throw otherOwner(`Run ${runId}`);
  const entries = await backend.entries(runId);
  if (entries.length === 0) throw runNotFound(runId);
  const past = new Past(
    runId,
    entries.map((entry) => masking.reveal(entry)),
  );
  const { header } = past;
  // A message that began between the two reads has another header than its row says.
  if (header.kind !== row.kind) return AGAIN;

  const isMessage = row.kind === QUEUED || row.kind === JOINED;
  if (!isMessage) checkSameWork(hold, header, program);
  else {
    // A resume has read its input earlier. The run may have been erased since, and its id given to another message.
    const session = intent === "start" ? program.header.session : header.session;
    const input = options.storedInput ?? sentInput(header, program);
    checkSameMessage(runId, header, { ...program.header, session, input });
  }
  if (header.joined && header.joined.refused === undefined) return { type: "joined", hostId: header.joined.hostId };

  if (row.isCancelling) return cancelRun(backend, runId).then(() => AGAIN);
  const hasFailedOrStopped = row.status === "failed" || row.status === "stopped";
  const staysEnded =
    intent === "take_up" ? hasFailedOrStopped : intent === "start" && hasFailedOrStopped && past.isCancelled;
  const wasDrivenForIt = waiter.isFollowing && (hasFailedOrStopped || row.status === "paused");
  if (staysEnded || wasDrivenForIt || header.joined) {
    const outcome = storedOutcome(row, past);
    return outcome && outcome.status !== "done" ? { type: "ended", outcome } : AGAIN;
  }
  if (row.status !== "done") await checkCanGoOn(backend, row, past);
  for (const [waitId, decision] of Object.entries(decisions))
    await decide(hold, past, { waitId, decision }, newRedactors(past, program));
  if (row.status === "done") return { type: "open", journal: Journal.readOnly(hold, past), isUnattended: false };
  if (row.kind !== QUEUED) return claim(request, row, past);
  if (row.status === "queued") {
    const { seq: _seq, at: _at, ...sent } = header;
    const now = definedFields(headerFor(request));
    return begin(
      request,
      { ...sent, options: optionsOf(header), ...now, budget: mergeLimits(past.limits, options.budget) },
      row,
    );
  }
  return askToResume(backend, runId, { driver: waiter.driver() }).then(() => AGAIN);
}

async function claim({ hold, options }: Request, row: RunRow, past: Past): Promise<Opening> {
  const { intent = "start", takeOver } = options;
  if (row.status === "running" && isDriven(row) && !takeOver) {
    if (intent === "resume") throw runBusy(row.id);
    return { type: "wait", blocker: row };
  }
  const limits = mergeLimits(past.limits, options.budget);
  const budget = sameJson(limits, past.limits) ? undefined : limits;
  const journal = await Journal.claim(hold, row, { budget, quotas: checkedQuotas(options.quota, row) });
  return journal ? { type: "open", journal, isUnattended: intent === "take_up" && !past.isAsked } : AGAIN;
}

async function create(request: Request): Promise<Opening> {
  const { hold, program, options, waiter } = request;
  const header = headerFor(request);
  const opening = await begin(request, { ...header, ...(await program.pin?.(options.store)) });
  if (opening.type !== "wait") return opening;
  if (!header.whenBusy) {
    // The run in its way may be this very one, which a second delivery of the same message has just begun.
    if (opening.blocker.id === hold.runId) return AGAIN;
    throw sessionBusy(header.session ?? "");
  }
  await post(hold.backend, hold.runId, header, { driver: waiter.driver() });
  return AGAIN;
}

/** Makes the run, or turns the message that is `queued` into it, and takes its session in the same transaction. */
async function begin(request: Request, given: Header, queued?: RunRow): Promise<Opening> {
  const { hold, program, options } = request;
  const missing = queued && keyMissing(given, "The run's input");
  if (missing && given.kind === "graph") throw missing;
  const { session } = given;
  const handover =
    program.takesSession && session !== undefined
      ? await takeSession(hold.backend, session, { ...claimantFor(request, given, queued), ...whose(given) })
      : undefined;
  if (handover && isBlocked(handover)) return { type: "wait", blocker: handover.blocker };
  const { commit: alongWith, ...place } = handover ?? {};
  const header = { ...given, ...place, format: 3, whenBusy: undefined, isUnredacted: undefined } as const;
  const journal = await Journal.begin(hold, header, { queued, alongWith });
  if (journal) return { type: "open", journal, isUnattended: isScheduled(header) };
  if (handover || queued || (await hold.backend.run(options.runId))) return AGAIN;
  throw new StoreError("run_not_found", "The conversation that this run goes on from was deleted. Run it again.");
}

/** Those that the run has not stored. */
function newRedactors({ header }: Past, { redactors = [] }: Program<unknown>): readonly Redactor[] {
  return sameJson(header.redacts, rulesOf(redactors)) ? withoutRules(redactors) : redactors;
}

function isBlocked(handover: object): handover is Blocked {
  return "blocker" in handover;
}

function claimantFor({ options, waiter }: Request, header: Header, queued: RunRow | undefined): Claimant {
  const route = queued?.route ?? routeOf(header);
  const waits = queued !== undefined || header.whenBusy !== undefined;
  const passes = (row: RunRow): boolean => !waits || waiter.passed.has(row.id) || isLeftBehind(row, { route });
  return { runId: options.runId, whenBusy: header.whenBusy, passes };
}

function headerFor({ program, options }: Request): Header {
  const { owner, tenant, origins, deps, provider } = options;
  const needsCaller = deps !== undefined || provider !== undefined || undefined;
  const budget = mergeLimits(undefined, options.budget);
  const cwd = globalThis.process?.cwd?.();
  return {
    ...program.header,
    redacts: rulesOf(program.redactors),
    owner,
    tenant,
    budget,
    quotas: checkedQuotas(options.quota),
    cwd,
    origins,
    needsCaller,
    ...storedMetadata(options.metadata),
  };
}

/** A message keeps what it was sent with, where the call that begins it says nothing. */
function definedFields(header: Header): Header {
  // It has the fields that a header must have.
  return Object.fromEntries(Object.entries(header).filter(([, value]) => value !== undefined)) as unknown as Header;
}

function sentInput(stored: Header, { header, givenInput }: Program<unknown>): Json {
  return givenInput !== undefined && wasSent(stored, givenInput) ? givenInput : header.input;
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

function runBusy(runId: string): StoreError {
  return new StoreError("run_busy", `Run ${runId} is being driven by another call or process. Wait for it to end.`);
}
