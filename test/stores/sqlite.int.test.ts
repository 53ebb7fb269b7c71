import { spawnSync } from "node:child_process";
import { copyFileSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { Agent, createMemoryStore, OpenAIProvider, tool } from "agentlite";
import { append, END, Graph } from "agentlite/graph";
import { openSqliteStore } from "agentlite/sqlite";
import { MockProvider } from "agentlite/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import { readNumber, withFile } from "../../src/stores/sqlite-driver.ts";
import { migrate, MIGRATIONS } from "../../src/stores/sqlite-schema.ts";
import { calls, lines, root, simple, tempDir } from "../support/basics.ts";
import { startNode } from "../support/cli.ts";
import { journalOf } from "../support/crash.ts";
import { callsTool, modelServer, refuses } from "../support/server.ts";
import { format2Tests } from "./format-2.ts";
import { fill, programs } from "./golden/program.mjs";
import { team } from "./golden/team.mjs";

const filesIn = (folder) => readdirSync(folder).map((name) => `${folder}/${name}`);

async function open(path) {
  const store = await openSqliteStore(path);
  onTestFinished(() => store.close());
  return store;
}

function copyOfGolden(name = "format-1") {
  const path = `${tempDir()}/runs.db`;
  copyFileSync(`${import.meta.dirname}/golden/${name}.db`, path);
  return path;
}

test("a store of format 1 opens whole, and its paused run resumes without repeating a call", async () => {
  const store = await open(copyOfGolden());
  expect(lines(await store.getSession("s")).at(-1)).toBe("assistant: Two.");
  expect(lines(await store.getSession("fork"))).toContain("user: Second.");
  const { graph } = programs(["Summary.", "Done."]);
  const [wait] = (await store.getRun("g"))!.waits;
  expect(await graph.resume("g", { store, decisions: { [wait!.id]: true } })).toEqual({ notes: ["Done.", "b"] });
});

format2Tests(() => open(copyOfGolden("format-2")));

test("a team of format 1 resumes where it paused", async () => {
  const store = await open(copyOfGolden("format-1-team"));
  const lead = team();
  expect(await lead.resume("t", { store, decisions: { "turn-3/tool-1/person": "Blue" } })).toMatch(
    /completed.*answered.*Blue/,
  );
  expect([
    lines(lead.history)
      .join()
      .match(/agent a1: Hi/g),
    (lead.provider as MockProvider).calls.length,
  ]).toEqual([["agent a1: Hi"], 2]);
});

test("today's code writes the keys that format 1 has", async () => {
  const [before, now] = [await open(copyOfGolden()), createMemoryStore()];
  await fill(now);
  for (const id of ["s1", "s2", "g"])
    expect((await journalOf(now, id)).sort()).toEqual((await journalOf(before, id)).sort());
});

test("a migration keeps the data, and one that fails changes nothing", () => {
  const path = copyOfGolden();
  withFile(path, (db) => {
    const state = () =>
      ["SELECT * FROM pragma_user_version", "SELECT count(*) FROM runs"].map((sql) => readNumber(db, sql));
    expect(() => migrate(db, path, [...MIGRATIONS, "DELETE FROM runs", "NOT SQL"])).toThrow(/syntax/);
    expect(state()).toEqual([1, 3]);
    migrate(db, path, [...MIGRATIONS, "ALTER TABLE runs ADD note TEXT"]);
    expect(state()).toEqual([MIGRATIONS.length + 1, 3]);
  });
});

const change = (sql) => (path) => withFile(path, (db) => db.exec(`${sql}; PRAGMA wal_checkpoint(TRUNCATE)`));
const changeToday = (sql) => async (path) => (await (await openSqliteStore(path)).close(), change(sql)(path));

test.each([
  ["store_too_new", change("PRAGMA user_version = 99")],
  ["store_foreign", change("PRAGMA application_id = 0")],
  ["store_corrupt", (path) => writeFileSync(path, "Not a database, though it is long enough to have been one.")],
  ["store_corrupt", (path) => writeFileSync(path, readFileSync(path).fill(7, 4096))],
  ["store_corrupt", changeToday("UPDATE entries SET body = '{' WHERE place & 4294967295 = 2")],
  ["store_corrupt", changeToday("DELETE FROM entries WHERE place & 4294967295 = 2")],
])("%s is a clear error, and the file is left as it was (%#)", async (code, damage) => {
  const path = copyOfGolden();
  await damage(path);
  const before = readFileSync(path);
  await expect(open(path).then((store) => store.getRun("g"))).rejects.toMatchObject({ name: "StoreError", code });
  expect(readFileSync(path).equals(before)).toBe(true);
});

test("a URL or a folder is refused, and so is a store that was closed", async () => {
  await expect(open("libsql://127.0.0.1:1")).rejects.toThrow(/not a URL/);
  await expect(open(tempDir())).rejects.toThrow(/Check the path/);
  const store = await open(":memory:");
  await store.close();
  await expect(store.listRuns()).rejects.toMatchObject({ code: "store_closed" });
});

test("a full disk is a clear error, after which the run resumes", async () => {
  const path = `${tempDir()}/runs.db`;
  const program = `import { Agent } from "agentlite"; import { openSqliteStore } from "agentlite/sqlite";
    const provider = { model: "m", chat: async () => ({ content: "x".repeat(2e6) }) };
    const outcome = await new Agent({ provider }).start("Go.", { store: await openSqliteStore(process.argv[1]), runId: "r" }).outcome;
    console.log(outcome.error?.code ?? outcome.status);`;
  const run = (limit) =>
    spawnSync(
      "sh",
      [
        "-c",
        `trap '' XFSZ; ulimit -f ${limit}; exec "$@"`,
        "sh",
        process.execPath,
        "--input-type=module",
        "-e",
        program,
        path,
      ],
      { cwd: root, encoding: "utf8" },
    ).stdout;
  expect([run(1000), run("unlimited")]).toEqual(["store_full\n", "done\n"]);
});

test("a key reaches the store by no route, and the file is private", async () => {
  const [folder, apiKey] = [tempDir(), "sk-not-for-the-store"];
  const { baseUrl } = await modelServer(callsTool("env"), refuses(401, `Bad key ${apiKey}`));
  const store = await open(`${folder}/runs.db`);
  const build = () =>
    new Agent<any>({
      provider: new OpenAIProvider({ model: "m", baseUrl, apiKey }),
      tools: [simple("env", () => `KEY=${apiKey}`)],
    });
  for (let i = 0; i < 2; i++)
    await expect(build().run(`Is ${apiKey} right?`, { store, runId: "r", deps: { apiKey } })).rejects.toThrow("401");
  const bytes = filesIn(folder)
    .map((file) => readFileSync(file, "latin1"))
    .join();
  expect([bytes.includes("KEY=***"), bytes.includes(apiKey), statSync(`${folder}/runs.db`).mode & 0o777]).toEqual([
    true,
    false,
    0o600,
  ]);
});

test.each([
  [
    "graph",
    () => {
      const edges = { n: { route: ({ notes }) => `${notes.length < 1000}`, to: { true: "n", false: END } } };
      return [
        new Graph<any>({
          entry: "n",
          reducers: { notes: append },
          nodes: { n: () => ({ notes: ["x".repeat(1024)] }) },
          edges,
          maxSteps: 1000,
        }),
        { notes: [] },
      ];
    },
  ],
  [
    "agent",
    () => {
      const provider = new MockProvider(({ history }) => (history.length < 1999 ? calls("t") : "Done."));
      return [
        new Agent({
          provider,
          tools: [simple("t", () => "x".repeat(1024), { onCrash: "rerun" })],
          maxIterations: 1000,
        }),
        "Go.",
      ];
    },
  ],
])(
  "a %s that adds 1 KB in each of 1,000 steps takes under 2.4 MB, and is resumed with a fixed number of reads",
  async (_, build: any) => {
    const folder = tempDir();
    let store = await open(`${folder}/runs.db`);
    const run = ([program, input]) => program.run(input, { store, runId: "r" });
    const answer = await run(build());
    expect(statSync(`${folder}/runs.db-wal`).size).toBeLessThan(1e6);
    await store.close();
    expect(statSync(`${folder}/runs.db`).size).toBeLessThan(2.4e6);
    store = await open(`${folder}/runs.db`);
    const reads = vi.spyOn(store.backend, "entries");
    expect(await run(build())).toEqual(answer);
    expect(reads.mock.calls.length).toBeLessThanOrEqual(2);
  },
);

test("processes that open a new store at once all succeed, and only one drives a run", async () => {
  const folder = tempDir();
  const ended = await Promise.all([1, 2, 3].map(() => startNode([`${import.meta.dirname}/worker.mjs`, folder]).done));
  expect(ended.map(({ stdout }) => stdout)).toEqual(Array(3).fill("Finished.\n"));
  expect(readFileSync(`${folder}/world.txt`, "utf8")).toBe("r/turn-1/model\n");
});

test("a masked key is itself again in the arguments of a resumed call", async () => {
  const apiKey = "sk-not-for-the-store";
  const { baseUrl } = await modelServer(callsTool("echo", { apiKey }), refuses(400, "Enough."));
  const [store, run] = [createMemoryStore(), vi.fn()];
  const agent = new Agent({
    provider: new OpenAIProvider({ model: "m", baseUrl, apiKey }),
    tools: [tool({ name: "echo", description: "", needsApproval: true, run })],
    store,
  });
  await agent.start("Go.", { runId: "r" }).outcome;
  await expect(agent.resume("r", { onWait: () => true })).rejects.toThrow("Enough.");
  expect(run.mock.calls[0]![0]).toEqual({ apiKey });
});
