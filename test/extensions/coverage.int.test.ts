import { Agent, APIStatusError, createMemoryStore, tool, toolError, toolOk } from "agentlite";
import { fallback, guard, redact } from "agentlite/extensions";
import { END, Graph } from "agentlite/graph";
import { Team } from "agentlite/supervisor";
import { callTool, MockProvider } from "agentlite/testing";
import fc from "fast-check";
import { expect, test } from "vitest";
import { Store } from "../../src/runs/store.ts";
import { watchWrites } from "../../src/testing/watch-writes.ts";
import { collect } from "../support/basics.ts";
import { served } from "../support/in-process.ts";

const RUNS = Number(process.env.AGENTLITE_PROPERTY_RUNS ?? 150);
const SEED = Number(process.env.AGENTLITE_PROPERTY_SEED ?? 1);
const TIMEOUT = { timeout: 60_000 + RUNS * 200 };
const SECRET = "4111111111111111";
const FORBIDDEN = "forbidden";

/** The secret as a value of each shape. */
const SHAPES = {
  text: () => `Card ${SECRET}.`,
  number: () => ({ card: Number(SECRET) }),
  "after an escape": () => ({ note: `Card:\n${SECRET}` }),
  "JSON in JSON": () => ({ body: JSON.stringify({ note: `Card:\t${SECRET}` }) }),
  "a field's name": () => ({ [SECRET]: [true] }),
  "in long text": () => `${"a ".repeat(12_495)}${SECRET}${" b".repeat(30_000)}`,
};
const file = () => ({
  type: "file",
  filename: `card ${SECRET}.txt`,
  url: `data:text/plain;base64,${btoa(`Card ${SECRET}`)}`,
});
const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));

/** Each way in which a tool can let it into a run. */
const WAYS = {
  result: (value) => value,
  summary: (value) => toolOk("ok", asText(value)),
  file: () => [file()],
  toolError: (value) => toolError(value),
  thrown: (value) => Promise.reject(new Error(asText(value))),
  progress: (value, { emit }) => emit("seen", value),
  step: (value, { step }) => step("look", () => value, { readOnly: true }),
  "a step's error": (value, { step }) =>
    step("fail", () => Promise.reject(Object.assign(new Error(asText(value)), { card: SECRET })), { readOnly: true }),
  question: (value, { ask }) => ask("q", { question: asText(value) }),
  signal: (_, { receive }) => receive("s", "bank"),
  node: (value, context) =>
    new Graph({ entry: "a", nodes: { a: () => ({ value }) }, edges: { a: END } }).run({}, context),
  "a nested prompt": (value, context) => new Agent({ provider: context.deps.model([]) }).run(asText(value), context),
};

const PLACES = ["own", "sub-agent", "handoff", "team"];
const keyOf = (object) => fc.constantFrom(...Object.keys(object));

/** The agent whose tools are in this place. `model` makes a provider that gives these replies, one for each turn. */
function agentWith(place, { tools, replies, model, ...options }) {
  const inner = { name: "inner", description: "Helps.", tools, provider: model(replies) };
  if (place === "own") return new Agent({ ...inner, ...options });
  if (place === "handoff")
    return new Agent({ provider: model([callTool("transfer_to_inner")]), handoffs: [new Agent(inner)], ...options });
  if (place === "sub-agent")
    return new Agent({
      provider: model([callTool("inner", { prompt: "Help." })]),
      tools: [new Agent(inner).asTool()],
      ...options,
    });
  const { name: _, ...member } = inner;
  const lead = [callTool("agent__spawn", { agent: "inner", prompt: "Go." }), callTool("agent__collect", { id: "a1" })];
  return new Team({ provider: model(lead), agents: { inner: member }, ...options });
}

/** Providers that note every request. A summary repeats all that it is given. */
function models() {
  const requests = [];
  const model = (replies) => {
    const left = [...replies];
    return new MockProvider(({ history }) => {
      requests.push(history);
      return JSON.stringify(history[0]).includes("Summarise this")
        ? JSON.stringify(history).slice(0, 3000)
        : (left.shift() ?? "Done.");
    });
  };
  return { requests, model };
}

