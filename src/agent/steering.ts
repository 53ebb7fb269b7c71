/** Takes the messages that are to steer a working run out of its session's mailbox. */
import { inherited, isSameOwner, whose, type Whose } from "../journal/whose.ts";
import type { Json } from "../util/json.ts";
import type { Backend, RunRow, RunWrite } from "../journal/backend.ts";
import { isAsExpected } from "../journal/commit-rules.ts";
import type { News } from "../journal/entry.ts";
import { readHeader } from "../journal/journal.ts";
import { TURN_STEP } from "../journal/keys.ts";
import { QUEUED } from "../journal/labels.ts";
import { Masking } from "../journal/masking.ts";
import type { Scope } from "../journal/scope.ts";
import { step } from "../journal/step.ts";
import { joiningWrite } from "../sessions/mailbox.ts";
import { messageOf } from "../sessions/stored-run.ts";
import { redactMessage } from "../core/redaction.ts";
import { refusalOfInput } from "./hooks.ts";
import { hookCaller, type LoopState } from "./loop-state.ts";

interface Mailbox {
  readonly backend: Backend;
  /** The session's unfinished runs. */
  readonly rows: readonly RunRow[];
  /** Whether new messages may join at this turn. Those that have joined it before are given in any case. */
  readonly maySteer: boolean;
}

interface Taken {
  readonly news: News["messages"][number];
  readonly write: RunWrite;
}

/** Adds the turn's steering messages to the conversation. Says whether the model has one to answer. */
export async function takeSteering<Deps>(turn: Scope, state: LoopState<Deps>, mailbox: Mailbox): Promise<boolean> {
  const rows = mailbox.maySteer ? steeringRows(turn, mailbox.rows) : [];
  if (rows.length === 0 && !turn.has(TURN_STEP.news)) return false;
  const { messages } = await step(turn, { key: TURN_STEP.news, onCrash: "rerun" }, (scope) =>
    join(scope, state, { backend: mailbox.backend, rows }),
  );
  await finishJoining(turn, mailbox, messages);
  const heard = messages.filter(({ refused }) => refused === undefined);
  for (const { message } of heard) state.conversation.add(message);
  const prompts = heard.filter(({ message, isNote }) => message.role === "user" && !isNote);
  for (const { runId: id, message } of prompts) {
    state.conversation.prompts.push({ id, message });
    state.conversation.prompt = message;
  }
  return prompts.length > 0;
}

/** Appended messages ask for no reply, so they are taken only with a later message that does. */
function steeringRows({ env: { run } }: Scope, rows: readonly RunRow[]): RunRow[] {
  // A message is erased with its owner's runs, so no other run may hold it.
  const own = whose(run.journal?.past.header);
  const isOwn = (message: Whose): boolean => isSameOwner(own, inherited(message, own));
  const queued = rows.filter(
    (row) => row.kind === QUEUED && isOwn(row) && (row.whenBusy === "steer" || row.whenBusy === "append"),
  );
  // A message that has been sent a signal needs a run of its own to receive it, and keeps its place in the order.
  const signalled = queued.findIndex(({ wakeAt }) => wakeAt !== undefined);
  const free = signalled === -1 ? queued : queued.slice(0, signalled);
  return free.slice(0, free.findLastIndex(({ whenBusy }) => whenBusy === "steer") + 1);
}

/** The step's result is stored in the one transaction that takes its messages out of the mailbox. */
async function join<Deps>(
  scope: Scope,
  state: LoopState<Deps>,
  { backend, rows }: Pick<Mailbox, "backend" | "rows">,
): Promise<News> {
  const { id: hostId, journal } = scope.env.run;
  const caller = hookCaller(state);
  let taken: Taken[] = [];
  for (const row of rows) {
    const [first] = await backend.entries(row.id, 0, 1);
    if (first?.type !== "opened" || first.kind !== QUEUED) continue;
    const header = new Masking().reveal(first);
    const message = redactMessage(scope.env.redactors, messageOf(header));
    const place = scope.child(encodeURIComponent(row.id));
    const refused = header.whenBusy === "steer" ? await refusalOfInput(place, caller, message) : undefined;
    const news = { runId: row.id, at: row.createdAt, message, refused, isNote: header.noteOn && true } as const;
    taken.push({ news, write: joiningWrite(row, header, { hostId, refused }) });
  }
  for (;;) {
    const news: News = { messages: taken.map((each) => each.news) };
    // Messages are plain JSON.
    const result = { type: "finished", key: scope.path, value: news as unknown as Json } as const;
    scope.isRecorded =
      (await journal?.commit({ append: [result] }, { runs: taken.map(({ write }) => write) })) !== undefined;
    if (scope.isRecorded) return news;
    // One of them has been cancelled, erased or signalled meanwhile.
    const now = await Promise.all(taken.map(async ({ write }) => backend.run(write.runId)));
    taken = taken.filter(({ write }, index) => isAsExpected(now[index], write));
  }
}

/** Format 2 took a message out of the mailbox in a write of its own, before which its process may have died. */
async function finishJoining(turn: Scope, { backend }: Mailbox, messages: News["messages"]): Promise<void> {
  const { id: hostId, journal } = turn.env.run;
  for (const { runId, refused } of journal?.past.header.format === 2 && turn.hasFinished(TURN_STEP.news)
    ? messages
    : []) {
    const row = await backend.run(runId);
    if (row?.kind !== QUEUED) continue;
    await backend.commit({ runs: [joiningWrite(row, await readHeader(backend, runId), { hostId, refused })] });
  }
}
