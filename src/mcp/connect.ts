/// <reference lib="esnext.disposable" preserve="true" />
import { ConfigError, errorMessage } from "../core/errors.ts";
import { clipMiddle } from "../util/text.ts";
import { Toolset } from "../core/toolset.ts";
import type { Connection } from "./connection.ts";
import type { McpOptions, McpServer } from "./options.ts";
import { toTool } from "./to-tool.ts";

const MAX_INSTRUCTIONS_CHARS = 10_000;

/** Open connections to MCP servers. Close them when the program ends. */
export interface Mcp extends AsyncDisposable {
  /** Every server's tools, kept current, and their instructions. Give it to an agent as `tools`, and add your own to it. */
  readonly tools: Toolset;
  /** Ends the sessions, and leaves no process behind. */
  close(): Promise<void>;
}

/**
 * Connects to MCP servers, once, and gives their tools. If one fails to start, the others are closed.
 *
 * @example
 * await using mcp = await connectMcp({ files: { command: "mcp-server-filesystem", args: ["."] } });
 * const agent = new Agent({ provider, tools: mcp.tools });
 */
export async function connectMcp(servers: Readonly<Record<string, McpServer>>, options: McpOptions = {}): Promise<Mcp> {
  for (const [name, server] of Object.entries(servers)) checkServer(name, server);
  // The official client takes a third of a second to load.
  const { Connection } = await import("./connection.ts");
  const connections = Object.entries(servers).map(([name, server]) => new Connection(name, server, options));
  let closing: Promise<unknown> | undefined;
  const close = async (): Promise<void> => {
    await (closing ??= Promise.all(connections.map((each) => each.close())));
  };

  const failure = (await Promise.allSettled(connections.map((each) => each.open()))).find(
    ({ status }) => status === "rejected",
  );
  if (failure?.status === "rejected") {
    await close();
    throw failure.reason;
  }
  const tools = new Toolset();
  for (const connection of connections) (connection.onToolsChanged = mirror(connection, tools, options))();
  tools.instructions = instructionsOf(connections);
  return { tools, close, [Symbol.asyncDispose]: close };
}

function instructionsOf(connections: readonly Connection[]): string | undefined {
  const sections = connections.flatMap(({ name, instructions }) =>
    instructions
      ? `The MCP server "${name}" says this of its tools:\n${clipMiddle(instructions, MAX_INSTRUCTIONS_CHARS)}`
      : [],
  );
  return sections.join("\n\n") || undefined;
}

/** Gives the function that brings the toolset into line with one server's list. */
function mirror(connection: Connection, tools: Toolset, { onWarning }: McpOptions): () => void {
  const names: string[] = [];
  return () => {
    for (const name of names.splice(0)) tools.remove(name);
    const wanted = connection.server.tools;
    const warn = (name: string, why: string): void =>
      onWarning?.(`Tool "${name}" of MCP server "${connection.name}" is left out: ${why}`);
    for (const name of wanted ?? [])
      if (!connection.tools.some((each) => each.name === name)) warn(name, "the server has none of that name.");
    for (const remote of connection.tools) {
      if (wanted && !wanted.includes(remote.name)) continue;
      try {
        const each = toTool(connection, remote);
        tools.add(each);
        names.push(each.name);
      } catch (error) {
        warn(remote.name, errorMessage(error));
      }
    }
  };
}

function checkServer(name: string, server: McpServer): void {
  const isStdio = typeof server === "object" && "command" in server;
  if (isStdio ? server.command : /^https?:\/\//i.test(server?.url) && URL.canParse(server.url)) return;
  throw new ConfigError(
    "invalid_option",
    `MCP server "${name}" needs a \`command\`, or a \`url\` that starts with http(s)://.`,
  );
}
