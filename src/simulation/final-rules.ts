/** The rules that can be judged only when a history has settled, from the store and from what the server then shows. */
import { extractText } from "../index.ts";
import { isAgent } from "../runner/internal.ts";
import { isUnfinished, type RunRow, Store } from "../runs/internal.ts";
import { clientIdOf } from "../server/internal.ts";
import { list, record, sameJson, text } from "../util/index.ts";
import { outermostCallOf } from "../views/internal.ts";
import { Dice } from "./history.ts";
import type { Ledger, Message, Wish } from "./ledger.ts";
import { nameOf } from "./people.ts";
import type { Stage } from "./stage.ts";
import { chatPath, hasMark } from "./users.ts";
import { type Act, isYes } from "./witness.ts";
import { capitalized, describeCall, describeRun, quoted } from "./words.ts";

export async function checkFinalRules(stage: Stage): Promise<void> {
  checkActsOnce(stage);
  for (const row of stage.rows()) checkWaits(stage, row);
  checkErasures(stage);
  stage.spending.checkLedger(stage.disk.backend);
  stage.background?.checkFirings();
  const chats = new Map(
    stage.ledger.messages.flatMap((message) => (message.session ? [[message.session, message]] : [])),
  );
  for (const message of chats.values()) await checkChat(stage, message);
}

/** However often one message is sent, retried or regenerated, its runs between them make a call once. */
function checkActsOnce({ witness, ledger }: Stage): void {
  // A tool that has come to a wait has acted only in its steps, even if it had died on its way there before.
  const hasOnlyWaited = ({ row, key }: Act): boolean =>
    witness.acts.findLast((each) => each.row.id === row.id && each.key === key)?.end === "halted";
  const counts = ({ isTool, end, row, message }: Act): boolean =>
    isTool &&
    end !== "halted" &&
    message !== undefined &&
    !row.id.startsWith("fork_") &&
    ledger.wishesFor(row, "erase").length === 0;
  const acts = witness.acts.filter((act) => counts(act) && !hasOnlyWaited(act));
  for (const act of acts) {
    const isTwin = (other: Act): boolean =>
      other.row.id !== act.row.id && other.message === act.message && other.signature === act.signature;
    if (acts.some(isTwin))
      ledger.broken(
        "acts_once",
        `${capitalized(act.call)} has run twice for the one message ${quoted(act.message!.text)}.`,
      );
  }
}

function checkWaits(stage: Stage, row: RunRow): void {
  const { ledger, witness } = stage;
  if (isUnfinished(row) || mayHaveBeenEnded(stage, row)) return;
  const fold = stage.foldOf(row);
  // A run's own failure or limit ends the waits beside it, and a team's lead may cancel a member that waits.
  if (fold.ending?.reason !== "cancelled" && !/^(quota|max_(tokens|cost|model_calls))$/.test(fold.ending?.reason ?? ""))
    return;
  const stops = ledger.wishesFor(row, "stop");
  for (const { wait, isOpen, call } of fold.waits.values()) {
    const shownAt = witness.shownAt.get(`${row.id}/${wait.id}`);
    if (shownAt === undefined || outermostCallOf(wait.id) === undefined) continue;
    // A late reply stands behind the messages that were sent before it, so a rewind to one of those drops it.
    const isDropped = ({ message: target }: Wish): boolean => target !== undefined && target.sentAt < shownAt;
    if (fold.returns.length > 0 && ledger.wishesFor(row, "rewind").some(isDropped)) continue;
    const what =
      wait.kind === "question"
        ? `The question ${quoted(wait.question)}`
        : `The wait for ${describeCall(wait.name, wait.arguments)}`;
    // A Stop is meant for the reply that is being written, even if that comes to a wait at the same moment.
    const wasInReply = stops.some(({ from, to }) => from <= shownAt && shownAt <= to);
    // Its call was entered for the signal, and the process died before that was taken. The call then ended, as uncertain.
    const around = fold.calls.get(outermostCallOf(wait.id) ?? "");
    const hasDiedInCall = wait.kind === "signal" && around?.status === "finished" && around.facts?.isUncertain === true;
    if (isOpen && !wasInReply && !hasDiedInCall && !wait.id.includes(":outage-")) {
      ledger.broken("keeps_waits", `${what} has ended with its run, though nobody answered it or cancelled that.`);
    }
    const approval = ledger
      .wishesFor(row, "decide")
      .find(({ waitId, isGranted, decision }) => waitId === wait.id && isGranted && isYes(decision));
    const isStillToRun = call?.status === "new" && around?.status !== "withdrawn";
    if (approval && isStillToRun && !stops.some(({ to }) => to >= approval.from)) {
      ledger.broken(
        "keeps_waits",
        `${capitalized(describeCall(call.name, call.input))} was approved, and has never run.`,
      );
    }
  }
}

/** Whether somebody has asked for something that ends this very run. */
function mayHaveBeenEnded({ ledger, disk }: Stage, row: RunRow): boolean {
  if (ledger.wishesFor(row, "cancel").length > 0 || ledger.wishesFor(row, "erase").length > 0) return true;
  const own = ledger.messagesIn(JSON.stringify(disk.backend.entries(row.id)));
  const isEarlier = (message: Message, target: Message | undefined): boolean =>
    (message.acceptedAt ?? Infinity) < (target?.sentAt ?? 0) && !mayHaveMoved(ledger, message);
  return ledger
    .wishesFor(row, "rewind")
    .some(({ message: target }) => own.length === 0 || !own.every((each) => isEarlier(each, target)));
}

