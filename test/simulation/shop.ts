import { Agent, tool } from "agentlite";
import { fallback, guard, redact } from "agentlite/extensions";
import { END, Graph } from "agentlite/graph";
import { documents, memory } from "agentlite/memory";
import { Team } from "agentlite/supervisor";
import { callTool, MockProvider } from "agentlite/testing";
import { z } from "zod";

const HOUR = 3_600_000;
const CARD = "4111111111111111";
const ORDER = z.object({ order: z.number().int(), why: z.string() });

/** The effects that the world has seen, each by its idempotency key. */
type World = { effects: string[]; repeatable: Set<string>; bookings: string[] };
const act = ({ deps, idempotencyKey }) => (deps.effects.push(idempotencyKey), "done");
const actOnce = ({ deps, idempotencyKey }) => (deps.repeatable.add(idempotencyKey), "done");
const wait = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const define = (name, run, more = {}) =>
  tool({ name, description: name, input: ORDER, run: (_, context) => run(context), ...more });

/** The simulation plays it. */
const unscripted = () => new MockProvider([]);

const refund = define("refund", act, { needsApproval: true, approvalTimeoutMs: 24 * HOUR });
const mail = define("mail", async (context) => (await wait(600), act(context)));
async function payOne(number, { approve, step }) {
  if (number === 2 && !(await approve("ok", { data: number, timeoutMs: HOUR })).approved) return "refused";
  const flaky = (context) => (Math.random() < 0.3 ? Promise.reject(new Error("Busy.")) : act(context));
  return step("pay", flaky, { retry: { attempts: 2, delayMs: 300 } });
}
const TOOLS = [
  refund,
  mail,
  define("lookUp", () => `It was paid with ${CARD}.`, { readOnly: true }),
  define("charge", actOnce, { onCrash: "rerun" }),
  define("ship", act, { onCrash: "ask", sequential: true }),
  define("remind", async ({ sleep, step }) => (await sleep("hour", HOUR), step("send", act)), { onCrash: "rerun" }),
  define("nap", async ({ sleep, step }) => (await sleep("nap", 3000), step("send", act)), { onCrash: "rerun" }),
  define(
    "confirm",
    async ({ ask, step }) => (await step("hold", act), ask("sure", { question: "Sure?", timeoutMs: HOUR })),
    { onCrash: "rerun" },
  ),
  define(
    "bookQuicker",
    async ({ step, ask, deps, idempotencyKey }) => {
      const quote = (name, ms) => step(name, () => wait(ms).then(() => name), { readOnly: true });
      const winner = await Promise.race([quote("slow", 200), quote("quick", 50)]);
      await step(`book-${winner}`, () => void deps.bookings.push(`${idempotencyKey} ${winner}`), { onCrash: "ask" });
      return ask("sure", { question: "Keep it?" });
    },
    { onCrash: "rerun" },
  ),
  define("payAll", ({ map }) => map("all", [1, 2, 3], payOne, { concurrency: 2 }).then(({ length }) => length), {
    onCrash: "rerun",
  }),
  define(
    "settle",
    async ({ race, step, deps, idempotencyKey }) => {
      const { name } = await race("end", {
        paid: ({ receive }) => receive("r", "bank"),
        waived: ({ approve }) => approve("waive"),
        overdue: ({ sleep }) => sleep("s", 2000),
      });
      return step(name, () => void deps.bookings.push(`${idempotencyKey} ${name}`), { onCrash: "ask" });
    },
    { onCrash: "rerun" },
  ),
  tool({ name: "locate", description: "Locates.", input: ORDER, runsOn: "client", timeoutMs: HOUR }),
  define("collect", ({ receive }) => receive("paid", "bank", { timeoutMs: 24 * HOUR })),
];

function guarded() {
  const billing = new Agent({ name: "billing", description: "Bills.", provider: unscripted(), tools: [refund, mail] });
  const returns = new Agent({ name: "returns", provider: unscripted(), tools: [refund] });
  const use = [
    redact([/\b\d{16}\b/]),
    guard({
      input: (text) => !text.includes("rude") || "No.",
      tool: () => true,
      output: (text) => !text.includes("moment") || "No.",
    }),
    fallback([unscripted()]),
  ];
  return new Agent({
    name: "guarded",
    provider: unscripted(),
    tools: [refund, mail, billing.asTool()],
    handoffs: [returns],
    use,
    maxHistory: 8,
  });
}

function team() {
  const provider = new MockProvider(({ history }) => {
    const place = history.findLastIndex(({ role, content }) => role === "user" && content[0].text.includes("(from "));
    const results = history.slice(place).filter(({ role }) => role === "tool");
    if (place === -1 || results.length >= 2 || history.at(-1).content[0]?.text?.startsWith("[This is not"))
      return "Done.";
    if (results.length === 0)
      return callTool("agent__spawn", { agent: "payer", prompt: history[place].content[0].text });
    return callTool("agent__collect", { id: /a\d+/.exec(results[0].content[0].text)?.[0] ?? "a1" });
  });
  const paying = new MockProvider(({ history }) =>
    history.length > 1 ? "Paid." : callTool("refund", { order: 17, why: history[0].content[0].text }),
  );
  return new Team({
    name: "team",
    provider,
    agents: { payer: { description: "Pays.", tools: [refund], provider: paying } },
  });
}

function graph() {
  const clerk = new Agent({ name: "clerk", provider: unscripted(), tools: [refund] });
  return new Graph<any>({
    name: "flow",
    entry: "book",
    nodes: {
      book: async (_, { step }) => ({ booked: await step("book", actOnce, { onCrash: "rerun" }) }),
      decide: async ({ prompt }, context) => ({ answer: await clerk.run(prompt, context) }),
      notify: async (_, { step }) => ({ sent: await step("notify", act, { onCrash: "ask" }) }),
    },
    edges: { book: ["decide", "notify"], decide: END, notify: END },
  });
}

/** Agents that between them have every feature. */
export const shop = {
  world: (): World => ({ effects: [], repeatable: new Set(), bookings: [] }),
  agents: () => ({
    support: new Agent({ name: "support", provider: unscripted(), tools: TOOLS }),
    refunds: new Agent({ name: "refunds", provider: unscripted, tools: () => [refund, mail] }),
    recalls: new Agent({
      name: "recalls",
      provider: unscripted(),
      tools: [refund],
      use: [memory(), documents({ name: "faq" })],
    }),
    guarded: guarded(),
    team: team(),
    flow: graph(),
  }),
  check: booksOnlyWinners,
  messages: ["Refund order 17.", "Any news?", "And order 18?", "Never mind.", "Something rude."],
};

function booksOnlyWinners({ bookings }: World): boolean | string {
  const calls = new Set(bookings.map((each) => each.split(" ")[0]));
  return new Set(bookings).size === calls.size || "Both sides of a race are booked.";
}
