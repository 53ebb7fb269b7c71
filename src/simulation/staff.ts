/** What the staff do with the customers' runs. */
import type { Decision, JsonObject } from "../index.ts";
import { isUnfinished, type RunRow } from "../runs/internal.ts";
import { record } from "../util/index.ts";
import type { Call } from "./client.ts";
import type { Dice } from "./history.ts";
import { STAFF } from "./people.ts";
import type { OpenWait, Stage } from "./stage.ts";
import { describeCall, describeRun, quoted } from "./words.ts";

export type Verdict = "approve" | "edit" | "deny";

export async function answerSome(stage: Stage, dice: Dice, verdict: Verdict): Promise<void> {
  const open = dice.pick(stage.openWaits().filter(({ wait }) => wait.kind !== "timer"));
  if (open) await answer(stage, open, { dice, verdict });
}

export async function answer(
  stage: Stage,
  { row, wait }: OpenWait,
  { dice, verdict }: { dice: Dice; verdict: Verdict },
): Promise<void> {
  const { ledger } = stage;
  if (wait.kind === "signal") {
    ledger.tell(`Staff send the signal "${wait.name}".`);
    return onRun(stage, row, { route: "signal", body: { channel: wait.name, value: {} } }, dice);
  }
  let decision: Decision = verdict !== "deny";
  if (wait.kind === "question") {
    decision = dice.pick(wait.options ?? []) ?? "Yes.";
    ledger.tell(`Staff answer ${quoted(wait.question)} with ${quoted(decision)}.`);
  } else if (wait.kind === "client") {
    decision = verdict === "deny" ? false : "{}";
    ledger.tell(`The browser ${decision ? "runs" : "fails to run"} ${describeCall(wait.name, wait.arguments)}.`);
  } else {
    const edited = verdict === "edit" && wait.kind === "approval" ? changed(wait.arguments) : undefined;
    if (edited) decision = { approved: true, arguments: edited };
    const what = `${wait.kind === "rerun" ? "another try at " : ""}${describeCall(wait.name, edited ?? wait.arguments)}`;
    ledger.tell(`Staff ${edited ? "edit and approve" : decision ? "approve" : "deny"} ${what}.`);
  }
  const wishes = [ledger.wish({ kind: "decide", runId: row.id, waitId: wait.id, decision })];
  await onRun(stage, row, { route: "answer", body: { waitId: wait.id, decision }, wishes }, dice);
}

export async function cancel(stage: Stage, dice: Dice): Promise<void> {
  const row = dice.pickRecent(stage.rows().filter((each) => isUnfinished(each) && each.whenBusy !== "append"));
  if (!row) return;
  stage.ledger.tell(`Staff cancel ${describeRun(row)}.`);
  await onRun(stage, row, { route: "cancel", wishes: [stage.ledger.wish({ kind: "cancel", runId: row.id })] }, dice);
}

export async function resume(stage: Stage, dice: Dice): Promise<void> {
  const row = dice.pickRecent(stage.rows().filter(({ status }) => status === "failed" || status === "stopped"));
  if (!row) return;
  stage.ledger.tell(`Staff resume ${describeRun(row)}.`);
  await onRun(stage, row, { route: "resume", wishes: [stage.ledger.wish({ kind: "resume", runId: row.id })] }, dice);
}

export async function fork(stage: Stage, dice: Dice): Promise<void> {
  const steps = stage
    .rows()
    .flatMap((row) =>
      stage.disk.backend.entries(row.id).flatMap((entry) => (entry.type === "started" ? { row, at: entry.key } : [])),
    );
  const { row, at } = dice.pick(steps) ?? {};
  if (!row) return;
  stage.ledger.tell(`Staff fork ${describeRun(row)} at ${at}.`);
  await onRun(stage, row, { route: "fork", body: { at } }, dice);
}

export async function erase({ ledger, client, cluster, owners, callerNamed }: Stage, dice: Dice): Promise<void> {
  const name = dice.pick(owners)!;
  const { owner, tenant } = callerNamed(name);
  const isWholeTenant = tenant !== undefined && dice.chance(0.3);
  const names = isWholeTenant ? owners.filter((each) => callerNamed(each).tenant === tenant) : [name];
  ledger.tell(`Staff erase all of ${isWholeTenant ? `the data of ${name}'s tenant` : `${name}'s data`}.`);
  for (const message of ledger.messages) if (names.includes(message.owner)) message.mayBeGone = true;
  const wishes = names.map((each) =>
    ledger.wish({ kind: "erase", owner: each, tenant: isWholeTenant ? tenant : undefined }),
  );
  const target = isWholeTenant ? { tenant } : { owner, ...(tenant !== undefined && { tenant }) };
  const server = cluster.some(dice);
  // One that has failed stays open in the ledger, as nobody knows how far it came.
  const erased = await client.on(server, () => server.store.erase(target).catch(() => undefined));
  for (const wish of erased ? wishes : []) Object.assign(wish, { to: ledger.now(), isGranted: true });
}

async function onRun({ client }: Stage, { id }: RunRow, call: Omit<Call, "who">, dice: Dice): Promise<void> {
  await client.send({ ...call, who: STAFF, route: `POST /runs/${encodeURIComponent(id)}/${call.route}` }, dice);
}

/** The arguments with their first number or text changed. */
function changed(given: unknown): JsonObject | undefined {
  // A wait's arguments are JSON.
  const fields = record(given) as JsonObject;
  for (const [name, value] of Object.entries(fields)) {
    if (typeof value === "number") return { ...fields, [name]: value + 1 };
    if (typeof value === "string") return { ...fields, [name]: `${value}!` };
  }
  return undefined;
}
