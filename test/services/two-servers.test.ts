import { Agent } from "agentlite";
import { openPostgresStore } from "agentlite/postgres";
import { connectTemporal, runWorker } from "agentlite/temporal";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { twoServerTests } from "../server/two-servers.ts";
import { gate } from "../support/basics.ts";
import { desk } from "../support/desk.ts";
import { fedProvider, serve, TestChat, until } from "../support/served.ts";
import { startPostgres, startTemporal } from "../support/services.ts";

let postgres, temporal;
beforeAll(async () => {
  postgres = await startPostgres();
  temporal = await startTemporal();
});
afterAll(() => Promise.all([postgres?.stop(), temporal?.stop()]));

async function open(url) {
  const store = await openPostgresStore(url);
  onTestFinished(() => store.close());
  return store;
}

async function onPostgres(agents, options = {}) {
  const url = await postgres.database();
  return [
    await serve(agents, { store: await open(url), ...options }),
    await serve(agents, { store: await open(url), ...options }),
  ];
}

let namespaces = 0;

/** A chat's runs have the same ids in each test, so each has a namespace of its own. */
async function onTemporal(agents, options = {}) {
  const url = await postgres.database();
  const place = { address: temporal.address, namespace: `test-${++namespaces}` };
  temporal.ask("operator", "namespace", "create", "--namespace", place.namespace);
  const [ready, stop] = [gate(), new AbortController()];
  const working = runWorker({
    ...place,
    store: await open(url),
    programs: agents,
    signal: stop.signal,
    graceMs: 0,
    onReady: ready.open,
  });
  onTestFinished(() => (stop.abort(), working));
  await Promise.race([ready.opened, working]);
  const start = async () => {
    const store = await open(url);
    const client = await connectTemporal({ ...place, store });
    onTestFinished(() => client.close());
    return { ...(await serve(agents, { store, temporal: client, ...options })), client };
  };
  return [await start(), await start()];
}

describe.each([
  ["on PostgreSQL", onPostgres],
  ["with Temporal", onTemporal],
])("%s", (_, startServers) => {
  twoServerTests(startServers);

  test.each([true, false])(
    "a reply that another process writes arrives, word by word if notifications pass (%s)",
    async (passes) => {
      const rest = gate();
      const provider = fedProvider(async ({ say }) => (say("Hello, "), await rest.opened, say("Ann."), {}));
      const [one, two] = await startServers({ support: new Agent({ provider }) });
      if (!passes) vi.spyOn(two!.store.backend.channel, "publish").mockImplementation(() => {});
      await one!.send("ann", "POST /agents/support/chat", {
        id: "c1",
        message: { id: "m", role: "user", parts: [{ type: "text", text: "Hi" }] },
      });
      await until(() => expect(provider.requests).toHaveLength(1));
      const chat = new TestChat(two!.url);
      const resumed = chat.resumeStream();
      await until(() => expect(chat.lines).toEqual([passes ? "assistant: Hello, " : "assistant: "]));
      rest.open();
      await resumed;
      expect(chat.lines).toEqual(["assistant: Hello, Ann."]);
    },
  );
});

test("messages that a dying server has stored and not handed to Temporal are answered in order", async () => {
  const [one, two] = await onTemporal({ support: desk().agent });
  vi.spyOn(one!.client, "wake").mockRejectedValue(new Error("died"));
  const [first, second] = [new TestChat(one!.url), new TestChat(two!.url)];
  const sent = first.sendMessage({ text: "a" });
  await until(async () => expect(await two!.store.listRuns()).toHaveLength(1));
  await Promise.all([sent, second.sendMessage({ text: "b" })]);
  expect([first.lines.at(-1), second.lines.at(-1)]).toEqual(["assistant: Re: a", "assistant: Re: b"]);
});