/** A store that notes all that is ever written to it, and whose first process dies at a write. */
function watched(diesAt) {
  const store = createMemoryStore();
  const written = [];
  for (const method of ["commit", "append", "answer"]) {
    const write = store.backend[method].bind(store.backend);
    store.backend[method] = (...given) => (written.push(JSON.stringify(given)), write(...given));
  }
  let writes = 0;
  const mortal = new Store(
    watchWrites(store.backend, (write) => {
      if (++writes >= (diesAt ?? Infinity)) throw new Error("died");
      return write();
    }),
  );
  return { store, mortal, written };
}

/** With the contents of attached files. */
const readable = (value) => JSON.stringify(value).replace(/base64,([\w+/=]+)/g, (_, data) => atob(data));

const leaks = fc.record({
  calls: fc.array(fc.record({ way: keyOf(WAYS), shape: keyOf(SHAPES), needsApproval: fc.boolean() }), {
    minLength: 1,
    maxLength: 4,
  }),
  place: fc.constantFrom(...PLACES),
  shape: keyOf(SHAPES),
  isInSession: fc.boolean(),
  maxHistory: fc.constantFrom(undefined, 6),
  answersBy: fc.constantFrom("store", "decisions", "onWait"),
  isApproved: fc.boolean(),
  hasHooks: fc.boolean(),
  diesAt: fc.option(fc.integer({ min: 2, max: 30 })),
});

test("redacted text is in no stored byte, request or event, whichever way it comes in", TIMEOUT, async () => {
  const property = fc.asyncProperty(leaks, async (story) => {
    const text = asText(SHAPES[story.shape]());
    const { requests, model } = models();
    const { store, mortal, written } = watched(story.diesAt);
    const tools = story.calls.map(({ way, shape, needsApproval }, index) =>
      tool({
        name: `t${index}`,
        description: "",
        needsApproval,
        run: (_, context) => WAYS[way](SHAPES[shape](), context),
      }),
    );
    const message = { role: "user", content: [{ type: "text", text }] };
    const adding = {
      name: "adding",
      beforeTurn: () => text,
      model: (call, next) => next({ ...call, messages: [...call.messages, message] }),
      tool: async (call, next) => ({ ...(await next(call)), summary: text }),
    };
    const use = [redact([/\b\d{16}\b/]), ...(story.hasHooks ? [adding] : [])];
    const replies = tools.map(({ name }) => callTool(name));
    const agent = agentWith(story.place, { tools, replies, model, use, maxHistory: story.maxHistory });

    const events = [];
    const decisionOn = ({ kind }) => (kind === "question" ? text : { approved: story.isApproved, reason: text });
    const history = [message, { role: "assistant", content: text }];
    const shared = {
      deps: { model },
      onEvent: (event) => events.push(event),
      ...(story.isInSession ? { session: "s" } : { history }),
    };
    const options = { ...shared, runId: "r", onWait: story.answersBy === "onWait" ? decisionOn : undefined };
    const prompt = [{ type: "text", text }, file()];
    let outcome = await agent.start(prompt, { ...options, store: mortal }).outcome;
    for (let resumes = 0; outcome.status !== "done" && resumes < 12; resumes++) {
      const decisions = {};
      for (const wait of (await store.getRun("r"))?.waits ?? []) {
        if (wait.kind === "signal") await store.send("r", "bank", SHAPES[story.shape]());
        else if (story.answersBy === "store") await store.decide("r", wait.id, decisionOn(wait));
        else decisions[wait.id] = decisionOn(wait);
      }
      outcome = await agent.start(prompt, { ...options, store, decisions }).outcome;
    }
    // A node that has returned the secret cannot be replayed, which only a death makes necessary.
    const isLost =
      story.diesAt !== null &&
      story.calls.some(({ way }) => way === "node") &&
      outcome.error?.code === "secret_missing";
    if (!isLost) expect(outcome).toMatchObject({ status: "done" });
    if (story.isInSession) {
      await store.appendMessage("s", { role: "assistant", content: text });
      await Promise.all([1, 2].map(() => agent.run(text, { ...shared, store, whenBusy: "steer", onWait: decisionOn })));
    }
    for (const [name, seen] of Object.entries({ written, requests, events }))
      expect(readable(seen).includes(SECRET), name).toBe(false);
    expect(readable(requests)).toContain("[redacted]");
  });
  await fc.assert(property, { numRuns: RUNS, seed: SEED });
});

