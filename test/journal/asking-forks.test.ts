import { Agent, createMemoryStore } from "agentlite";
import { END, Graph } from "agentlite/graph";
import { Team } from "agentlite/supervisor";
import { callTool, MockProvider } from "agentlite/testing";
import { expect, test } from "vitest";
import { simple } from "../support/basics.ts";

const model = (...replies) =>
  new MockProvider(({ history }) => replies[history.filter(({ role }) => role === "assistant").length] ?? "Done.");
const sending = (send) => ({ name: "clerk", provider: model(callTool("send")), tools: [send] });

const programs = {
  "a tool": [(send) => new Agent(sending(send)), "turn-1/model"],
  "a tool that the original had approval for": [
    (send) => new Agent(sending({ ...send, needsApproval: true })),
    "turn-1/tool-1",
  ],
  "a tool inside a hook": [
    (send) => new Agent({ ...sending(send), use: [{ name: "pass", tool: (call, next) => next(call) }] }),
    "turn-1/model",
  ],
  "a sub-agent's tool": [
    (send) =>
      new Agent({ provider: model(callTool("clerk", { prompt: "Go" })), tools: [new Agent(sending(send)).asTool()] }),
    "turn-1/model",
  ],
  "a tool after a handoff": [
    (send) =>
      new Agent({
        provider: model(callTool("transfer_to_clerk")),
        handoffs: [new Agent({ ...sending(send), provider: model("", callTool("send")) })],
      }),
    "turn-1/model",
  ],
  "a team member's tool": [
    (send) =>
      new Team({
        provider: model(
          callTool("agent__spawn", { agent: "clerk", prompt: "Go" }),
          callTool("agent__collect", { id: "a1" }),
        ),
        agents: { clerk: { provider: model(callTool("send")), tools: [send] } },
      }),
    "turn-1/model",
  ],
} as const;

test.each(Object.entries(programs))("in a fork that asks first, %s acts after one approval", async (_, [build, at]) => {
  const store = createMemoryStore();
  let sent = 0;
  const send = simple("send", (context) => context.step("post", () => ++sent));
  await build(send).run("Go", { store, runId: "r", onWait: () => true });
  const forkId = await store.forkRun("r", { at, asksFirst: true });
  const outcome: any = await build(send).resumeRun(forkId, { store }).outcome;
  expect([outcome.waits, sent]).toMatchObject([[{ kind: "approval", name: "send" }], 1]);
  await build(send).resume(forkId, { store, decisions: { [outcome.waits[0].id]: true } });
  expect(sent).toBe(2);
});

test("a node and a step ask first, a denied one does not run, and a fork of that fork asks again", async () => {
  const store = createMemoryStore();
  const done: string[] = [];
  const node = async (_, context) => {
    for (const key of ["book", "charge"]) await context.step(key, () => done.push(key));
  };
  const graph = new Graph<object>({ entry: "a", nodes: { a: node }, edges: { a: END } });
  await graph.run({}, { store, runId: "r" });
  const fork = (runId) => store.forkRun(runId, { at: "a:1/charge", asksFirst: true });
  await expect(graph.resume(await fork("r"), { store, onWait: () => false })).rejects.toMatchObject({
    code: "step_denied",
  });
  const approved = await fork("r");
  await graph.resume(approved, { store, onWait: () => true });
  expect(await graph.resumeRun(await fork(approved), { store }).outcome).toMatchObject({ waits: [{ name: "a" }] });
  const onWait = ({ name }) => name === "a" || undefined;
  expect(await graph.resumeRun(await fork(approved), { store, onWait }).outcome).toMatchObject({
    waits: [{ name: "charge" }],
  });
  expect(done).toEqual(["book", "charge", "charge"]);
});
