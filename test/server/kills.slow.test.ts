// A real server process, and what one request or one run can do to it.
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { connect } from "node:net";
import { openSqliteStore } from "agentlite/sqlite";
import OpenAI from "openai";
import { expect, onTestFinished, test } from "vitest";
import { tempDir } from "../support/basics.ts";
import { startNode } from "../support/cli.ts";
import { sender, TestChat, until } from "../support/served.ts";

const RUNS = "POST /agents/support/runs";

async function site() {
  const folder = tempDir();
  const store = await openSqliteStore(`${folder}/runs.db`);
  onTestFinished(() => store.close());
  async function start(settings = {}, launcher: string[] = []) {
    const args = [
      "--expose-gc",
      "--max-old-space-size=256",
      `${import.meta.dirname}/mortal-server.mjs`,
      JSON.stringify({ folder, ...settings }),
    ];
    const server =
      launcher.length > 0 ? startNode([...launcher, process.execPath, ...args], { runtime: "sh" }) : startNode(args);
    const [line] = await once(server.child.stdout, "data");
    const url = line.split(" ")[0];
    return { ...server, url, send: sender(url), kill: () => (server.child.kill("SIGKILL"), server.done) };
  }
  const payments = () =>
    existsSync(`${folder}/ledger`) ? readFileSync(`${folder}/ledger`, "utf8").split("\n").length - 1 : 0;
  /** Resolves when the payment is stored, and the model is being asked for the reply. */
  const hasPaid = () =>
    until(async () =>
      expect((await store.getRecords((await store.listRuns())[0]!.id))!.at(-1)).toMatchObject({ key: "turn-2/model" }),
    );
  return { store, start, payments, hasPaid };
}

test.each(["regenerate", "sendMessage"])(
  "a server is killed between a payment and its reply, and %s() pays no more",
  async (retry) => {
    const { start, payments, hasPaid } = await site();
    const doomed = await start({ workMs: 60_000 });
    const before = new TestChat(doomed.url);
    const sent = before.sendMessage({ text: "pay" });
    await hasPaid();
    await until(() => expect(before.lines).toHaveLength(2));
    await Promise.all([doomed.kill(), sent]);
    const chat = new TestChat((await start()).url, { messages: before.messages });
    await chat[retry]();
    expect([chat.lines, payments()]).toEqual([["user: pay", "assistant: [pay output-available] Done."], 1]);
  },
);

test.each([2, 0])(
  "after a kill, an openai client with %i retries of its own pays once, and a later request is new",
  async (maxRetries) => {
    const { start, payments, hasPaid } = await site();
    const doomed = await start({ workMs: 60_000 });
    let { url } = doomed;
    const balancer = (to, init) => fetch(url + new URL(to).pathname, init);
    const client = new OpenAI({ baseURL: "http://balancer/v1", apiKey: "ann", maxRetries, fetch: balancer });
    const ask = () =>
      client.chat.completions.create({ model: "support", messages: [{ role: "user", content: "pay" }] });
    // A wrapper such as LangChain turns the client's retries off, and sends the request again unmarked.
    const asked = maxRetries > 0 ? ask() : ask().catch(ask);
    await hasPaid();
    url = (await start()).url;
    await doomed.kill();
    expect([(await asked).choices[0]!.message.content, payments()]).toEqual(["Done.", 1]);
    await ask();
    expect(payments()).toBe(2);
  },
);

test.each(["tool", "beforeTurn"])(
  "a run that kills its process in %s is set aside, and the runs beside it finish",
  async (diesIn) => {
    const { start, store } = await site();
    const settings = { diesIn, workMs: 3000 };
    let server = await start(settings);
    for (let count = 0; count < 20; count++) await server.send("ann", RUNS, { input: "healthy" });
    await server.send("poisoner", RUNS, { input: "poison" }).catch(() => {});
    const statuses = async () => (await store.listRuns()).map(({ status }) => status);
    for (let lives = 0; ; lives++) {
      expect(lives).toBeLessThan(8);
      const settled = until(
        async () => expect(server.child.signalCode ?? (await statuses()).join()).not.toMatch(/running|crashed|queued/),
        120_000,
      );
      await settled;
      if (!server.child.signalCode) break;
      server = await start(settings);
    }
    expect(await statuses()).toEqual(["failed", ...Array(20).fill("done")]);
    expect((await store.getRun((await store.listRuns())[0]!.id))!.error).toContain("The process died 5 times");
  },
);

test("readers that have stalled on a run with a large photo share one copy of it", async () => {
  const { url, send } = await (await site()).start({ workMs: 60_000 });
  const photo = { type: "image_url", url: `data:image/png;base64,${"QUJD".repeat(1_250_000)}` };
  const { id } = await (await send("ann", RUNS, { input: [{ type: "text", text: "Look." }, photo] })).json();
  async function stall(readers) {
    for (let count = 0; count < readers; count++) {
      const socket = connect(Number(new URL(url).port), "127.0.0.1");
      onTestFinished(() => void socket.destroy());
      socket.write(`GET /runs/${id}/events HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer ann\r\n\r\n`);
      await until(() => expect((socket.on("readable", () => {}), socket.readableLength)).toBeGreaterThan(1000));
    }
    return Number(await (await fetch(`${url}/memory`)).text());
  }
  const withOne = await stall(1);
  expect((await stall(40)) - withOne).toBeLessThan(10e6);
});

test.each([
  ["nested", "[".repeat(4_900_000) + "]".repeat(4_900_000), 400],
  ["wide", `[${"{},".repeat(3_200_000)}{}]`, 413],
])("a %s body of nearly 10 MB is refused, and the server lives", async (_, input, status) => {
  const { url, send } = await (await site()).start();
  const init = {
    method: "POST",
    headers: { authorization: "Bearer ann", "content-type": "application/json" },
    body: `{"input":${input}}`,
  };
  const responses = await Promise.all([1, 2, 3].map(() => fetch(`${url}/agents/support/runs`, init)));
  expect([...responses, await send("", "GET /health")].map((each) => each.status)).toEqual([
    status,
    status,
    status,
    200,
  ]);
});

test("on a full disk the open reply ends with an error, and the health check fails", async () => {
  const { start } = await site();
  const { url, send } = await start({}, ["-c", `trap '' XFSZ; ulimit -f 1200; exec "$@"`, "sh"]);
  let chat;
  for (let count = 0; !chat?.error; count++) {
    expect(count).toBeLessThan(100);
    chat = new TestChat(url, { id: `c${count}` });
    await chat.sendMessage({ text: "large" });
  }
  expect([chat.error.message, (await send("", "GET /health")).status]).toEqual([
    expect.stringContaining("cannot use its store"),
    503,
  ]);
});
