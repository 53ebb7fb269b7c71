import { Agent } from "agentlite";
import { append, END, Graph } from "agentlite/graph";
import { crashTest, MockProvider } from "agentlite/testing";
import { expect, test, vi } from "vitest";
import { calls, simple } from "../support/basics.ts";

const base = { world: (): string[] => [], observe: (world) => world };
const sending = (options = {}) => simple("send", ({ deps }) => (deps.push("sent"), "ok"), options);
const sender = (send) => () => new Agent<any>({ provider: new MockProvider([calls("send"), "Done."]), tools: [send] });
const single = (node) => () => new Graph<any, any>({ entry: "n", nodes: { n: node }, edges: { n: END } });

test("a careful agent is clean at every point, and only the first run calls the model", async () => {
  const model = vi.fn(({ history }) => (history.length === 1 ? calls("send") : "Done."));
  const program = () => new Agent<any>({ provider: new MockProvider(model), tools: [sending()] });
  expect(await crashTest({ ...base, program, input: "Go." })).toEqual({ points: 16, problems: [] });
  expect(model).toHaveBeenCalledTimes(2);
});

test("it catches a tool that is marked rerun and is not idempotent", async () => {
  expect((await crashTest({ ...base, program: sender(sending({ onCrash: "rerun" })), input: "Go." })).problems).toEqual(
    [
      {
        point: "before write 5 (finished turn-1/tool-1)",
        kind: "repeated_effect",
        detail:
          '"sent" happened 2 times, and 1 without a crash. Put the effect in a step of its own: await context.step("name", () => …).',
      },
    ],
  );
});

test("it catches an effect outside a step", async () => {
  const { problems } = await crashTest({
    ...base,
    program: single((_, { deps }) => void deps.push("mail")),
    input: {},
  });
  expect(problems).toMatchObject([{ point: "before write 3 (finished n:1)", kind: "repeated_effect" }]);
});

test("it catches a program that ends differently, or not at all", async () => {
  const kinds = async (node) =>
    (await crashTest({ ...base, observe: () => [], program: single(node), input: {} })).problems.map(
      ({ kind }) => kind,
    );
  expect(await kinds((_, { deps }) => ({ tries: deps.push("") }))).toEqual(["ended_differently"]);
  expect(await kinds((_, { deps }) => (deps.push("") > 1 ? JSON.parse("x") : {}))).toEqual(["did_not_finish"]);
});

test("a nested graph with parallel branches and an approval is clean", async () => {
  const once =
    (name) =>
    async (_, { step, deps }) => ({
      log: [await step("act", () => (deps.includes(name) || deps.push(name), name), { onCrash: "rerun" })],
    });
  const reducers = { log: append };
  const program = () => {
    const agent = sender(sending({ needsApproval: true }))();
    const pay = async (_, context) => ({ log: [await agent.run("Pay.", context)] });
    const inner = new Graph<any, any>({
      entry: "s",
      reducers,
      nodes: { s() {}, pay, b: once("b"), j: once("j") },
      edges: { s: ["pay", "b"], pay: "j", b: "j", j: END },
    });
    const confirm = async (_, { ask }) => ({ log: [await ask("ok", { question: "Fine?", options: ["yes"] })] });
    return new Graph<any, any>({
      entry: "s",
      reducers,
      nodes: { s() {}, inner, c: once("c"), confirm },
      edges: { s: ["inner", "c"], inner: "confirm", c: "confirm", confirm: END },
    });
  };
  const report = await crashTest({ ...base, program, input: { log: [] } });
  expect(report.problems).toEqual([]);
  expect(report.points).toBeGreaterThan(80);
});

test("a long run is sampled, the same way for the same seed", async () => {
  const program = single(async (_, { step, deps }) => {
    for (let i = 0; i < 20; i++) await step(`s${i}`, () => deps.push(i), { onCrash: "rerun" });
  });
  const sample = (seed) => crashTest({ ...base, program, input: {}, maxPoints: 20, seed });
  expect((await sample(1)).points).toBe(20);
  expect(await sample(1)).toEqual(await sample(1));
  expect(await sample(1)).not.toEqual(await sample(2));
});

test("it catches a step whose interruption nobody handles", async () => {
  const { problems } = await crashTest({ ...base, program: single((_, { step }) => step("s", () => ({}))), input: {} });
  expect(problems).toMatchObject([{ kind: "did_not_finish" }, { kind: "did_not_finish" }]);
});
