// Each test has the last release of format 1 leave something behind, and today's build take it up.
import { readFileSync } from "node:fs";
import { callTool } from "agentlite/testing";
import { expect, test } from "vitest";
import { loadDriver } from "../../src/stores/sqlite-driver.ts";
import { MIGRATIONS } from "../../src/stores/sqlite-schema.ts";
import { root as today, tempDir } from "../support/basics.ts";
import { startNode } from "../support/cli.ts";
import { TOKEN } from "../support/github.ts";
import { DONE, FIX, forgeWith, PULL, TEST, triage, verdict } from "../support/pipelines.ts";
import { approving, builtRelease, deployment, KILL } from "../support/release.ts";

const release = builtRelease();
const Driver = loadDriver();

function formatOf(path) {
  const db = new Driver(path);
  const [row] = db.prepare("SELECT user_version FROM pragma_user_version").all() as any[];
  db.close();
  return row.user_version;
}

const [RESERVE, PAY, MAIL] = [callTool("reserve"), callTool("pay"), callTool("mail")];
const BUY = [RESERVE, PAY, "Bought."];

test("an agent that paused for an approval finishes, and the release then refuses the store", async () => {
  const { act, start, store, effects, lastHeard } = await deployment({ main: BUY });
  const paused = await act(release, "run");
  expect([paused.status, effects(), formatOf(store)]).toEqual(["paused", ["reserve"], 1]);

  expect(await act(today, "run")).toMatchObject({ status: "paused", waits: paused.waits });
  expect(await act(today, "run", { decisions: approving(paused) })).toMatchObject({
    answer: "Bought.",
    usage: { modelCalls: 3, inputTokens: 30, outputTokens: 15 },
  });
  expect([effects(), formatOf(store)]).toEqual([["reserve", "pay"], MIGRATIONS.length]);
  expect(lastHeard()).toEqual(["Go.", "reserve: done", "pay: done"]);
  expect((await start(release, "run").done).stderr).toContain("store_too_new");
});

test("an agent that was killed in a tool tells the model, and does not run the tool again", async () => {
  const { act, effects, lastHeard } = await deployment({ main: [RESERVE, MAIL, "Unsure."] });
  expect(await act(release, "run", { dieAfter: "mail" })).toBe("killed");

  expect(await act(today, "run")).toMatchObject({ answer: "Unsure.", usage: { modelCalls: 3 } });
  expect(effects()).toEqual(["reserve", "mail"]);
  expect(lastHeard()).toEqual(["Go.", "reserve: done", expect.stringContaining("may or may not have taken effect")]);
});

test("a killed tool that may run again keeps its idempotency key and its finished steps", async () => {
  const { act, effects } = await deployment({ main: [callTool("ship"), "Shipped."] });
  expect(await act(release, "run", { dieAfter: "ship" })).toBe("killed");
  const [, shipment] = effects();

  expect(await act(today, "run")).toMatchObject({ answer: "Shipped.", usage: { modelCalls: 2 } });
  expect(effects()).toEqual(["pack", shipment, shipment]);
});

test("the release's question whether to run a killed tool again can be answered", async () => {
  const { act, effects } = await deployment({ main: [callTool("print"), "Printed."] });
  expect(await act(release, "run", { dieAfter: "print" })).toBe("killed");
  const paused = await act(release, "run");
  expect([paused.waits, effects()]).toMatchObject([[{ kind: "rerun" }], ["print"]]);

  expect(await act(today, "run", { decisions: approving(paused) })).toMatchObject({ answer: "Printed." });
  expect(effects()).toEqual(["print", "print"]);
});

test("a key that the release masked is itself again in the approved call", async () => {
  const apiKey = "sk-not-for-the-store";
  const replies = { main: [callTool("login", { key: apiKey }), "Logged in."] };
  const { act, store, effects } = await deployment(replies, { apiKey, input: `Log in with ${apiKey}.` });
  const paused = await act(release, "run");

  expect(await act(today, "run", { decisions: approving(paused) })).toMatchObject({ answer: "Logged in." });
  expect(effects()).toEqual([`login ${apiKey}`]);
  expect(readFileSync(store, "latin1")).not.toContain(apiKey);
});

