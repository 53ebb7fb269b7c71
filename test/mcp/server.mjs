// A small MCP server. Run as a program it speaks over stdio; the tests also serve it over HTTP.
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { CallToolRequestSchema, ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js";

const text = (value) => ({ content: [{ type: "text", text: String(value) }] });

export function createServer() {
  const server = new Server({ name: "test", version: "1" }, { capabilities: { tools: { listChanged: true } } });
  let cancellations = 0;
  const tools = {
    echo: ({ value }) => text(value),
    "odd.name/x": () => text("odd"),
    odd_name_x: () => text("plain"),
    rich: () => ({ content: [{ type: "image", data: "QQ==", mimeType: "image/png" }], structuredContent: { n: 1 } }),
    fail: () => ({ ...text("It broke."), isError: true }),
    about: () => text(JSON.stringify({ pid: process.pid, env: process.env, cancellations })),
    async hang(_, { signal, sendNotification, _meta }) {
      const cancelled = new Promise((resolve) =>
        signal.addEventListener("abort", () => resolve(text(++cancellations))),
      );
      await sendNotification({
        method: "notifications/progress",
        params: { progressToken: _meta.progressToken, progress: 1, total: 2 },
      });
      return cancelled;
    },
    async grow(_, { sendNotification }) {
      tools.grown = () => text("new");
      await sendNotification({ method: "notifications/tools/list_changed" });
      return text("ok");
    },
    die() {
      console.error("Out of luck.");
      process.exit(1);
    },
    unusable: () => text(""),
  };
  server.setRequestHandler(ListToolsRequestSchema, ({ params }) => {
    const [names, from] = [Object.keys(tools), Number(params?.cursor ?? 0)];
    const describe = (name) => ({
      name,
      inputSchema: { type: "object", properties: { value: { type: name === "unusable" ? "int" : "string" } } },
    });
    return {
      tools: names.slice(from, from + 4).map(describe),
      nextCursor: from + 4 < names.length ? `${from + 4}` : undefined,
    };
  });
  server.setRequestHandler(CallToolRequestSchema, ({ params }, extra) => tools[params.name](params.arguments, extra));
  return server;
}

if (process.argv[1] === import.meta.filename) {
  if (process.argv[2] === "stubborn") setInterval(() => {}, 1000);
  await createServer().connect(new StdioServerTransport());
}