function checkErasures(stage: Stage): void {
  const { ledger, disk } = stage;
  const erasures = ledger.wishes.filter(({ kind, isGranted }) => kind === "erase" && isGranted);
  if (erasures.length === 0) return;
  const runs = stage.rows().map((row) => ({ place: describeRun(row), data: [row, disk.backend.entries(row.id)] }));
  const memories = disk.shelves().map((shelf) => ({
    place: `the memory of ${nameOf(shelf)}`,
    data: disk.backend.readShelf(shelf, "passages", {}),
  }));
  for (const { place, data } of [...runs, ...memories]) {
    for (const message of ledger.messagesIn(JSON.stringify(data))) {
      const sends = ledger.wishes.filter((wish) => wish.kind === "send" && wish.message === message);
      const covers = erasures.filter(
        ({ owner, session }) => owner === message.owner || (session !== undefined && session === message.session),
      );
      if (!covers.some(({ from }) => sends.every(({ to }) => to < from))) continue;
      ledger.broken("keeps_apart", `${quoted(message.text)} was erased, and is still in ${place}.`);
    }
  }
}

async function checkChat(stage: Stage, { owner, agent, session = "" }: Message): Promise<void> {
  const { ledger, client, witness } = stage;
  const loaded = await client.send({ who: owner, route: `GET ${chatPath({ agent })}` }, new Dice(0));
  if (loaded.status !== 200)
    return ledger.broken("tells_truth", `${capitalized(owner)}'s chat cannot be loaded: ${loaded.text}`);
  const page = list(record(JSON.parse(loaded.text)).messages).map(record);
  const partsOf = (message: Record<string, unknown>): Record<string, unknown>[] => list(message.parts).map(record);
  const said = page
    .filter(({ role }) => role === "user")
    .map((message) =>
      partsOf(message)
        .map((part) => text(part.text))
        .join(""),
    );

  const shown = said.flatMap((words) => ledger.messagesIn(words));
  const accepted = ledger.messages.filter(
    (message) => message.session === session && hasMark(stage, message) && mustBeInChat(stage, message),
  );
  for (const message of accepted) {
    const times = shown.filter((each) => each === message).length;
    if (times !== 1)
      ledger.broken("answers_all", `${quoted(message.text)} was accepted, and is in its chat ${times} times.`);
    const overtaker = accepted.find(
      (other) =>
        message.acceptedAt! < other.sentAt && shown.includes(other) && shown.indexOf(other) < shown.indexOf(message),
    );
    if (overtaker)
      ledger.broken(
        "answers_all",
        `${quoted(overtaker.text)} stands before ${quoted(message.text)}, which came first.`,
      );
  }
  // A graph has no transcript, and its steps have no cards.
  if (!isAgent(stage.cluster.agents[agent]!)) return;
  if (page.at(-1)?.role === "user")
    ledger.broken("answers_all", `${quoted(said.at(-1)!)} has no reply, and is not shown as failed or stopped.`);

  const transcript = (await new Store(stage.disk.backend).getTranscript(session)) ?? [];
  const transcribed = transcript.filter(({ role }) => role === "user").map((message) => extractText(message));
  if (!sameJson(transcribed, said))
    ledger.broken("tells_truth", `${capitalized(owner)}'s page and getTranscript have different messages.`);

  const cards = page.flatMap(partsOf).map(({ type }) => text(type));
  const isShown = ({ row, key, isTool, end }: Act): boolean =>
    row.session === session && isTool && end === "returned" && outermostCallOf(key) === key;
  const acts = ledger.wishesFor({ id: "", session, owner }, "erase").length > 0 ? [] : witness.acts.filter(isShown);
  for (const { name, call } of acts) {
    const ran = new Set(acts.flatMap((act) => (act.name === name ? `${act.row.id}/${act.key}` : [])));
    if (cards.filter((type) => type === `tool-${name}`).length >= ran.size) continue;
    ledger.broken("tells_truth", `${capitalized(call)} has run, and ${owner}'s page does not show it.`);
  }
}

/** It was accepted, and no rewind or erasure that may have come after it was meant to take it out. */
function mustBeInChat({ ledger }: Stage, message: Message): boolean {
  if (mayHaveMoved(ledger, message)) return false;
  const { session, owner, sentAt, acceptedAt, mayBeGone } = message;
  const later = (["erase", "rewind"] as const).flatMap((kind) => ledger.wishesFor({ id: "", session, owner }, kind));
  const isSpared = (target: Message | undefined): boolean =>
    target === message || (acceptedAt ?? Infinity) < (target?.sentAt ?? 0);
  return (
    acceptedAt !== undefined &&
    !mayBeGone &&
    later.every(
      ({ from, to, message: target }) =>
        to < sentAt || isSpared(target) || (message.isEdit && target?.id === message.id && from > sentAt),
    )
  );
}

/** A stopped message that staff resume moves to where the chat then stands, and so has no known place. */
function mayHaveMoved({ wishes }: Ledger, message: Message): boolean {
  return wishes.some(({ kind, runId }) => kind === "resume" && runId !== undefined && clientIdOf(runId) === message.id);
}
