// The procedures of docs/operating.md. Deploys are in serve.int.test.ts, and upgrades in upgrade.test.ts.
import { execFileSync } from "node:child_process";
import { copyFileSync, rmSync, writeFileSync } from "node:fs";
import { openPostgresStore } from "agentlite/postgres";
import { openSqliteStore } from "agentlite/sqlite";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { loadDriver } from "../../src/stores/sqlite-driver.ts";
import { root, tempDir } from "../support/basics.ts";
import { bin, cli, startNode } from "../support/cli.ts";
import { APPROVAL, desk } from "../support/desk.ts";
import { program } from "../support/programs.ts";
import { startPostgres } from "../support/services.ts";

let postgres;
beforeAll(async () => void (postgres = await startPostgres()));
afterAll(() => postgres?.stop());

const postgresTool = (name, ...args) =>
  execFileSync(program("POSTGRES", "postgres", "conda-forge has postgresql").replace(/postgres$/, name), args);

const STORES = {
  SQLite: {
    make: () => `${tempDir()}/runs.db`,
    open: openSqliteStore,
    backUp(path, backup) {
      const db = new (loadDriver())(path);
      db.exec(`VACUUM INTO '${backup}'`);
      db.close();
    },
    restore(path, backup) {
      for (const ending of ["-wal", "-shm"]) rmSync(path + ending, { force: true });
      copyFileSync(backup, path);
      return path;
    },
  },
  PostgreSQL: {
    make: () => postgres.database(),
    open: openPostgresStore,
    backUp: (url, backup) => postgresTool("pg_dump", "--format=custom", `--file=${backup}`, url),
    async restore(_, backup) {
      const url = await postgres.database();
      postgresTool("pg_restore", `--dbname=${url}`, backup);
      return url;
    },
  },
};

test.each(Object.entries(STORES))("a backup of %s that is made in use is restored", async (_, kind) => {
  const { agent, world } = desk();
  const [place, backup] = [await kind.make(), `${tempDir()}/backup`];
  const approve = (store, runId) => agent.resume(runId, { store, decisions: { [APPROVAL]: true } });
  const live = await kind.open(place);
  await agent.run("hello", { store: live, session: "chat", owner: "ann" });
  for (const runId of ["first", "second"]) await agent.start("refund", { store: live, runId, history: [] }).outcome;
  kind.backUp(place, backup);
  for (const runId of ["first", "second"]) await approve(live, runId);
  await live.close();

  const restored = await kind.restore(place, backup);
  expect((await cli(["runs", "--status", "paused", "--store", restored])).stdout).toMatch(/^second [^]*^first /m);
  expect((await cli(["cancel", "first", "--store", restored])).code).toBe(0);
  const store = await kind.open(restored);
  onTestFinished(() => store.close());
  await approve(store, "second");
  const [first, second] = world.paid;
  expect([(await store.getRun("first")).status, world.paid]).toEqual(["stopped", [first, second, second]]);

  await agent.run("again", { store, session: "chat", owner: "ann" });
  expect(await store.getSession("chat")).toHaveLength(4);
  expect((await store.erase({ owner: "ann" })).runs).toHaveLength(2);
});

test("a run that kills its process fails with its step named, and is resumed once that is mended", async () => {
  const cwd = tempDir();
  const deploy = (body) =>
    writeFileSync(
      `${cwd}/app.mjs`,
      `import { END, Graph } from "${root}/dist/graph/index.js";
       export default new Graph({ entry: "parse", nodes: { parse: () => ${body} }, edges: { parse: END } });`,
    );
  const command = (...args) => startNode([bin, ...args], { cwd }).done;
  deploy('process.kill(process.pid, "SIGKILL")');
  await command("run", "--module", "app.mjs", "{}");
  const [{ id }] = JSON.parse((await command("runs", "--status", "crashed", "--json")).stdout).runs;
  for (let deaths = 1; deaths < 5; deaths++) expect((await command("resume", id)).code).toBeNull();
  expect((await command("resume", id)).stderr).toMatch(/died 5 times in step "parse/);
  expect((await command("show", id)).stdout).toContain("died 5 times");

  deploy("({ isParsed: true })");
  expect(await command("resume", id)).toMatchObject({ code: 0, stdout: expect.stringContaining("isParsed") });
});
