import { readFileSync } from "node:fs";
import { Agent } from "agentlite";
import { openPostgresStore } from "agentlite/postgres";
import { MockProvider } from "agentlite/testing";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { storeConformance } from "../stores/conformance.ts";
import { format2Tests } from "../stores/format-2.ts";
import { programs } from "../stores/golden/program.mjs";
import { outsideReaderTests } from "../stores/outside-readers.ts";
import { shelfTests } from "../stores/shelves.ts";
import { calls, chdir, lines, root, simple, tempDir } from "../support/basics.ts";
import { cli } from "../support/cli.ts";
import { callsTool, modelServer, says } from "../support/server.ts";
import { freePort, startPostgres } from "../support/services.ts";

let postgres;
beforeAll(async () => void (postgres = await startPostgres()));
afterAll(() => postgres?.stop());

async function open(url?) {
  const store = await openPostgresStore(url ?? (await postgres.database()));
  onTestFinished(() => store.close());
  return store;
}

describe("the PostgreSQL store", () => {
  storeConformance(open);
  outsideReaderTests(open);
  format2Tests(async () => {
    const url = await postgres.database();
    await postgres.sql(readFileSync(`${root}/test/stores/golden/format-2.sql`, "utf8"), url);
    return open(url);
  });
});

describe("the PostgreSQL store with pgvector", () =>
  shelfTests(async () => {
    const url = await postgres.database();
    await postgres.sql("CREATE EXTENSION vector", url);
    return open(url);
  }));

test.each([undefined, "format-1", "format-2"])(
  "a database that publishes all its tables takes a store (from %s)",
  async (golden) => {
    const url = await postgres.database();
    if (golden) await postgres.sql(readFileSync(`${root}/test/stores/golden/${golden}.sql`, "utf8"), url);
    await postgres.sql("CREATE PUBLICATION everything FOR ALL TABLES", url);
    const store = await open(url);
    await new Agent({ provider: new MockProvider(["Hello."]) }).run("Hi", { store, session: "new", owner: "new" });
    expect((await store.erase({ owner: "new" })).runs).toHaveLength(1);
  },
);

test("a migration outlasts the limit on a query's time", async () => {
  const url = await postgres.database("limited");
  await postgres.sql(readFileSync(`${root}/test/stores/golden/format-2.sql`, "utf8"), url);
  const slow = "CREATE FUNCTION dawdle() RETURNS event_trigger AS 'BEGIN PERFORM pg_sleep(0.1); END' LANGUAGE plpgsql";
  await postgres.sql(`${slow}; CREATE EVENT TRIGGER dawdling ON ddl_command_end EXECUTE FUNCTION dawdle()`, url);
  await postgres.sql("ALTER DATABASE limited SET statement_timeout = 80");
  expect(await (await open(url)).getRun("t1")).toMatchObject({ status: "paused" });
});

const first = { type: "opened", kind: "k", name: "n", input: null } as const;
const creating = (runId) => ({ runId, from: "new", header: first, set: { status: "running", epoch: 1 } }) as const;
const lease = { runId: "r", epoch: 1 };

test("of machines that race, one migrates, one claims, one answers and one takes a session", async () => {
  const url = await postgres.database();
  const backends = (await Promise.all(Array.from({ length: 5 }, () => open(url)))).map(({ backend }) => backend);
  const winners = async (act) => (await Promise.all(backends.map(act))).filter(Boolean).length;
  expect(await winners((each) => each.commit({ runs: [creating("r")] }))).toBe(1);
  expect(
    await winners((each) =>
      each.commit({ runs: [{ runId: "r", from: { epoch: 1 }, append: [{ type: "resumed" }], set: { epoch: 2 } }] }),
    ),
  ).toBe(1);
  expect(
    await winners(
      async (each, i) => (await each.answer("r", { type: "answered", key: "k", decision: `${i}` })).decision === `${i}`,
    ),
  ).toBe(1);
  await backends[0]!.commit({ sessions: [{ name: "s", from: undefined, to: { runId: "r" } }] });
  expect(
    await winners((each, i) =>
      each.commit({
        runs: [creating(`r${i}`)],
        sessions: [{ name: "s", from: { runId: "r" }, to: { runId: `r${i}` } }],
      }),
    ),
  ).toBe(1);
  expect([(await backends[0]!.runs({})).length, (await backends[0]!.entries("r")).map(({ seq }) => seq)]).toEqual([
    2,
    [1, 2, 3],
  ]);
});