test("the command approves a run that the release's command paused", async () => {
  const write = callTool("write", { path: "note.txt", content: "Hello" });
  const { folder, store, baseUrl, asked } = await deployment({ main: [write, "Written."] });
  const command = (library, ...args) =>
    startNode([`${library}/dist/cli/bin.js`, ...args, "--store", store], {
      cwd: folder,
      stdio: ["ignore", "pipe", "pipe"],
    }).done;
  const paused = await command(release, "run", "Write.", "--model", "openai/main", "--base-url", baseUrl);
  const runId = /approve (\S+)/.exec(paused.stderr)![1];

  expect(await command(today, "approve", runId)).toMatchObject({ code: 0, stdout: "Written.\n" });
  expect([readFileSync(`${folder}/note.txt`, "utf8"), asked().length]).toEqual(["Hello", 2]);
});

/** Session "s" has two answered messages and a third that is paused, and "fork" has the first of them. */
async function pausedSession(...laterReplies) {
  const site = await deployment({ main: ["One.", RESERVE, "Two.", PAY, ...laterReplies] });
  const say = (library, input, more = {}) => site.act(library, "run", { input, runId: input, session: "s", ...more });
  await say(release, "First.");
  await say(release, "Second.");
  await site.act(release, "fork", { session: "s", to: "fork", turns: 1 });
  const paused = await say(release, "Third.");
  expect(paused.status).toBe("paused");
  return { ...site, say, paused };
}
const SO_FAR = ["First.", "One.", "Second.", "reserve: done", "Two.", "Third."];

test("a session finishes its paused run, and it and its fork go on from their own messages", async () => {
  const { say, paused, effects, lastHeard } = await pausedSession("Three.", "Four.", "Forked.");

  expect(await say(today, "Third.", { decisions: approving(paused) })).toMatchObject({ answer: "Three." });
  expect(await say(today, "Fourth.")).toMatchObject({ answer: "Four." });
  expect(lastHeard()).toEqual([...SO_FAR, "pay: done", "Three.", "Fourth."]);
  expect(await say(today, "Other.", { session: "fork" })).toMatchObject({ answer: "Forked." });
  expect(lastHeard()).toEqual(["First.", "One.", "Other."]);
  expect(effects()).toEqual(["reserve", "pay"]);
});

test("a migrated session's spend is summed, and pruning keeps its messages", async () => {
  const { act, say, paused, lastHeard } = await pausedSession("Three.");

  expect(await act(today, "usage")).toMatchObject([{ modelCalls: 4, inputTokens: 40, outputTokens: 20 }]);
  await act(today, "prune");
  await say(today, "Third.", { decisions: approving(paused) });
  expect(lastHeard()).toEqual([...SO_FAR, "pay: done"]);
  expect(await act(today, "usage")).toMatchObject([{ modelCalls: 5 }]);
});

test("a new message to a paused session leaves its approval open", async () => {
  const { say, paused, effects, lastHeard } = await pausedSession("Not yet.", "Paid.");

  expect(await say(today, "Well?")).toMatchObject({ answer: "Not yet." });
  expect(lastHeard().join()).toMatch(/Third\.,.*waiting for a person.*calls of this conversation are open.*Well\?$/s);
  expect(await say(today, "Third.", { decisions: approving(paused) })).toMatchObject({ answer: "Paid." });
  expect(effects()).toEqual(["reserve", "pay"]);
});

const GRAPH = { program: "graph", input: { notes: [] } };
const NOTES = ["count: done", "count: done", "Bought.", "label: done", "close: done"];

test("a graph that paused in one of two branches, after a loop, finishes", async () => {
  const { act, effects, asked } = await deployment({ main: BUY }, GRAPH);
  const paused = await act(release, "run");
  expect(effects().sort()).toEqual(["count", "count", "label", "reserve"]);

  expect(await act(today, "run", { decisions: approving(paused) })).toMatchObject({ answer: { notes: NOTES } });
  expect([effects().slice(4), asked().length]).toEqual([["pay", "close"], 3]);
});

test("a graph that was killed in its last node runs only that node again", async () => {
  const { act, effects, asked } = await deployment({ main: [RESERVE, "Bought."] }, GRAPH);
  expect(await act(release, "run", { dieAfter: "close" })).toBe("killed");
  const before = effects();

  expect(await act(today, "run")).toMatchObject({ answer: { notes: NOTES } });
  expect([effects(), asked().length]).toEqual([[...before, "close"], 2]);
});

const LEAD = [
  callTool("agent__spawn", { agent: "buyer", prompt: "Buy." }),
  callTool("agent__collect", { id: "a1" }),
  "The buyer is done.",
];

