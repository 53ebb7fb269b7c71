// Random people use one chat. Whatever they do, every view of it must tell the same story.
import { Agent, createMemoryStore, extractText } from "agentlite";
import { caseOfRun } from "agentlite/evals";
import { createHandler } from "agentlite/server";
import { callTool, MockProvider } from "agentlite/testing";
import fc from "fast-check";
import { expect, test } from "vitest";
import { factsOf } from "../../src/evals/trial-facts.ts";
import { reportRun } from "../../src/ui/report/report.ts";
import { exportRun } from "../../src/testing/internal.ts";
import { itemsOf } from "../report/support.ts";
import { simple } from "../support/basics.ts";
import { byBearer, TestChat, until } from "../support/served.ts";

const RUNS = Number(process.env.AGENTLITE_PROPERTY_RUNS ?? 30);
const SEED = Number(process.env.AGENTLITE_PROPERTY_SEED ?? 1);
const SESSION = "staff/support/c1";

const words = fc.constantFrom("say", "pay", "refund", "refund", "both", "throw", "fail", "sloppy", "rude");
const actions = fc.oneof(
  { weight: 4, arbitrary: fc.record({ type: fc.constant("send"), word: words }) },
  {
    weight: 3,
    arbitrary: fc.record({ type: fc.constantFrom("approve", "deny", "change", "cancel"), index: fc.nat(5) }),
  },
  fc.record({ type: fc.constantFrom("edit", "regenerate"), word: words, index: fc.nat(5) }),
  fc.record({ type: fc.constant("append") }),
);

/** The first word of a message says what the model does. Each of its texts and calls is like no other. */
function supportAgent(acted: unknown[], isHooked: boolean) {
  let count = 0;
  const provider = new MockProvider(({ history }) => {
    const [word = ""] = extractText(history.at(-1)!).split(" ");
    const calls =
      word === "both" ? ["refund", "pay", "refund"] : ["pay", "refund", "throw"].filter((name) => name === word);
    if (word === "fail") return new Error("Down.");
    if (calls.length === 0) return word === "sloppy" ? "Sloppy." : `Reply ${++count}.`;
    return {
      content: `Calling ${++count}.`,
      toolCalls: calls.flatMap((name) => callTool(name, { n: ++count }).toolCalls!),
    };
  });
  const paying = (name, options = {}) => ({
    ...simple(name, () => {}, options),
    run: (input) => (acted.push(input), `paid ${input.n}`),
  });
  const tools = [
    paying("pay"),
    paying("refund", { needsApproval: true }),
    simple("throw", () => Promise.reject(new Error("No."))),
  ];
  const checks = { name: "checks", input: (message) => !extractText(message).startsWith("rude") || "Not that." };
  const use = [checks, ...(isHooked ? [{ name: "pass", tool: (call, next) => next(call) }] : [])];
  return new Agent({ provider, tools, use, until: (text) => text !== "Sloppy." || "Again." } as any);
}

const eventsIn = async (response) =>
  (await response.text())
    .split("\n\n")
    .flatMap((event) => (event.startsWith("data: {") ? JSON.parse(event.slice(6)) : []));
const line = (role, text) => (text ? [`${role}: ${text}`] : []);

test("all views of a chat agree with each other, and with what the tools did", async () => {
  await fc.assert(
    fc.asyncProperty(
      fc.array(actions, { minLength: 2, maxLength: 9, size: "max" }),
      fc.boolean(),
      async (story: any[], isHooked) => {
        const [store, acted] = [createMemoryStore(), [] as any[]];
        const handler = createHandler({
          agents: { support: supportAgent(acted, isHooked) },
          store,
          authenticate: byBearer,
          log() {},
        });
        const request = (url, init?) => handler.fetch(new Request(url, init));
        const ask = (path, body?) =>
          request(`http://test${path}`, {
            headers: { authorization: "Bearer staff", "content-type": "application/json" },
            ...(body && { method: "POST", body: JSON.stringify(body) }),
          });
        const load = async () => (await (await ask("/agents/support/chat/c1")).json()).messages;
        const chat = new TestChat("http://test", {
          owner: "staff",
          fetch: request,
          sendAutomaticallyWhen: () => false,
        });
        try {
          for (const [number, { type, word, index }] of story.entries()) {
            const asked = chat.messages.filter(({ role }) => role === "user");
            const messageId = asked[index % asked.length]?.id;
            const waits = (await (await ask("/runs?status=paused")).json()).runs.flatMap((run) =>
              run.waits.map((wait) => ({ run, wait })),
            );
            const { run, wait } = waits[index % waits.length] ?? {};
            const decision = { approve: true, deny: false, change: { approved: true, arguments: { n: -1 - number } } }[
              type
            ];
            if (type === "send") await chat.sendMessage({ text: `${word} ${number}` });
            if (type === "edit" && messageId) await chat.sendMessage({ text: `${word} ${number}`, messageId });
            if (type === "regenerate" && messageId) await chat.regenerate({ messageId });
            if (type === "append")
              await store.appendMessage(
                SESSION,
                { role: "assistant", content: `Colleague ${number}.` },
                { owner: "staff" },
              );
            if (type === "cancel" && run) await ask(`/runs/${run.id}/cancel`, {});
            if (decision !== undefined && run) await ask(`/runs/${run.id}/answer`, { waitId: wait.id, decision });
            await until(async () =>
              expect([
                ...(await store.listRuns({ isDue: true })),
                ...(await store.listRuns()).filter(({ status }) => /queued|running/.test(status)),
              ]).toEqual([]),
            );
            // A streamed reply is the one that is loaded afterwards.
            const loaded = await load();
            if (type === "send") expect(textsOfPage(chat.messages)).toEqual(textsOfPage(loaded));
            chat.messages = loaded;
          }
          await expectViewsAgree({ store, ask, acted, page: chat.messages });
        } finally {
          await handler.close({ timeoutMs: 0 });
        }
      },
    ),
    { numRuns: RUNS, seed: SEED },
  );
});

