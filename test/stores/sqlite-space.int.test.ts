import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { caseOfRun, evaluate, judge } from "agentlite/evals";
import { openSqliteStore } from "agentlite/sqlite";
import { MockProvider } from "agentlite/testing";
import { expect, onTestFinished, test } from "vitest";
import { loadDriver } from "../../src/stores/sqlite-driver.ts";
import { seededRandom } from "../../src/testing/random.ts";
import { chdir, tempDir } from "../support/basics.ts";
import { cli } from "../support/cli.ts";
import { serve, TestChat } from "../support/served.ts";
import { supportAgent } from "./retention.ts";

async function openInFolder() {
  const folder = tempDir();
  const path = `${folder}/runs.db`;
  const store = await openSqliteStore(path);
  onTestFinished(() => store.close());
  const bytes = () => Buffer.concat(readdirSync(folder).map((name) => readFileSync(`${folder}/${name}`)));
  return { store, path, bytes };
}

test.each<[string, (store: any, path: string) => Promise<unknown>]>([
  ["erase", (store) => store.erase({ owner: "ann" })],
  ["the erase command", (_, path) => (chdir(tempDir()), cli(["erase", "--owner", "ann", "--store", path]))],
  ["deleteSession and prune", async (store) => (await store.deleteSession("a"), store.prune({ olderThanMs: 0 }))],
])("after %s, the text is in neither the file nor its log", async (_, remove) => {
  const { store, path, bytes } = await openInFolder();
  const agent = supportAgent(store);
  for (let i = 0; i < 10; i++) {
    await agent.run("ann-private ".repeat(i * i * 100 + 1), { owner: "ann", session: "a" });
    await agent.run("bob-private", { owner: "bob", session: "b" });
  }
  await agent.start("Pay ann-private", { session: "a" }).outcome;
  await remove(store, path);
  expect([bytes().includes("ann-private"), bytes().includes("bob-private")]).toEqual([false, true]);
});

test("an image is stored once", async () => {
  const { store, path } = await openInFolder();
  const image = { type: "image_url", url: `data:image/png;base64,${"QUJD".repeat(250_000)}` } as any;
  await supportAgent(store).run([{ type: "text", text: "What is it?" }, image], { session: "s" });
  expect((await store.getSession("s"))![0]!.content).toContainEqual(expect.objectContaining(image));
  await store.close();
  expect(readFileSync(path).length).toBeLessThan(1_300_000);
});

test.runIf(process.platform === "linux")("opening and closing a store leaves no descriptors", () => {
  const program = `
    import { readdirSync } from "node:fs";
    import { openSqliteStore } from "agentlite/sqlite";
    const count = () => readdirSync("/proc/self/fd").length;
    const use = async () => { const store = await openSqliteStore(process.argv[1]); await store.listRuns(); await store.close(); };
    await use();
    const before = count();
    for (let i = 0; i < 50; i++) await use();
    console.log(count() - before);`;
  const args = ["--input-type=module", "-e", program, `${tempDir()}/runs.db`];
  expect(spawnSync(process.execPath, args, { encoding: "utf8" }).stdout).toBe("0\n");
});

const canMount = spawnSync("unshare", ["-rm", "mount", "-t", "tmpfs", "disk", tmpdir()]).status === 0;

test.runIf(canMount)("prune frees space on a disk that is full", () => {
  const program = `
    import { statfsSync, writeFileSync } from "node:fs";
    import { Agent } from "agentlite";
    import { openSqliteStore } from "agentlite/sqlite";
    const folder = process.argv[1];
    let store = await openSqliteStore(folder + "/runs.db");
    const provider = { model: "m", chat: async () => ({ content: "x".repeat(20_000) }) };
    for (let i = 0; i < 30; i++) await new Agent({ provider }).run("Go.", { store });
    await store.close();
    writeFileSync(folder + "/filler", Buffer.alloc(statfsSync(folder).bavail * statfsSync(folder).bsize));
    store = await openSqliteStore(folder + "/runs.db");
    console.log((await store.prune({ olderThanMs: 0 })).length, statfsSync(folder).bavail > 100);`;
  const script = 'mount -t tmpfs -o size=4m disk "$1" && exec "$2" --input-type=module -e "$3" "$1"';
  const args = ["-rm", "sh", "-c", script, "sh", tempDir(), process.execPath, program];
  expect(spawnSync("unshare", args, { encoding: "utf8" })).toMatchObject({ stderr: "", stdout: "30 true\n" });
});

