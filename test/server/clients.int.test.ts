// The libraries that products are built on, each driven as its own users drive it.
import { HttpAgent } from "@ag-ui/client";
import { AssistantChatTransport, useChatRuntime } from "@assistant-ui/ai-sdk";
import { AssistantRuntimeProvider } from "@assistant-ui/react";
import { CopilotKitCore } from "@copilotkit/core";
import { ChatOpenAI } from "@langchain/openai";
import { Agent, extractText, tool } from "agentlite";
import { guard, redact } from "agentlite/extensions";
import { callTool, MockProvider } from "agentlite/testing";
import * as ai7 from "ai";
import * as ai6 from "ai6";
import { createElement } from "react";
import { create } from "react-test-renderer";
import { describe, expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { lines, simple } from "../support/basics.ts";
import { linesOf, serve, stateOf, until } from "../support/served.ts";

const headers = { authorization: "Bearer ann" };
/** While a response is being cut off, the model waits, so that the cut comes in the middle of its reply. */
let untilCut: Promise<unknown> | undefined;

/** An agent that numbers its replies. "pay" needs an approval, and "where" a tool of the browser's. */
async function shop(options = {}, agentOptions = {}) {
  const paid: number[] = [];
  let replies = 0;
  const provider = new MockProvider(async ({ history }) => {
    await untilCut;
    const last = history.at(-1)!;
    const said = last.role === "user" ? extractText({ content: last.content.at(-1) }) : extractText(last);
    if (last.role === "user" && ["pay", "where", "toast"].includes(said)) return callTool(said, {});
    return `${++replies} Re: ${said}`;
  });
  const where = tool({
    name: "where",
    description: "Where.",
    runsOn: "client",
    output: z.object({ city: z.string() }),
  });
  const tools = [simple("pay", () => (paid.push(1), "paid"), { needsApproval: true }), where];
  const support = new Agent({ provider, tools, ...agentOptions });
  const served = await serve({ support }, { mayAnswer: () => true, ...options });
  return { ...served, support, provider, paid, seen: () => lines(provider.calls.at(-1)!.history) };
}

/** A fetch whose next response breaks off after its first bytes, once `cutNext` has been called. */
function flaky() {
  let open: (() => void) | undefined;
  const send = async (...request) => {
    const response = await (fetch as any)(...request);
    const release = open;
    open = undefined;
    if (!release) return response;
    const reader = response.body.getReader();
    await reader.read();
    await reader.cancel();
    // By the time that this has its answer, the server has seen the other connection close.
    await fetch(new URL("/health", request[0]));
    release();
    return new Response(
      new ReadableStream({ pull: (stream) => stream.error(new TypeError("network error")) }),
      response,
    );
  };
  return { fetch: send, cutNext: () => void (untilCut = new Promise<void>((resolve) => (open = resolve))) };
}

describe.each([
  ["6", ai6 as any],
  ["7", ai7 as any],
])("ai %s", (version, ai) => {
  function open(url, { messages = [], fetch = globalThis.fetch, ...init }: any = {}) {
    const api = `${url}/agents/support/chat`;
    const transport = new ai.DefaultChatTransport({ api, fetch, headers: { ...headers, "x-ai-sdk-version": version } });
    const sendAutomaticallyWhen = (chat) =>
      ai.lastAssistantMessageIsCompleteWithApprovalResponses(chat) ||
      ai.lastAssistantMessageIsCompleteWithToolCalls(chat);
    return new (class extends ai.AbstractChat {})({
      id: "c",
      state: stateOf(messages),
      transport,
      sendAutomaticallyWhen,
      ...init,
    });
  }
  const load = async (send) => (await (await send("ann", "GET /agents/support/chat/c")).json()).messages;
  const lastTool = (chat) => chat.messages.at(-1).parts.findLast(({ type }) => type.startsWith("tool-"));
  const shows = (chat, line) =>
    until(() => expect([linesOf(chat.messages).at(-1), chat.status]).toEqual([line, "ready"]));

  test("it chats, comes back after a cut, edits, regenerates and approves", async () => {
    const { url, paid } = await shop();
    const network = flaky();
    const chat = open(url, network);
    network.cutNext();
    await chat.sendMessage({ text: "hi" });
    await chat.resumeStream();
    await shows(chat, "assistant: 1 Re: hi");
    await chat.sendMessage({ text: "hey", messageId: chat.messages[0].id });
    await chat.regenerate();
    expect(linesOf(chat.messages)).toEqual(["user: hey", "assistant: 3 Re: hey"]);
    await chat.sendMessage({ text: "pay" });
    await chat.addToolApprovalResponse({ id: lastTool(chat).approval.id, approved: true });
    await shows(chat, "assistant: [pay output-available] 4 Re: paid");
    expect(paid).toHaveLength(1);
  });

  test("a reply that the model begins anew does not break its stream", async () => {
    const chat = async ({ onDelta, onRetry }) => {
      onDelta({ type: "text", text: "Half" });
      await new Promise((resolve) => setTimeout(resolve, 100));
      onRetry(new Error("Cut."), 0);
      return { content: "Whole" };
    };
    const client = open((await shop({}, { provider: { model: "m", chat } })).url);
    await client.sendMessage({ text: "hi" });
    expect([client.error, client.messages[1].parts.at(-1).text]).toEqual([undefined, "Whole"]);
  });

  test("it runs a tool in the browser", async () => {
    const { url } = await shop();
    const onToolCall = ({ toolCall: { toolName, toolCallId } }) =>
      void chat.addToolOutput({ tool: toolName, toolCallId, output: { city: "Oslo" } });
    const chat = open(url, { onToolCall });
    await chat.sendMessage({ text: "where" });
    await shows(chat, 'assistant: [where output-available] 1 Re: {"city":"Oslo"}');
  });

  test.each([
    [{ output: { city: "Oslo" } }, /Re: \{"city":"Oslo"\}$/],
    [{ output: { city: 5 } }, /its result was refused/],
    [{ output: { city: "rude" } }, /its result was refused\. No\./],
    [{ output: [{ type: "file", url: "data:text/plain;base64,cnVkZQ==" }] }, /its result was refused\. No\./],
    [{ output: { city: "Oslo", phone: 1798753771 } }, /Re: \{"city":"Oslo"\}$/],
    [{ state: "output-error", errorText: "No GPS." }, /Re: No GPS\.$/],
  ])("after a reload and a restart, the browser's result %j is checked and used", async (result, reply) => {
    const use = [guard({ input: (text) => !text.includes("rude") || "No." }), redact([/\b\d{10}\b/g])];
    const first = await shop({}, { use });
    await open(first.url).sendMessage({ text: "where" });
    await first.handler.close();
    const { url, send } = await shop({ store: first.store, mayAnswer: () => false }, { use });
    const chat = open(url, { messages: await load(send) });
    await chat.addToolOutput({ tool: "where", toolCallId: lastTool(chat).toolCallId, ...result });
    await until(() => expect(linesOf(chat.messages).at(-1)).toMatch(reply));
  });

  test("a page that shows another branch, or lacks a message, is refused", async () => {
    const { url, seen } = await shop();
    const chat = open(url);
    for (const text of ["one", "two"]) await chat.sendMessage({ text });
    const branch = structuredClone(chat.messages);
    await chat.sendMessage({ text: "uno", messageId: branch[0].id });
    const edited = structuredClone(chat.messages);
    await chat.sendMessage({ text: "dos" });
    for (const messages of [branch, edited]) {
      const other = open(url, { messages });
      await other.sendMessage({ text: "three" });
      const stale = open(url, { messages });
      await stale.regenerate();
      for (const { error } of [other, stale]) expect(error?.message).toContain("chat_changed");
    }
    expect(seen().at(-1)).toBe("user: dos");
  });

  test("a result that is too large is refused, and is never cut", async () => {
    const { url, provider } = await shop({ limits: { maxBodyBytes: 100_000 } });
    const chat = open(url);
    await chat.sendMessage({ text: "where" });
    const output = { city: `data:image/png;base64,${"A".repeat(120_000)}` };
    await chat.addToolOutput({ tool: "where", toolCallId: lastTool(chat).toolCallId, output });
    await until(() => expect(chat.error?.message).toContain("body_too_large"));
    expect(provider.calls).toHaveLength(1);
  });

  test("metadata and data parts come back on a reload, and no model sees them", async () => {
    const { url, send, seen } = await shop();
    const message = {
      metadata: { page: "/cart" },
      parts: [
        { type: "text", text: "hi" },
        { type: "data-cart", id: "a", data: [1] },
      ],
    };
    await open(url).sendMessage(message);
    expect([(await load(send))[0], seen()]).toMatchObject([message, ["user: hi"]]);
  });

  test("old photos never make a chat too large, and a new one that is too large is refused", async () => {
    const { url } = await shop({ limits: { maxBodyBytes: 100_000 } });
    const chat = open(url);
    const photo = (bytes) => ({
      type: "file",
      mediaType: "image/png",
      url: `data:image/png;base64,${"AB+/".repeat(bytes / 4)}`,
    });
    for (const text of ["a", "b", "c"]) await chat.sendMessage({ text, files: [photo(40_000)] });
    await chat.sendMessage({ text: "d", files: [photo(120_000)] });
    expect(chat.error.message).toContain("body_too_large");
    await chat.sendMessage({ text: "hi" });
    await shows(chat, "assistant: 4 Re: hi");
  });
});

test("assistant-ui chats, comes back after a cut, edits, regenerates and approves", async () => {
  const { url, seen, paid } = await shop();
  const network = flaky();
  const api = `${url}/agents/support/chat`;
  const transport = new AssistantChatTransport({ api, headers, fetch: network.fetch, body: { system: "Page: cart" } });
  let runtime;
  function Page() {
    runtime = useChatRuntime({
      transport,
      sendAutomaticallyWhen: ai7.lastAssistantMessageIsCompleteWithApprovalResponses,
    });
    return createElement(AssistantRuntimeProvider, { runtime });
  }
  const page = create(createElement(Page));
  onTestFinished(() => page.unmount());
  const messages = () => runtime.thread.getState().messages;
  const shows = (...texts) =>
    until(() => {
      expect(runtime.thread.getState().isRunning).toBe(false);
      expect(messages().map(extractText)).toEqual(texts);
    });
  await until(() => expect(runtime.thread.getState().capabilities.edit).toBe(true));

  runtime.thread.append("one");
  await shows("one", "1 Re: one");
  expect(seen()[0]).toContain("Page: cart");
  runtime.thread.append("two");
  await shows("one", "1 Re: one", "two", "2 Re: two");
  runtime.thread.append({
    parentId: null,
    sourceId: messages()[0].id,
    role: "user",
    content: [{ type: "text", text: "uno" }],
  });
  await shows("uno", "3 Re: uno");
  expect(seen()).toEqual([expect.stringMatching(/uno$/)]);
  runtime.thread.getMessageByIndex(1).reload();
  await shows("uno", "4 Re: uno");

  network.cutNext();
  runtime.thread.append("pay");
  await until(() => expect(messages().at(-1).status?.type).toBe("incomplete"));
  runtime.thread.getMessageByIndex(3).reload();
  await until(() => expect(messages().at(-1).content[0]?.approval).toBeDefined());
  runtime.thread.getMessageByIndex(3).getMessagePartByIndex(0).respondToToolApproval({ approved: true });
  await shows("uno", "4 Re: uno", "pay", "5 Re: paid");
  expect(paid).toHaveLength(1);
});

describe("CopilotKit", () => {
  async function copilot(options = {}, tools: any[] = [], agentOptions = {}) {
    const served = await shop(options, agentOptions);
    const network = flaky();
    const agent = new HttpAgent({
      url: `${served.url}/agents/support/ag-ui`,
      agentId: "default",
      threadId: "t",
      fetch: network.fetch,
    });
    const core = new CopilotKitCore({ agents__unsafe_dev_only: { default: agent }, headers, tools } as any);
    const run = () => core.runAgent({ agent } as any).catch(() => {});
    const say = (content) => (agent.addMessage({ id: content, role: "user", content }), run());
    return { ...served, ...network, core, agent, run, say, last: () => agent.messages.at(-1)?.content };
  }

  test("it chats with its context, comes back after a cut, regenerates and edits", async () => {
    const { core, agent, say, run, last, seen, cutNext } = await copilot();
    core.addContext({ description: "Page", value: "cart" });
    await say("one");
    expect([seen()[0], agent.messages[0]!.content]).toEqual([expect.stringContaining("Page: cart"), "one"]);
    cutNext();
    await say("two");
    await run();
    expect(last()).toBe("2 Re: two");
    agent.setMessages(agent.messages.slice(0, -1));
    await run();
    expect(last()).toBe("3 Re: two");
    agent.setMessages([{ id: "one", role: "user", content: "uno" }]);
    await run();
    expect(agent.messages.map(({ content }) => content)).toEqual(["uno", "4 Re: uno"]);
  });

  test("its human in the loop approves, and its suggestions start no run", async () => {
    const approver = { name: "pay", type: "human-in-the-loop", handler: async () => ({ approved: true }) };
    const { core, say, last, paid, store } = await copilot({}, [approver]);
    await say("pay");
    expect([last(), paid]).toEqual(["1 Re: paid", [1]]);
    core.addSuggestionsConfig({ instructions: "Suggest.", available: "always" });
    core.reloadSuggestions("default");
    await until(() => expect(core.getSuggestions("default").isLoading).toBe(false));
    expect(await store.listRuns()).toHaveLength(1);
  });

  test("it runs a tool that needs approval only once that is given", async () => {
    const order: string[] = [];
    const where = tool({ name: "where", description: "Where.", runsOn: "client", needsApproval: true });
    const approver = { name: "approve_where", handler: async () => (order.push("asked"), { approved: true }) };
    const runner = { name: "where", handler: async () => (order.push("ran"), "Oslo") };
    const { say, last } = await copilot({}, [{ ...approver, type: "human-in-the-loop" }, runner], { tools: [where] });
    await say("where");
    expect([order, last()]).toEqual([["asked", "ran"], "1 Re: Oslo"]);
  });

  test.each([
    [["toast"], "1 Re: shown"],
    [["other"], expect.stringContaining('Unknown tool "toast"')],
  ])("with clientTools %j, its front-end tool gives %j", async (clientTools, reply) => {
    const toast = { name: "toast", description: "Shows a toast.", handler: async () => "shown" };
    const { say, last, provider } = await copilot(
      { clientTools },
      clientTools[0] === "toast" ? [toast] : [{ ...toast, followUp: false }],
    );
    await say("toast");
    expect([last(), provider.calls[0]!.tools.length]).toEqual([reply, clientTools[0] === "toast" ? 3 : 2]);
  });
});

test("LangChain's ChatOpenAI chats with tools bound as Open WebUI does, streams, and its retry after a cut is the same run", async () => {
  const { url, seen, store } = await shop();
  const network = flaky();
  const model = new ChatOpenAI({
    model: "support",
    apiKey: "ann",
    maxRetries: 0,
    configuration: { baseURL: `${url}/v1`, fetch: network.fetch },
  });
  const withTools = model.bindTools([{ type: "function", function: { name: "search_notes", parameters: {} } }]);
  expect(
    (
      await withTools.invoke([
        ["system", "Notes: 42"],
        ["user", "one"],
      ])
    ).content,
  ).toBe("1 Re: one");
  expect(seen()[0]).toMatch(/^user: <client_context>[^]*Notes: 42/);

  const streamed = async () => {
    let text = "";
    for await (const { content } of await model.stream("two")) text += content as string;
    return text;
  };
  network.cutNext();
  await expect(streamed()).rejects.toThrow("network error");
  await until(async () => expect(await store.listRuns({ status: "done" })).toHaveLength(2));
  expect([await streamed(), (await store.listRuns()).length]).toEqual(["2 Re: two", 2]);
});

test("a preflight and OAuth discovery need no sign-in, where they are turned on", async () => {
  const oauth = { resource: "https://shop.example/ai/mcp", authorizationServers: ["https://login.example"] };
  const { url, send } = await shop({ allowOrigins: ["https://app.example"], oauth });
  const preflight = (origin) =>
    fetch(`${url}/agents/support/chat`, {
      method: "OPTIONS",
      headers: { origin, "access-control-request-method": "POST" },
    });
  const allowed = async (origin) => (await preflight(origin)).headers.get("access-control-allow-origin");
  expect([await allowed("https://app.example"), await allowed("https://other.example")]).toEqual([
    "https://app.example",
    null,
  ]);
  expect((await send(undefined, "POST /mcp", {})).headers.get("www-authenticate")).toContain(
    "shop.example/ai/.well-known/oauth-protected-resource",
  );
  for (const path of ["/ai/.well-known/oauth-protected-resource", "/.well-known/oauth-protected-resource/ai/mcp"])
    expect(await (await send(undefined, `GET ${path}`)).json()).toMatchObject({
      authorization_servers: oauth.authorizationServers,
    });
});