function textsOfPage(messages) {
  return messages.flatMap(({ role, parts }) =>
    parts.flatMap(({ type, text }) => (type === "text" ? line(role, text) : [])),
  );
}

async function expectViewsAgree({ store, ask, acted, page }) {
  const texts = textsOfPage(page);
  const calls = page.flatMap(({ parts }) => parts).filter(({ type }) => type === "tool-pay" || type === "tool-refund");
  const inOrder = (inputs) => inputs.map(({ n }) => n).sort((a, b) => a - b);
  const shownAs = (wanted) => inOrder(calls.filter(({ state }) => state === wanted).map(({ input }) => input));
  expect(shownAs("output-available"), "the page").toEqual(inOrder(acted));
  expect(
    ((await store.getTranscript(SESSION)) ?? []).flatMap((each) => line(each.role, extractText(each))),
    "the transcript",
  ).toEqual(texts);

  const { exchanges } = await (await ask("/studio/api/chats/support/c1")).json();
  const studioTexts = exchanges.flatMap(({ message, parts }) =>
    [message ?? [], parts.flatMap(({ text }) => text ?? [])].flat(),
  );
  expect(studioTexts, "the studio's chat").toEqual(texts.map((each) => each.replace(/^\w+: /, "")));
  const studioCalls = exchanges.flatMap(({ parts }) => parts).filter(({ status }) => status === "done");
  expect(inOrder(studioCalls.map(({ input }) => input)), "the studio's calls").toEqual(inOrder(acted));

  const { runs: paused } = await (await ask("/runs?status=paused")).json();
  const { items } = await (await ask("/studio/api/inbox")).json();
  for (const waits of [paused.flatMap(({ waits }) => waits), items.map(({ wait }) => wait)])
    expect(inOrder(waits.map((wait) => wait.arguments)), "the open waits").toEqual(shownAs("approval-requested"));

  const heard = JSON.stringify((await store.getSession(SESSION)) ?? []);
  const isTold = ({ n }) => heard.includes(`paid ${n}`);
  if (paused.length === 0)
    expect(
      acted.filter((each) => !isTold(each)),
      "what the model knows",
    ).toEqual([]);

  if (texts.length > 0) {
    const thread = await eventsIn(await ask("/agents/support/ag-ui", { threadId: "c1", runId: "r", messages: [] }));
    const told = new Map(
      thread.findLast(({ type }) => type === "MESSAGES_SNAPSHOT").messages.map((each) => [each.id, each]),
    );
    const snapshotAt = thread.findLastIndex(({ type }) => type === "MESSAGES_SNAPSHOT");
    for (const { type, messageId, delta } of thread.slice(snapshotAt))
      if (type === "TEXT_MESSAGE_CONTENT") told.set(messageId, { role: "assistant", content: delta });
    expect(
      [...told.values()].flatMap(({ role, content }: any) => (role === "tool" ? [] : line(role, content))),
      "AG-UI",
    ).toEqual(texts);
  }

  const results: Record<string, string[]> = { report: [], events: [], evals: [], recording: [] };
  for (const { id, status } of (await store.listRuns()).filter(({ kind }) => kind === "agent")) {
    const [report, events] = [await reportRun(store, id), await eventsIn(await ask(`/runs/${id}/events`))];
    expect([report.root.status, events.at(-1).status, ((await caseOfRun(store, id)).metadata as any).status]).toEqual([
      status,
      status,
      status,
    ]);
    const isCall = ({ key, value }) => /^turn-\d+\/tool-\d+$/.test(key) && value;
    results.report!.push(
      ...itemsOf(report.root)
        .filter(isCall as any)
        .map(({ value }: any) => extractText(value)),
    );
    results.recording!.push(
      ...(await exportRun(store, id)).steps.filter(isCall as any).map(({ value }: any) => extractText(value)),
    );
    results.events!.push(
      ...events
        .filter(({ type, call }) => type === "result" && !call.key.startsWith("kept"))
        .map(({ output }) => String(output)),
    );
    results.evals!.push(...factsOf(await store.getRecords(id)).toolCalls.map(({ output = "" }) => output));
  }
  for (const [view, outputs] of Object.entries(results)) {
    const paid = outputs.flatMap((output) => /paid (-?\d+)$/.exec(output)?.[1] ?? []).map((n) => ({ n: Number(n) }));
    expect(inOrder(paid), view).toEqual(inOrder(acted));
  }
}
