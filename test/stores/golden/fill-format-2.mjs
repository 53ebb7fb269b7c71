// Made the golden stores of format 2, in a checkout of commit f1d3f4a: node fill-format-2.mjs FILE_OR_URL [TEMPORAL]
import { setTimeout as sleep } from "node:timers/promises";
import { openPostgresStore } from "agentlite/postgres";
import { createHandler } from "agentlite/server";
import { openSqliteStore } from "agentlite/sqlite";
import { connectTemporal, runWorker } from "agentlite/temporal";
import { desk } from "./desk.mjs";

const [place, address] = process.argv.slice(2);
const store = await (place.startsWith("postgres:") ? openPostgresStore(place) : openSqliteStore(place));
// The runs store the folder that they were started in.
process.chdir("/");
let finishWork;
const { support, hooked, survey } = desk({ work: () => new Promise((resolve) => (finishWork = resolve)) });
const say = (session, runId, text, more) => support.start(text, { store, session, runId, ...more }).outcome;
const APPROVAL = "turn-1/approval-1";

void say("joined", "j1", "work");
await sleep(300);
const steered = say("joined", "j2", "hurry", { whenBusy: "steer" });
await sleep(300);
finishWork("worked");
await steered;
await store.appendMessage("joined", { role: "assistant", content: "Sam here." });
await store.forkSession("joined", "forked", { turns: 2 });

await say("talked", "t1", "refund", { owner: "ann" });
await say("talked", "t2", "any news?", { whenBusy: "steer" });
await say("talked", "t3", "and now?", { whenBusy: "steer" });

await say("told", "d1", "refund");
await say("told", "d2", "any news?", { whenBusy: "steer" });
await support.resume("d1", { store, decisions: { [APPROVAL]: true } });
await store.forkRun("d1", { at: "turn-1/tool-1", asksFirst: true, metadata: { golden: "fork" } });

await say("handed", "h1", "transfer_to_billing");

const edit = { "turn-1/tool-1/approval-1": { approved: true, arguments: { euros: 12 } } };
await hooked.start("refund", { store, session: "edited", runId: "e1" }).outcome;
await hooked.resume("e1", { store, decisions: edit });
await hooked.start("refund", { store, session: "edited", runId: "e2" }).outcome;
await store.decide("e2", ...Object.entries(edit)[0]);

if (address) {
  const stop = new AbortController();
  const worker = runWorker({ address, store, programs: { support, survey }, signal: stop.signal });
  const client = await connectTemporal({ address, store });
  await client.follow(await client.submit("support", "refund", { runId: "w1", session: "worked" }));
  stop.abort();
  await worker;
  await client.submit("survey", {}, { runId: "w2" });
  await client.send("w2", "notes", "early");
}

const authenticate = () => ({ owner: "bob" });
const handler = createHandler({ agents: { support, survey }, store, authenticate, resumes: () => false, log() {} });
async function post(agent, id, text, trigger) {
  const messages = [{ id, role: "user", parts: [{ type: "text", text }] }];
  const init = { method: "POST", headers: { "content-type": "application/json" } };
  const body = JSON.stringify({ id: "c1", messages, trigger });
  await (await handler.fetch(new Request(`http://localhost/agents/${agent}/chat`, { ...init, body }))).text();
}
await post("support", "m1", "hello");
await post("support", "m1", "hello", "regenerate-message");
await post("support", "m2", "refund");
await post("support", "m3", "any news?");
await post("survey", "m1", "{}");

// The process ends here as in a crash: in a tool, with messages queued behind it.
void say("queued", "q1", "work");
await sleep(300);
void say("queued", "q2", "second", { whenBusy: "queue" });
await sleep(300);
await store.send("q2", "notes", "early");
await store.appendMessage("queued", { role: "assistant", content: "One moment." });
await store.close();
process.exit(0);