test("of hundreds of interleaved runs, those that are erased leave no byte of their text or their names", async () => {
  const { store, bytes } = await openInFolder();
  const random = seededRandom(1);
  const nameOf = (number) => `private-${number}-person`;
  const talk = async (number) => {
    const [agent, name] = [supportAgent(store), nameOf(number)];
    const options = { owner: name, session: `${name}-chat` };
    for (const turn of [1, 2, 3]) {
      const text = `${turn === 2 ? "Pay" : "Hi"} ${`${name} `.repeat(1 + random() ** 4 * 5000)}`;
      const { runId } = await agent.start(text, { ...options, runId: `${name}-${turn}` }).outcome;
      if (turn === 2) await store.send(runId, name, name, { id: name });
    }
    await agent.resume(`${name}-2`, { decisions: { "turn-1/approval-1": { approved: false, reason: name } } });
  };
  const numbers = Array.from({ length: 200 }, (_, number) => number);
  const erased = numbers.filter(() => random() < 0.5);
  for (const half of [numbers.slice(0, 100), numbers.slice(100)]) {
    await Promise.all(half.map(talk));
    for (const number of erased.filter((each) => half.includes(each))) await store.erase({ owner: nameOf(number) });
  }
  const file = bytes();
  expect(numbers.filter((number) => !file.includes(nameOf(number)))).toEqual(erased);
});

test.runIf(process.platform === "linux")("erasing a small chat from a large file writes little", async () => {
  const { store, path } = await openInFolder();
  const agent = supportAgent(store);
  for (let count = 0; count < 400; count++) await agent.run(`${count} ${"x".repeat(50_000)}`, { session: `s${count}` });
  await agent.run("Hi", { session: "small" });
  await store.close();
  const program = `
    import { readFileSync } from "node:fs";
    import { openSqliteStore } from "agentlite/sqlite";
    const written = () => Number(/wchar: (\\d+)/.exec(readFileSync("/proc/self/io", "utf8"))[1]);
    const store = await openSqliteStore(process.argv[1]);
    const before = written();
    console.log((await store.erase({ session: "small" })).runs.length, written() - before);`;
  const { stdout } = spawnSync(process.execPath, ["--input-type=module", "-e", program, path], { encoding: "utf8" });
  const [runs, written] = stdout.split(" ").map(Number);
  expect([runs, readFileSync(path).length > 40e6, written! < 500_000]).toEqual([1, true, true]);
});

test("a DELETE that fails while a backup reads the file takes the text out of the log when it is sent again", async () => {
  const { store, path, bytes } = await openInFolder();
  const { url, send } = await serve({ support: supportAgent(store) }, { store });
  await new TestChat(url).sendMessage({ text: "ann-private" });
  const backup = new (loadDriver())(path);
  backup.exec("BEGIN; SELECT count(*) FROM entries");
  const remove = async () => [
    (await send("ann", "DELETE /agents/support/chat/c1")).status,
    bytes().includes("ann-private"),
  ];
  expect((await send("ann", "DELETE /agents/support/chat/c1")).status).toBe(503);
  backup.exec("COMMIT");
  expect(await remove()).toEqual([204, false]);
  backup.close();
});

test("erasing an owner takes the trials, the verdicts and the report of a case that was made of their run", async () => {
  const { store, bytes } = await openInFolder();
  const agent = supportAgent(store);
  await agent.run("ann-private", { owner: "ann", session: "a", runId: "r" });
  const cases = [await caseOfRun(store, "r"), { id: "other", input: "bob-private" }];
  const polite = judge({ provider: new MockProvider(() => '{"reason":"Yes.","pass":true}'), rubric: "Polite." });
  await evaluate({ agent, store, cases, scorers: { polite } });
  await store.erase({ owner: "ann" });
  expect([bytes().includes("ann-private"), bytes().includes("bob-private")]).toEqual([false, true]);
});