test("a team whose child paused for an approval finishes", async () => {
  const { act, effects, asked, lastHeard } = await deployment({ main: LEAD, buyer: BUY }, { program: "team" });
  const paused = await act(release, "run");
  expect([paused.status, effects()]).toEqual(["paused", ["reserve"]]);

  expect(await act(today, "run", { decisions: approving(paused) })).toMatchObject({ answer: "The buyer is done." });
  expect([effects(), asked().length, asked("buyer").length]).toEqual([["reserve", "pay"], 3, 3]);
  expect(lastHeard().at(-1)).toContain("Bought.");
});

test("a team that was killed after its child had finished does not start the child again", async () => {
  const replies = { main: LEAD.toSpliced(2, 0, KILL as any), buyer: [RESERVE, "Bought."] };
  const { act, effects, asked } = await deployment(replies, { program: "team" });
  expect(await act(release, "run")).toBe("killed");

  expect(await act(today, "run")).toMatchObject({ answer: "The buyer is done." });
  expect([effects(), asked().length, asked("buyer").length]).toEqual([["reserve"], 4, 2]);
  expect(asked()[3].messages).toEqual(asked()[2].messages);
});

const swap = (to) => `double.sh\n<<<<<<< SEARCH\necho $(($1 + 2))\n=======\necho $(($1 ${to}))\n>>>>>>> REPLACE`;

/** A project whose test writes down each version of the code that it is run on. */
function fixing() {
  const tried = `${tempDir()}/tried.log`;
  const project = tempDir({
    "double.sh": "echo $(($1 + 2))\n",
    "test.sh": `cat double.sh >> ${tried}\ntest "$(sh double.sh 5)" = 10 || { echo "double.sh:1: wrong"; exit 1; }\n`,
  });
  return {
    settings: { program: "fix", input: {}, project },
    code: () => readFileSync(`${project}/double.sh`, "utf8"),
    tried: () => readFileSync(tried, "utf8").match(/[+*] \d/g),
  };
}

test("a fix that was killed with its second attempt on disk repeats only that trial", async () => {
  const { settings, code, tried } = fixing();
  const { act, asked } = await deployment({ main: [swap("* 3"), swap("* 2")] }, settings);
  expect(await act(release, "run", { dieAfter: "validate" })).toBe("killed");
  expect([code(), tried()]).toEqual(["echo $(($1 * 2))\n", ["+ 2", "* 3", "* 2"]]);

  expect((await act(today, "run")).answer.result).toMatchObject({ success: true, verified: true, attempts: 1 });
  expect([code(), tried(), asked().length]).toEqual(["echo $(($1 * 2))\n", ["+ 2", "* 3", "* 2", "* 2"], 2]);
});

async function resolving() {
  const { hub, workDir } = await forgeWith();
  const pipeline = { forges: [{ url: hub.url, token: TOKEN }], cwd: hub.clone, workDir };
  return { hub, settings: { program: "resolve", input: { target: "1" }, pipeline } };
}

test.each([
  ["between two edits", [triage("action_direct"), FIX, KILL, TEST, DONE, verdict("pass"), PULL]],
  ["after its review", [triage("action_direct"), FIX, TEST, DONE, verdict("pass"), KILL, PULL]],
])("resolve, killed %s, opens one pull request with both edits", async (_, replies) => {
  const { hub, settings } = await resolving();
  const { act, asked } = await deployment({ main: replies }, settings);
  expect(await act(release, "run")).toBe("killed");

  expect((await act(today, "run")).answer).toMatchObject({ sent: [{ kind: "pull_request" }] });
  expect([hub.pulls.map(({ title }) => title), asked().length]).toEqual([["Multiply in double"], replies.length]);
  expect(hub.remote("diff", "--name-only", "trunk", "agentlite/issue-1")).toBe("double.sh\ntest/five.sh");
});

test.each([
  ["an agent", { main: BUY }, () => ({})],
  ["a graph", { main: BUY }, () => GRAPH],
  ["a team", { main: LEAD, buyer: BUY }, () => ({ program: "team" })],
])("the release's recording of %s replays with no model call and no effect", async (_, replies, settings) => {
  const { act, effects, requests } = await deployment(replies, settings());
  const answer = await act(release, "replay");
  const recorded = effects();

  expect(await act(today, "replay")).toEqual(answer);
  expect([effects(), requests.length]).toEqual([recorded, Object.values(replies).flat().length]);
});

test("a recording whose requests were worded by the release parses, and says that it must be made again", async () => {
  const { act, start } = await deployment(
    { main: ["Read."] },
    { ...fixing().settings, program: "coder", input: "Go." },
  );
  await act(release, "replay");

  const { stderr } = await start(today, "replay").done;
  expect(stderr).toMatch(/makes a different request[^]*run again with AGENTLITE_RECORD=1/);
});
