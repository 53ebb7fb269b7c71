import { Agent, createMemoryStore, StoreError } from "agentlite";
import { MockProvider } from "agentlite/testing";
import { expect, test } from "vitest";
import { Store } from "../../src/runs/store.ts";
import { post } from "../../src/sessions/mailbox.ts";
import { watchWrites } from "../../src/testing/watch-writes.ts";
import { lines } from "../support/basics.ts";
import { desk } from "../support/desk.ts";
import { served } from "../support/in-process.ts";
import { until } from "../support/served.ts";

// Each of these was found by the simulation, whose seeds change whenever its actions do.

const SESSION = "ann/support/c";
const REGENERATE = { trigger: "regenerate-message" };

test("a retry that overtakes its message is the same run", async () => {
  const { agent, world } = desk();
  const { say } = served(agent);
  await say("m0", "hello");
  await say("m1", "pay", REGENERATE);
  await say("m1", "pay");
  expect(world.paid).toHaveLength(1);
});

test.each([
  ["m2", "rude", ["user: work", "user: rude"]],
  ["m3", "changed", ["user: work", "user: rude", "user: changed"]],
])("a rewind to %s keeps the refused messages before it, and no others", async (id, text, said) => {
  const { agent, world } = desk();
  const { say, store } = served(agent);
  const replies = [say("m1", "work")];
  await until(() => expect(world.begun).toEqual(["work"]));
  for (const [count, words] of ["rude", "later"].entries()) {
    replies.push(say(`m${count + 2}`, words));
    await until(async () => expect(await store.listRuns({ status: "queued" })).toHaveLength(count + 1));
  }
  world.finish.open();
  await Promise.all(replies);
  await say(id, text, id === "m2" ? REGENERATE : { messageId: id });
  expect(lines(await store.getTranscript(SESSION)).filter((line) => line.startsWith("user"))).toEqual(said);
});

test("a late reply between a rewind and its message does not let a payment be made again", async () => {
  const { agent, world } = desk();
  const options = { store: createMemoryStore(), session: "s" };
  const { runId, waits } = await agent.start("colour", options).outcome;
  await agent.run("pay", { ...options, runId: "pay" });
  await options.store.rewindSession("s", { before: "pay" });
  await agent.resume(runId, { store: options.store, decisions: { [waits[0].id]: "red" } });
  await agent.run("pay", options);
  expect(world.paid).toHaveLength(1);
});

test("no fork is made of a run that is erased while it is being copied", async () => {
  const store = createMemoryStore();
  await new Agent({ provider: new MockProvider(["Hello."]), store }).run("Hi", { runId: "r" });
  const racing = new Store(watchWrites(store.backend, (write) => store.erase({ runId: "r" }).then(write)));
  await expect(racing.forkRun("r", { at: "turn-1/model" })).rejects.toMatchObject({ code: "run_not_found" });
  expect(await store.listRuns()).toEqual([]);
});

test("the retry of a request whose write got no answer joins the run that was stored", async () => {
  const { agent, world } = desk();
  const disk = createMemoryStore();
  let writes = 0;
  const store = new Store(
    watchWrites(disk.backend, (write) => {
      const result = write();
      if (++writes === 1) throw new StoreError("store_failed", "No answer.");
      return result;
    }),
  );
  const { send } = served(agent, { store });
  const body = { model: "support", messages: [{ role: "user", content: "pay" }] };
  const ask = (retries) => send("/v1/chat/completions", body, { "x-stainless-retry-count": `${retries}` });
  expect([(await ask(0)).status, (await ask(1)).status]).toEqual([503, 200]);
  expect([(await disk.listRuns()).length, world.paid.length]).toEqual([1, 1]);
});

test("a resume that is overtaken by an erasure does not begin the next message with the erased words", async () => {
  const { agent } = desk();
  const store = createMemoryStore();
  await post(store.backend, "r", { name: "support", input: "secret" });
  let isOvertaken = false;
  const slow = new Store(
    new Proxy(store.backend, {
      get: (backend, method) =>
        method === "run" && !isOvertaken
          ? async (id) => {
              isOvertaken = true;
              await store.erase({ runId: "r" });
              await post(backend, "r", { name: "support", input: "hello" });
              return backend.run(id);
            }
          : backend[method]?.bind(backend),
    }),
  );
  await expect(agent.resume("r", { store: slow })).rejects.toMatchObject({ code: "run_mismatch" });
  expect(await agent.resume("r", { store })).toBe("Re: hello");
});

test("a message that was stopped in the queue stands after an earlier one that was resumed later", async () => {
  const { agent } = desk();
  const store = createMemoryStore();
  const queue = (id) => post(store.backend, id, { name: "support", input: id, session: "s", whenBusy: "steer" });
  for (const id of ["first", "second", "third"]) await queue(id);
  for (const id of ["second", "first"]) await store.cancel(id);
  for (const id of ["third", "first"]) await agent.resume(id, { store });
  const said = lines(await store.getTranscript("s")).filter((line) => line.startsWith("user"));
  expect(said).toEqual(["user: third", "user: first", "user: second"]);
});
