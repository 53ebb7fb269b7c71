import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { openSqliteStore } from "agentlite/sqlite";
import { expect, onTestFinished, test } from "vitest";
import { chdir, tempDir } from "../support/basics.ts";
import { cli } from "../support/cli.ts";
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