test("appends land in the order of their calls", async () => {
  const { backend } = await open();
  await backend.commit({ runs: [creating("r")] });
  const keys = Array.from({ length: 100 }, (_, i) => `${i}`);
  await Promise.all(
    keys.map(async (key) =>
      backend.append(lease, { type: "noted", key, owner: "", value: "x".repeat(key.endsWith("0") ? 300_000 : 1) }, {}),
    ),
  );
  expect((await backend.entries("r", 1)).map((entry: any) => entry.key)).toEqual(keys);
});

test("a run outlives the loss of its idle connections", async () => {
  const drop = simple("drop", () =>
    postgres.sql("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = 'dropped'"),
  );
  const agent = new Agent({ provider: new MockProvider([calls("drop"), "Done."]), tools: [drop] });
  expect(await agent.run("Go.", { store: await open(await postgres.database("dropped")) })).toBe("Done.");
});

test("a result in hand is stored when PostgreSQL comes back from a restart", async () => {
  const pay = simple("pay", async () => {
    // When one of its processes dies, PostgreSQL drops every connection and starts again from its log.
    const [{ pid }] = await postgres.sql("SELECT pid FROM pg_stat_activity WHERE backend_type = 'checkpointer'");
    process.kill(pid, "SIGKILL");
    await vi.waitFor(() => expect(postgres.sql("SELECT 1")).rejects.toThrow(), { timeout: 30_000, interval: 1 });
    return "Paid.";
  });
  const agent = new Agent({ provider: new MockProvider([calls("pay"), "Done."]), tools: [pay] });
  const outcome = await agent.start("Go.", { store: await open() }).outcome;
  expect([outcome.status, lines(agent.history)[2]]).toEqual(["done", "tool: Paid."]);
});

test("a store of format 1 opens whole, and a newer one is refused", async () => {
  const url = await postgres.database();
  await postgres.sql(readFileSync(`${root}/test/stores/golden/format-1.sql`, "utf8"), url);
  const store = await open(url);
  expect(lines(await store.getSession("fork"))).toContain("user: Second.");
  const [wait] = (await store.getRun("g"))!.waits;
  expect(await programs(["Summary.", "Done."]).graph.resume("g", { store, decisions: { [wait!.id]: true } })).toEqual({
    notes: ["Done.", "b"],
  });
  await postgres.sql("UPDATE agentlite_format SET version = 99", url);
  await expect(open(url)).rejects.toMatchObject({ code: "store_too_new" });
});

test("the command takes its URL, and never shows the password", async () => {
  chdir(tempDir());
  const store = ["--store", await postgres.database()];
  const { baseUrl } = await modelServer(callsTool("write", { path: "a", content: "" }), says("Written."));
  const paused = await cli(["run", "Write.", "--model", "openai/m", "--base-url", baseUrl, ...store]);
  const runId = /approve (\S+)/.exec(paused.stderr)![1];
  expect(await cli(["approve", runId, ...store])).toMatchObject({ code: 0, stdout: "Written.\n" });
  const down = await cli(["runs", "--store", `postgres://a:pass-3f9a@127.0.0.1:${await freePort()}/x`]);
  expect([down.code, down.stderr]).toEqual([4, expect.stringContaining("ECONNREFUSED")]);
  expect(paused.stderr + down.stderr).not.toContain("pass-3f9a");
});