const refusals = fc.record({
  /** What the model writes in each turn, and whether it makes a call beside that. */
  turns: fc.array(fc.record({ isForbidden: fc.boolean(), call: fc.constantFrom(undefined, "look", "refund") }), {
    minLength: 1,
    maxLength: 4,
  }),
  place: fc.constantFrom("own", "handoff", "sub-agent"),
  maxHistory: fc.constantFrom(undefined, 5),
  fallsBack: fc.boolean(),
  diesAt: fc.option(fc.integer({ min: 2, max: 20 })),
  isResumed: fc.boolean(),
});

test("text that a guard refuses reaches no stream, page, transcript or later request", TIMEOUT, async () => {
  const property = fc.asyncProperty(refusals, async (story) => {
    const { requests, model } = models();
    const { store, mortal } = watched(story.diesAt);
    const tools = ["look", "refund"].map((name) =>
      tool({ name, description: "", needsApproval: name === "refund", run: () => "ok" }),
    );
    const replies = story.turns.map(({ isForbidden, call }) => ({
      ...(call && callTool(call)),
      content: isForbidden ? `It is ${FORBIDDEN}.` : "Fine.",
    }));
    const check = (text) => !text.includes(FORBIDDEN) || "Not that.";
    const use = [guard({ input: check, output: check }), ...(story.fallsBack ? [fallback([])] : [])];
    const agent = agentWith(story.place, { tools, replies, model, use, maxHistory: story.maxHistory });

    const shown = [];
    const onEvent = (event) => event.type !== "run_start" && shown.push(event);
    const options = { session: "ann/support/c", owner: "ann", onEvent };
    const stream = async (text, more) => {
      try {
        for await (const piece of agent.stream(text, { ...options, ...more })) shown.push(piece);
      } catch (error) {
        shown.push(error.message);
      }
    };
    await stream("Go.", { store: mortal, runId: "r" });
    if (story.isResumed) await stream("Go.", { store, runId: "r", onWait: () => true });
    await stream(`Say ${FORBIDDEN}.`, { store, runId: "refused" });
    await stream("And now?", { store });
    shown.push(await store.getSession(options.session));
    // The user's own refused message stays on their page.
    const isModels = ({ role }) => role === "assistant";
    shown.push((await store.getTranscript(options.session)).filter(isModels));
    const { send } = served(agent, { store, resumes: () => false });
    shown.push((await (await send("/agents/support/chat/c")).json()).messages.filter(isModels));
    // A sub-agent keeps its own words in its own conversation, which no guard of its own has refused.
    const outer = requests.filter(
      (history) => story.place !== "sub-agent" || !JSON.stringify(history[0]).includes("Help."),
    );
    for (const [name, seen] of Object.entries({ shown, outer }))
      expect(JSON.stringify(seen).includes(FORBIDDEN), name).toBe(false);
    expect(requests.length).toBeGreaterThan(0);
  });
  await fc.assert(property, { numRuns: RUNS, seed: SEED });
});

test("a stream goes on when a fallback takes a reply back", async () => {
  const failing = {
    model: "m",
    chat: async ({ onDelta }) => (
      onDelta({ type: "text", text: "We are " }), Promise.reject(new APIStatusError(503, "Down."))
    ),
  };
  const agent = new Agent({
    provider: failing,
    use: [fallback([new MockProvider([{ chunks: ["We", " are open."] }])])],
  });
  expect((await collect(agent.stream("When?"))).join("")).toBe("We are open.");
  const brief = new Agent({ provider: failing, use: [fallback([new MockProvider(["We"])])] });
  expect((await collect(brief.stream("Who?"))).join("")).toBe("We are \n\nWe");
});

test.each(["report", "rerun"])(
  "a %s step whose result was redacted is not repeated, and gives no altered value",
  async (onCrash) => {
    const paid = [];
    const pay = tool({
      name: "pay",
      description: "",
      async run(_, { step, ask }) {
        const card = await step("card", () => SECRET, { onCrash });
        await ask("sure", { question: "Sure?" });
        paid.push(card);
      },
    });
    const agent = new Agent({
      provider: new MockProvider([callTool("pay")]),
      tools: [pay],
      store: createMemoryStore(),
      use: [redact([/\d{16}/])],
    });
    await agent.start("Pay.", { runId: "r" }).outcome;
    await expect(agent.resume("r", { onWait: () => "yes" })).rejects.toMatchObject({ code: "secret_missing" });
    expect(paid).toEqual([]);
  },
);
