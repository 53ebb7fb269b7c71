// The last release of format 1 leaves runs in PostgreSQL and Temporal, and today's build takes them up.
import { callTool } from "agentlite/testing";
import { afterAll, beforeAll, expect, test } from "vitest";
import { MIGRATIONS } from "../../src/stores/postgres-schema.ts";
import { root as today } from "../support/basics.ts";
import { approving, builtRelease, deployment } from "../support/release.ts";
import { startPostgres, startTemporal } from "../support/services.ts";

const release = builtRelease();
let postgres, temporal;
beforeAll(async () => {
  postgres = await startPostgres();
  temporal = await startTemporal();
});
afterAll(() => Promise.all([postgres?.stop(), temporal?.stop()]));

const [RESERVE, PAY] = [callTool("reserve"), callTool("pay")];

/** A deployment with a database and a queue of its own. Temporal's ids are shared, so its run has the queue's name. */
async function cluster(queue, replies, settings = {}) {
  const store = await postgres.database();
  const place = { store, runId: queue, temporal: { address: temporal.address, queue } };
  const site = await deployment({ main: replies }, { ...place, ...settings });
  return {
    ...site,
    format: async () => (await postgres.sql("SELECT version FROM agentlite_format", store))[0].version,
    /** Submits a run, and has a worker of the release take it to its pause and then stop. */
    pauseOnRelease: async () => {
      const worker = site.start(release, "work");
      await site.act(release, "submit");
      const paused = await site.act(release, "follow");
      worker.child.kill("SIGTERM");
      expect([paused.status, (await worker.done).code]).toEqual(["paused", 0]);
      return paused;
    },
  };
}

test("a session in PostgreSQL keeps its spend, outlasts pruning, and goes on, as does its fork", async () => {
  const { act, format, effects, lastHeard } = await cluster("none", [
    "One.",
    RESERVE,
    PAY,
    "Two.",
    "Three.",
    "Forked.",
  ]);
  const say = (library, input, more = {}) => act(library, "run", { input, runId: input, session: "s", ...more });
  await say(release, "First.");
  await act(release, "fork", { session: "s", to: "fork" });
  const paused = await say(release, "Second.");
  expect(await format()).toBe(1);

  expect(await act(today, "usage")).toMatchObject([{ modelCalls: 3, inputTokens: 30, outputTokens: 15 }]);
  await act(today, "prune");
  expect(await say(today, "Second.", { decisions: approving(paused) })).toMatchObject({ answer: "Two." });
  await say(today, "Third.");
  expect(lastHeard()).toEqual(["First.", "One.", "Second.", "reserve: done", "pay: done", "Two.", "Third."]);
  await say(today, "Other.", { session: "fork" });
  expect(lastHeard()).toEqual(["First.", "One.", "Other."]);
  expect([effects(), await format()]).toEqual([["reserve", "pay"], MIGRATIONS.length]);
});

test("a workflow that an old worker paused is finished by a new one", async () => {
  const graph = { program: "graph", input: { notes: [] } };
  const { act, start, pauseOnRelease, format, effects, asked } = await cluster(
    "paused",
    [RESERVE, PAY, "Bought."],
    graph,
  );
  const { waits } = await pauseOnRelease();
  expect([effects().sort(), await format()]).toEqual([["count", "count", "label", "reserve"], 1]);

  start(today, "work");
  expect(await act(today, "decide", { waitId: waits[0].id })).toBe(true);
  expect(await act(today, "follow")).toMatchObject({
    answer: { notes: ["count: done", "count: done", "Bought.", "label: done", "close: done"] },
    usage: { modelCalls: 3, inputTokens: 30 },
  });
  expect([effects().slice(4), asked().length, await format()]).toEqual([["pay", "close"], 3, MIGRATIONS.length]);
});

test("a new worker takes over from an old one that was killed in a tool", async () => {
  const { act, start, effects, lastHeard } = await cluster("killed", [RESERVE, callTool("mail"), "Unsure."]);
  await act(release, "submit");
  expect(await act(release, "work", { dieAfter: "mail" })).toBe("killed");

  start(today, "work");
  expect(await act(today, "follow")).toMatchObject({ answer: "Unsure.", usage: { modelCalls: 3 } });
  expect(effects()).toEqual(["reserve", "mail"]);
  expect(lastHeard()).toEqual(["Go.", "reserve: done", expect.stringContaining("may or may not have taken effect")]);
});

test("a run that the release queued, and no worker began, is run by a new one", async () => {
  const { act, start, lastHeard } = await cluster("queued", ["Done."]);
  await act(release, "submit", { input: "Later." });

  start(today, "work");
  expect([await act(today, "follow"), lastHeard()]).toMatchObject([{ answer: "Done." }, ["Later."]]);
});

test("a new message passes the workflow that an old worker paused in its session, which then comes back", async () => {
  const { act, start, pauseOnRelease, effects } = await cluster("session", [PAY, "Not yet.", "Paid."], {
    session: "s",
  });
  const { waits } = await pauseOnRelease();

  start(today, "work");
  await act(today, "submit", { runId: "next", input: "Well?" });
  expect(await act(today, "follow", { runId: "next" })).toMatchObject({ answer: "Not yet." });
  await act(today, "decide", { waitId: waits[0].id });
  expect([await act(today, "follow"), effects()]).toMatchObject([{ answer: "Paid." }, ["pay"]]);
});
