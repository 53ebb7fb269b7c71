import { extractText } from "agentlite";
import { hasNewAnswers, watchChat } from "agentlite/use-chat";
import OpenAI from "openai";
import { expect, onTestFinished, test } from "vitest";
import { APPROVAL, desk } from "../support/desk.ts";
import { linesOf, TestChat, until } from "../support/served.ts";

const CHAT = "/agents/support/chat/c1";

/**
 * What holds around a run, with two servers on one store. `startServers` is given the agents and the handlers' options,
 * and gives two of what `serve` does.
 */
export function twoServerTests(startServers) {
  async function setUp(options = {}) {
    const { agent, provider, world } = desk();
    const [one, two] = await startServers({ support: agent }, options);
    const paused = async () => (await (await two.send("staff", "GET /runs?status=paused")).json()).runs;
    const load = async () => linesOf((await (await two.send("ann", `GET ${CHAT}`)).json()).messages);
    return {
      one,
      two,
      world,
      provider,
      paused,
      load,
      store: two.store,
      chat: new TestChat(one.url, { sendAutomaticallyWhen: hasNewAnswers }),
      shows: (lines) => until(async () => expect(await load()).toEqual(lines)),
      hasBegun: (...begun) => until(() => expect(world.begun).toEqual(begun)),
      approve: async () => {
        const [{ id }] = await paused();
        expect((await two.send("staff", `POST /runs/${id}/answer`, { waitId: APPROVAL, decision: true })).status).toBe(
          200,
        );
      },
    };
  }
  const WAITING = ["user: refund", "assistant: [refund approval-requested]"];
  const PAID = ["user: refund", "assistant: [refund output-available]"];

  test("Stop ends the reply that is being written, and the refund that waits is listed all along and then paid", async () => {
    const { chat, two, hasBegun, paused, approve, shows, world } = await setUp();
    await chat.sendMessage({ text: "refund" });
    const sent = chat.sendMessage({ text: "hang" });
    await hasBegun("hang");
    expect(await paused()).toMatchObject([{ waits: [{ id: APPROVAL }] }]);
    for (const _ of [1, 2]) expect((await two.send("ann", `POST ${CHAT}/stop`)).status).toBe(204);
    await sent;
    await approve();
    await shows([...PAID, "user: hang", "assistant: ", "assistant: Re: news paid"]);
    expect(world.paid).toHaveLength(1);
  });

  test("a refund outlives later messages that use up a run's budget, and the regeneration of one", async () => {
    const { chat, approve, load, world } = await setUp({ limits: { budget: { maxTokens: 50_000 } } });
    for (const text of ["refund", "a", "b", "c", "d"]) await chat.sendMessage({ text });
    await chat.regenerate();
    expect(chat.lines.slice(0, 2)).toEqual(WAITING);
    await approve();
    await until(async () =>
      expect((await load()).slice(-3)).toEqual(["user: d", "assistant: Re: d", "assistant: Re: news paid"]),
    );
    expect(world.paid).toHaveLength(1);
  });

  test("while a refund waits and the model is down, each message fails once, and Retry resumes the last", async () => {
    const { chat, world, provider, store } = await setUp();
    await chat.sendMessage({ text: "refund" });
    world.isDown = true;
    for (const text of ["a", "b"]) {
      await chat.sendMessage({ text });
      expect(chat.error?.message).toBe("The agent failed.");
    }
    expect([provider.calls.length, (await store.listRuns()).map(({ status }) => status)]).toEqual([
      3,
      ["failed", "failed", "paused"],
    ]);
    world.isDown = false;
    await chat.regenerate();
    expect([chat.lines.at(-1), (await store.listRuns()).length]).toEqual(["assistant: Re: b", 3]);
  });

  test("a message is answered while a tool sleeps, and a Stop after that leaves the sleep alone", async () => {
    const { chat, one, two, store, world } = await setUp();
    const napping = chat.sendMessage({ text: "nap" });
    await until(async () => expect((await store.getRun((await store.listRuns())[0].id)).waits).toHaveLength(1));
    const other = new TestChat(one.url);
    await other.sendMessage({ text: "a" });
    expect(other.lines.at(-1)).toBe("assistant: Re: a");
    await two.send("ann", `POST ${CHAT}/stop`);
    const { id, status } = (await store.listRuns()).at(-1);
    expect(status).toBe("running");
    await store.cancel(id);
    await napping;
    expect([(await store.listRuns()).at(-1).status, world.paid]).toEqual(["stopped", []]);
  });

  test.each([`POST ${CHAT}/stop`, `DELETE ${CHAT}`])(
    "%s on the other server stops a tool before it pays",
    async (route) => {
      const { chat, two, hasBegun, world, store } = await setUp();
      const sent = chat.sendMessage({ text: "work" });
      await hasBegun("work");
      expect((await two.send("ann", route)).status).toBe(204);
      world.finish.open();
      await sent;
      const statuses = (await store.listRuns()).map(({ status }) => status);
      expect([world.aborted, world.paid, statuses]).toEqual([["work"], [], route.endsWith("stop") ? ["stopped"] : []]);
    },
  );

  test("Stop leaves the queued messages on the page, unanswered", async () => {
    const { chat, one, two, hasBegun, store, load, provider } = await setUp();
    const sent = [chat.sendMessage({ text: "hang" })];
    await hasBegun("hang");
    sent.push(new TestChat(one.url).sendMessage({ text: "a" }));
    await until(async () => expect(await store.listRuns({ status: "queued" })).toHaveLength(1));
    await two.send("ann", `POST ${CHAT}/stop`);
    await Promise.all(sent);
    expect([(await load()).filter((line) => line.startsWith("user")), provider.calls.length]).toEqual([
      ["user: hang", "user: a"],
      1,
    ]);
  });

  test("regenerating or editing after a payment keeps it on the page, and does not pay again", async () => {
    const { chat, world, shows } = await setUp();
    await chat.sendMessage({ text: "pay" });
    await chat.regenerate();
    await chat.sendMessage({ text: "never mind", messageId: chat.messages[0].id });
    await shows(["user: never mind", "assistant: [pay output-available] Re: never mind"]);
    expect([world.paid.length, chat.lines.at(-1)]).toEqual([1, "assistant: [pay output-available] Re: never mind"]);
  });

  test("regenerating the message of a waiting refund ends that wait, and asks anew", async () => {
    const { chat, paused, two } = await setUp();
    await chat.sendMessage({ text: "refund" });
    const [old] = await paused();
    await chat.regenerate();
    expect((await paused()).map(({ id }) => id === old.id)).toEqual([false]);
    expect((await two.send("staff", `POST /runs/${old.id}/answer`, { waitId: APPROVAL, decision: true })).status).toBe(
      409,
    );
    expect((await two.send("staff", `POST /runs/${old.id}/resume`)).status).toBe(409);
  });

  test("an older card is answered in place, and an open page gets the late reply as a new message", async () => {
    const { chat, one, world } = await setUp({ mayAnswer: () => true });
    await chat.sendMessage({ text: "refund" });
    await chat.sendMessage({ text: "a" });
    const signedIn = (url, init) => fetch(url, { ...init, headers: { ...init.headers, authorization: "Bearer ann" } });
    await chat.addToolApprovalResponse({ id: chat.part("tool-refund").approval.id, approved: true });
    await until(() => expect(chat.lines.slice(0, 2)).toEqual(PAID));
    onTestFinished(watchChat(chat, { api: `${one.url}/agents/support/chat`, fetch: signedIn, everyMs: 20 }));
    await until(() => expect(chat.lines).toEqual([...PAID, "user: a", "assistant: Re: a", "assistant: Re: news paid"]));
    expect([world.paid.length, chat.error, hasNewAnswers(chat)]).toEqual([1, undefined, false]);
  });

  test("a chat that has not changed is not sent again", async () => {
    const { chat, two } = await setUp();
    await chat.sendMessage({ text: "a" });
    const etag = (await two.send("ann", `GET ${CHAT}`)).headers.get("etag");
    const ask = async () =>
      (await fetch(two.url + CHAT, { headers: { authorization: "Bearer ann", "if-none-match": etag } })).status;
    expect(await ask()).toBe(304);
    await chat.sendMessage({ text: "b" });
    expect(await ask()).toBe(200);
  });

  test("an approver is shown the session's other open calls", async () => {
    const { chat, paused } = await setUp();
    for (const text of ["refund 1", "refund 2"]) await chat.sendMessage({ text });
    expect((await paused()).map(({ otherCalls }) => otherCalls[0].arguments)).toEqual([{ id: "1" }, { id: "2" }]);
  });

  test("a steering message that a guard refuses is in the chat as it is in the transcript", async () => {
    const { chat, one, hasBegun, world, store, load } = await setUp();
    const other = new TestChat(one.url);
    const sent = [chat.sendMessage({ text: "work" })];
    await hasBegun("work");
    sent.push(other.sendMessage({ text: "rude" }));
    await until(async () => expect(await store.listRuns({ status: "queued" })).toHaveLength(1));
    world.finish.open();
    await Promise.all(sent);
    const said = (await store.getTranscript("ann/support/c1")).filter(({ role }) => role === "user").map(extractText);
    expect([other.error?.message, said, chat.lines.at(-1)]).toEqual([
      "Not that.",
      ["work", "rude"],
      "assistant: [work output-available] Re: paid",
    ]);
    expect((await load()).filter((line) => line.startsWith("user"))).toEqual(["user: work", "user: rude"]);
  });

  test("an id that is used again with other input is refused", async () => {
    const { one, two } = await setUp();
    const statusOf = async ({ send }, input) =>
      (await send("ann", "POST /agents/support/runs", { id: "x", input })).status;
    expect([await statusOf(one, "a"), await statusOf(two, "a"), await statusOf(two, "b")]).toEqual([202, 202, 409]);
  });

  test("of 40 runs that come at once, as many are taken as the owner's limit allows", async () => {
    const { one, two } = await setUp({ limits: { maxRunsPerOwner: 5 } });
    const sent = Array.from({ length: 40 }, (_, count) =>
      [one, two][count % 2].send("ann", "POST /agents/support/runs", { input: "hang" }),
    );
    const statuses = (await Promise.all(sent)).map(({ status }) => status);
    expect(statuses.sort((a, b) => a - b)).toEqual([...Array(5).fill(202), ...Array(35).fill(429)]);
  });

  test("approved runs that meet an outage of the model are shown as waiting, and go on after it", async () => {
    const { two, world, store, paused } = await setUp();
    for (let count = 0; count < 10; count++) await two.send("ann", "POST /agents/support/runs", { input: "refund" });
    await until(async () => expect(await paused()).toHaveLength(10));
    world.isDown = true;
    for (const { id } of await paused()) await store.decide(id, APPROVAL, true);
    await until(async () =>
      expect((await paused()).flatMap(({ waits }) => waits.map(({ name }) => name))).toEqual(Array(10).fill("outage")),
    );
    world.isDown = false;
    await until(async () => expect(await store.listRuns({ status: "done" })).toHaveLength(10));
    expect(world.paid).toHaveLength(10);
  });

  test("the openai client's own retry joins the stored run on the other server", async () => {
    const { one, two, hasBegun, world, store } = await setUp();
    const line = new AbortController();
    let tries = 0;
    const failingOver = (url, init) =>
      ++tries === 1 ? fetch(url, { ...init, signal: line.signal }) : fetch(String(url).replace(one.url, two.url), init);
    const client = new OpenAI({ baseURL: `${one.url}/v1`, apiKey: "ann", fetch: failingOver });
    const ask = () =>
      client.chat.completions.create({ model: "support", messages: [{ role: "user", content: "work" }] });
    const asked = ask();
    await hasBegun("work");
    line.abort();
    await until(() => expect(tries).toBe(2));
    world.finish.open();
    expect([(await asked).choices[0]!.message.content, world.paid.length]).toEqual(["Re: paid", 1]);
    await ask();
    expect(await store.listRuns()).toHaveLength(2);
  });

  test.each(["refund", "a"])(
    "a completion of %j that pauses or fails has a status that LangChain does not retry",
    async (content) => {
      const { two, world } = await setUp();
      world.isDown = content === "a";
      const response = await two.send("ann", "POST /v1/chat/completions", {
        model: "support",
        messages: [{ role: "user", content }],
      });
      expect([response.status, response.headers.get("x-should-retry")]).toEqual([400, "false"]);
    },
  );

  test("deleting a chat takes the fork that staff have made of it", async () => {
    const { chat, two, store } = await setUp();
    await chat.sendMessage({ text: "pay" });
    const [{ id }] = await store.listRuns();
    expect((await two.send("staff", `POST /runs/${id}/fork`, { at: "turn-2/model" })).status).toBe(202);
    await two.send("ann", `DELETE ${CHAT}`);
    expect(await store.listRuns()).toEqual([]);
  });
}
