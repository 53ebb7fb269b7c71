import { readFileSync } from "node:fs";
import { SSEServerTransport } from "@modelcontextprotocol/sdk/server/sse.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { Agent, extractText } from "agentlite";
import { connectMcp } from "agentlite/mcp";
import { callTool, MockProvider, testContext } from "agentlite/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { chdir, gate, isRunning, resultsOf, root, tempDir } from "../support/basics.ts";
import { cli } from "../support/cli.ts";
import { callsTool, listen, modelServer, says } from "../support/server.ts";
import { createServer } from "./server.mjs";

const stdio = { command: process.execPath, args: [`${import.meta.dirname}/server.mjs`] };
const headers = { authorization: "Bearer letmein-please" };

async function overHttp() {
  const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: () => "1" });
  await createServer().connect(transport);
  const url = await listen((request, response) =>
    request.headers.authorization === headers.authorization
      ? transport.handleRequest(request, response)
      : response.writeHead(401).end(),
  );
  return { url, headers };
}

async function overSse() {
  let transport;
  const url = await listen((request, response) => {
    if (request.headers.authorization !== headers.authorization) return response.writeHead(401).end();
    if (request.method === "GET")
      return createServer().connect((transport = new SSEServerTransport("/messages", response)));
    return request.url.startsWith("/messages")
      ? transport.handlePostMessage(request, response)
      : response.writeHead(405).end();
  });
  return { url, headers };
}

async function connect(server, options = {}) {
  const mcp = await connectMcp({ s: server }, options);
  onTestFinished(() => mcp.close());
  const call = (name, input = {}, signal?) =>
    mcp.tools.handle({ id: "1", name: `s__${name}`, arguments: JSON.stringify(input) }, testContext({ signal }));
  return { mcp, call, about: async () => JSON.parse(extractText(await call("about"))) };
}

describe.each([
  ["stdio", async () => stdio],
  ["Streamable HTTP", overHttp],
  ["SSE", overSse],
])("over %s", (_, serve) => {
  test("every page of tools is loaded, under legal and distinct names, but not one with a broken schema", async () => {
    const onWarning = vi.fn();
    const { mcp } = await connect(await serve(), { onWarning });
    const names = mcp.tools.list().map(({ name }) => name);
    expect(names).toHaveLength(9);
    expect(names.slice(0, 3)).toEqual(["s__echo", expect.stringMatching(/^s__odd_name_x_\w{6}$/), "s__odd_name_x"]);
    expect(onWarning).toHaveBeenCalledExactlyOnceWith(expect.stringContaining('"unusable"'));
  });

  test("an agent calls tools, and sees the list change", async () => {
    const { mcp } = await connect(await serve());
    const agent = new Agent({
      provider: new MockProvider([
        callTool("s__echo", { value: "hi" }),
        callTool("s__grow"),
        callTool("s__grown"),
        "ok",
      ]),
      tools: mcp.tools,
    });
    await agent.run("Go.");
    expect(resultsOf(agent.history)).toEqual(["hi", "ok", "new"]);
  });

  test("images, structured results and errors come through", async () => {
    const { call } = await connect(await serve());
    expect((await call("rich")).content).toEqual([
      { type: "image_url", url: "data:image/png;base64,QQ==" },
      { type: "text", text: '\n{"n":1}' },
    ]);
    expect(await call("fail")).toMatchObject({ isError: true, content: [{ text: "It broke." }] });
  });

  test("progress is reported, and cancelling reaches the server", async () => {
    const [progress, controller] = [gate(), new AbortController()];
    const { call, about } = await connect(await serve(), { onProgress: progress.open });
    const hanging = call("hang", {}, controller.signal);
    expect(await progress.opened).toMatchObject({ server: "s", tool: "hang", progress: 1, total: 2 });
    controller.abort();
    await expect(hanging).rejects.toThrow(/abort/);
    await expect.poll(async () => (await about()).cancellations).toBe(1);
  });

  test("a call after close is an error result", async () => {
    const { mcp, call } = await connect(await serve());
    await mcp[Symbol.asyncDispose]();
    expect(extractText(await call("echo"))).toContain("no longer running");
  });
});

test("a call that reports no more progress times out", async () => {
  expect(extractText(await (await connect({ ...(await overHttp()), timeoutMs: 1000 })).call("hang"))).toMatch(
    /timed out/,
  );
});

