import { afterAll, beforeAll, expect, test } from "vitest";
import { bin, startNode } from "../support/cli.ts";
import { MODULE, refundWorld, startServe, TOKEN } from "../support/refund-world.ts";
import { linesOf, sender, TestChat, until } from "../support/served.ts";
import { startPostgres, startTemporal } from "../support/services.ts";

let postgres, temporal;
beforeAll(async () => {
  postgres = await startPostgres();
  temporal = await startTemporal();
});
afterAll(() => Promise.all([postgres?.stop(), temporal?.stop()]));

const PATIENCE_MS = 240_000;
const AS_ANN = { owner: TOKEN, headers: { "x-agentlite-owner": "ann" } };

test("with two servers and two workers, a chat outlives the kill of one of each, and its refund is paid once", async () => {
  const { seen, env } = await refundWorld();
  const shared = ["--temporal", temporal.address, "--store", await postgres.database()];
  const startWorker = async () => {
    const worker = startNode([bin, "worker", "--module", MODULE, ...shared], { env });
    await Promise.race([
      worker.shows("Ready to run"),
      worker.done.then(({ stderr }) => Promise.reject(new Error(stderr))),
    ]);
    return worker;
  };
  const [one, two] = [
    await startServe([...shared, "--port", "0"], { env }),
    await startServe([...shared, "--port", "0"], { env }),
  ];
  const doomed = await startWorker();

  const before = new TestChat(one.url, AS_ANN);
  const sent = before.sendMessage({ text: "Refund me." });
  await until(() => expect(seen.asked).toBe(1), PATIENCE_MS);
  // The second worker starts now, so it is the first that has the run.
  await startWorker();
  for (const { child } of [one, doomed]) child.kill("SIGKILL");
  await sent;

  const chat = new TestChat(two.url, { ...AS_ANN, messages: before.messages });
  await chat.resumeStream();
  expect(chat.lines).toEqual([
    "user: Refund me.",
    "assistant: I am asking billing. [billing input-available] [pay approval-requested]",
  ]);
  await chat.sendMessage({ text: "Any news?" });
  expect(chat.lines.at(-1)).toBe("assistant: It is with billing.");

  const staff = sender((await startServe([...shared, "--port", "0"], { env })).url);
  const [run] = (await (await staff(TOKEN, "GET /runs?status=paused")).json()).runs;
  await staff(TOKEN, `POST /runs/${run.id}/answer`, { waitId: run.waits[0].id, decision: true });
  await until(async () => {
    await chat.resumeStream();
    expect(chat.lines.slice(-2)).toEqual(["assistant: It is with billing.", "assistant: Your refund is paid."]);
  }, PATIENCE_MS);
  expect(seen.payments).toEqual([{ account: "user:ann" }]);

  // An edit takes the session back on the workers' store, and the page keeps the payment.
  await chat.sendMessage({ text: "Any news?", messageId: chat.messages[0].id });
  const headers = { authorization: `Bearer ${TOKEN}`, ...AS_ANN.headers };
  const { messages } = await (await fetch(`${two.url}/agents/support/chat/c1`, { headers })).json();
  expect(linesOf(messages)).toEqual(["user: Any news?", expect.stringContaining("[pay output-available]")]);
  expect([chat.lines, seen.payments.length]).toEqual([linesOf(messages), 1]);
});
