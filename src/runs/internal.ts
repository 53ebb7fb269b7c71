/** Internal, and free to change: what the built-in programs need of the engine, each for the reason above it. */
// The test kit wraps a backend to make it crash, and the studio plots activity.
export type { Activity, Backend, Commit, MaybePromise, RunRow } from "../journal/backend.ts";
// Readers add up spend as the engine does.
export { addUsage, limitReached, Meter, NO_LIMIT, NO_USAGE } from "../journal/budget.ts";
// The test kit has clocks of its own.
export { type Clock, REAL_CLOCK } from "../journal/clock.ts";
// A team's children outlive the call that spawned them, so they need a scope and not a context.
export { createContext, scopeOf } from "../journal/context.ts";
// The server checks all of the answers in a request before it gives one.
export { checkDecision } from "../journal/decision.ts";
// A wrapper gives the same outcomes as the run inside it.
export { answerOf, failedToStart, runIdFor } from "./drive.ts";
// The lock on a folder asks whether a process lives, as a claim on a run does.
export { isDriven, LEASE_MS, newDriver, type Process, releaseDriver, SIMULATED_PROCESS } from "../journal/driver.ts";
// A worker and `resume` build a run again from its header.
export type { Entry, EntryBody, Header } from "../journal/entry.ts";
// A response may have been lost if its run has been taken over.
export { handoversOf } from "../journal/epoch.ts";
// Every request is held to its caller.
export { isSameOwner, ownerKey, whose, type Whose } from "../journal/whose.ts";
export { checkedQuotas } from "../journal/quota.ts";
// `testContext` builds a scope without a run.
export { Failures } from "../journal/failures.ts";
export { cleanUpCrashedRun, earlierStepResults, keepOutOfJournal, whenRunEnds } from "./for-built-ins.ts";
// A team gathers the pauses of its children.
export { Frame, type Halt } from "../journal/frame.ts";
// A check copies a run with the conversation that it began from.
export { loadHistory } from "../sessions/history.ts";
// A worker and `resume` need the answers and limits that a run has so far.
export { readHeader, readPast } from "../journal/journal.ts";
// A worker puts its own keys back into a queued run's input.
export { keyMissing, Masking } from "../journal/masking.ts";
export { MemoryBackend } from "../journal/memory-backend.ts";
export { enclosing, Past } from "../journal/past.ts";
// A server that shuts down leaves its runs for the next.
export { released } from "../journal/time-limit.ts";
// `submit` checks its options before any worker sees them.
export { checkRunOptions } from "./run-options.ts";
// Pipelines and fixes are run as graphs are.
export { Runnable } from "./runnable.ts";
// The test kit stands between a step and its body.
export { type Intercepted, type Interceptor, type ReplayWatcher, Scope } from "../journal/scope.ts";
// A copy of a run is erased with it.
export { isSubmitted, isUnfinished, ORIGINS, originsOfCopy, QUEUED, ROUTES } from "../journal/labels.ts";
export { type OtherCall, StoreInside } from "./for-servers.ts";
// The test kit makes stores with its own backend and clock.
export { Store } from "./store.ts";
// Errors are stored in recordings and in a team's moves as they are in a run.
export { reviveError, storeError, toError } from "../journal/stored-error.ts";
export { storedOutcome } from "./outcome-of.ts";
// A schedule queues its runs in one transaction.
export { newRunId } from "../journal/run-id.ts";
export { postingWrite } from "../sessions/mailbox.ts";
// A simulation counts spend by the same days as the ledger.
export { dayOf } from "../journal/ledger.ts";
export { RACE_WINNER } from "../journal/race.ts";
// Memory and documents are kept on a store's shelves.
export * from "../journal/shelves.ts";