test("a server that dies fails that call with its last words, and is started again for the next", async () => {
  const { call } = await connect(stdio);
  for (const _ of [1, 2]) {
    expect(await call("die")).toMatchObject({
      isError: true,
      content: [{ text: expect.stringContaining("Out of luck") }],
    });
    const results = await Promise.all([call("echo"), call("echo")]);
    expect(results.map(({ isError }) => isError)).toEqual([undefined, undefined]);
  }
});

test.each([
  [
    { command: process.execPath, args: ["-e", "console.error('Bad', process.env.TOKEN)"], env: { TOKEN: "hush-hush" } },
    /"s" did not start[^]*Bad \*\*\*/,
  ],
  [{ command: "no-such-program" }, /"no-such-program" was not found/],
  [{ url: "localhost" }, /needs a `command`/],
])("a failed start says why (%#)", async (server, message) => {
  await expect(connectMcp({ fine: stdio, s: server })).rejects.toThrow(message);
});

test("a server that refuses the credentials says so", async () => {
  await expect(connectMcp({ s: { url: (await overHttp()).url } })).rejects.toThrow(/credentials/);
});

test("a child gets only the environment that it was given", async () => {
  vi.stubEnv("OPENAI_API_KEY", "sk-ours");
  const { env } = await (await connect({ ...stdio, env: { GIVEN: "yes" } })).about();
  expect([env.GIVEN, env.OPENAI_API_KEY]).toEqual(["yes", undefined]);
});

test("close leaves no process, even a stubborn one behind a wrapper", async () => {
  const { mcp, about } = await connect({
    command: "sh",
    args: ["-c", '"$0" "$1" stubborn; true', stdio.command, ...stdio.args],
  });
  const { pid } = await about();
  await mcp.close();
  await expect.poll(() => isRunning(pid)).toBe(false);
});

test("the real filesystem and everything servers work", async () => {
  const folder = tempDir();
  const real = (name, ...args) => ({ command: `${root}/node_modules/.bin/mcp-server-${name}`, args });
  const onWarning = vi.fn();
  const mcp = await connectMcp(
    { fs: { ...real("filesystem", folder), trustsReadOnlyHints: true }, all: real("everything", "stdio") },
    { onWarning },
  );
  onTestFinished(() => mcp.close());
  const path = `${folder}/a.txt`;
  const replies = [
    callTool("fs__write_file", { path, content: "kept" }),
    callTool("fs__read_text_file", { path }),
    callTool("all__get-sum", { a: 2, b: 3 }),
    callTool("all__get-tiny-image"),
  ];
  const agent = new Agent({ provider: new MockProvider([...replies, "ok"]), tools: mcp.tools });
  await agent.run("Go.");
  expect([readFileSync(path, "utf8"), ...resultsOf(agent.history).slice(1, 3)]).toEqual([
    "kept",
    "kept",
    expect.stringContaining("5"),
  ]);
  expect(agent.history.at(-2)!.content).toContainEqual({
    type: "image_url",
    url: expect.stringMatching(/^data:image\/png/),
  });
  expect(mcp.tools.list().filter(({ name, readOnly }) => readOnly && name.startsWith("all__"))).toEqual([]);
  expect([mcp.tools.get("fs__read_text_file")!.onCrash, mcp.tools.get("fs__write_file")!.onCrash]).toEqual([
    "rerun",
    "report",
  ]);
  expect(onWarning).not.toHaveBeenCalled();
});

test("the command gets its tools from mcp_servers, and from a pasted mcpServers block", async () => {
  const pasted = {
    a: { ...stdio, autoApprove: [], timeout: 60 },
    b: { type: "streamable-http", ...(await overHttp()) },
    off: { command: "gone", disabled: true },
  };
  const own = {
    c: {
      ...stdio,
      args: ["server.mjs"],
      cwd: import.meta.dirname,
      tools: ["about"],
      env: { PORT: 8080 },
      timeout_ms: 30_000,
    },
  };
  chdir(
    tempDir({
      "agentlite.yaml": `"mcpServers": ${JSON.stringify(pasted, null, 2)}\nmcp_servers: ${JSON.stringify(own)}`,
    }),
  );
  const { baseUrl, requests } = await modelServer(callsTool("c__about"), says("ok"));
  expect((await cli(["run", "--trust", "--model", "openai/m", "--base-url", baseUrl, "Hi"])).code).toBe(0);
  const names = requests[0].body.tools.map((each) => each.function.name);
  expect(names.filter((name) => /echo|^c/.test(name))).toEqual(["a__echo", "b__echo", "c__about"]);
  const { pid, env } = JSON.parse(requests[1].body.messages.at(-1).content);
  expect([env.PORT, isRunning(pid)]).toEqual(["8080", false]);
});
