import { Agent } from "agentlite";
import { openSqliteStore } from "agentlite/sqlite";
import { MockProvider } from "agentlite/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import { SqliteBatch } from "../../src/stores/sqlite-batch.ts";
import { SqliteConnection } from "../../src/stores/sqlite-connection.ts";
import { attachFile, loadDriver } from "../../src/stores/sqlite-driver.ts";
import { calls, simple, tempDir } from "../support/basics.ts";

test("runs share their synced commits, and each start is committed before its tool acts", async () => {
  const path = `${tempDir()}/runs.db`;
  const store = await openSqliteStore(path);
  const reader = new (loadDriver())(path);
  onTestFinished(async () => (reader.close(), store.close()));
  const starts = reader.prepare("SELECT count(*) AS count FROM entries WHERE body ->> '$.kind' = 'tool'");
  const syncing = vi.spyOn(SqliteConnection.prototype, "setSyncing");
  const seen = [];
  const pay = simple("pay", () => (seen.push([starts.get().count, syncing.mock.lastCall[0]]), "paid"));
  const run = () => new Agent({ provider: new MockProvider([calls("pay"), "Done."]), tools: [pay], store }).run("Pay.");

  expect(await Promise.all(Array.from({ length: 50 }, run))).toEqual(Array(50).fill("Done."));
  expect(seen.filter(([count, wasSynced], index) => count > index && wasSynced)).toHaveLength(50);
  expect(syncing.mock.calls.filter(([sync]) => sync).length).toBeLessThan(10);
});

test("a write that fails takes no other write of its batch with it", async () => {
  const driver = new (loadDriver())(":memory:");
  attachFile(driver, `${tempDir()}/a.db`);
  const db = new SqliteConnection(driver, "a.db");
  onTestFinished(() => db.close());
  db.exec("CREATE TABLE store.notes (note TEXT UNIQUE)");
  const batch = new SqliteBatch(db);
  const write = async (note, index) =>
    batch.add({ runId: `run ${index}`, sync: false, work: () => db.run("INSERT INTO notes VALUES (?)", note) });

  const results = await Promise.allSettled(["a", "b", "a", "c"].map(write));
  expect(results.map(({ status }) => status)).toEqual(["fulfilled", "fulfilled", "rejected", "fulfilled"]);
  expect(db.all("SELECT note FROM notes").map(({ note }) => note)).toEqual(["a", "b", "c"]);
});
