import { isRecord, record, text } from "../util/index.ts";
import type { McpServer } from "../mcp/index.ts";
import type { ConfigData } from "./types.ts";
import { revealAll } from "./secret.ts";

/** Settings of other clients that mean nothing here. Their `timeout` is seconds in some and milliseconds in others. */
const FOREIGN = ["autoApprove", "alwaysAllow", "description", "name", "timeout", "trust"];
const RENAMED: Readonly<Record<string, string>> = {
  serverUrl: "url",
  httpUrl: "url",
  transport: "type",
  transportType: "type",
};

/** Moves an `mcpServers` block, as pasted from another client, under `mcp_servers` and into its words. */
export function adoptPastedMcp(config: unknown): unknown {
  if (!isRecord(config) || !isRecord(config.mcpServers)) return config;
  const { mcpServers, ...rest } = config;
  const adopted = Object.entries(record(mcpServers)).map(([name, server]) => {
    const kept = Object.entries(record(server)).filter(([key]) => !FOREIGN.includes(key));
    const fields = Object.fromEntries(kept.map(([key, value]) => [RENAMED[key] ?? key, value]));
    return [name, /^streamable/i.test(text(fields.type)) ? { ...fields, type: "http" } : fields];
  });
  return { ...rest, mcp_servers: { ...Object.fromEntries(adopted), ...record(rest.mcp_servers) } };
}

export function toMcpServers(servers: ConfigData["mcp_servers"]): Record<string, McpServer> {
  const enabled = Object.entries(servers).filter(([, server]) => !server.disabled);
  return Object.fromEntries(
    enabled.map(([name, server]): [string, McpServer] => {
      const { command, args, cwd, url = "", type, tools } = server;
      const shared = {
        tools,
        timeoutMs: server.timeout_ms,
        needsApproval: server.needs_approval,
        trustsReadOnlyHints: server.trusts_read_only_hints,
      };
      if (command) return [name, { ...shared, command, args, cwd, env: revealAll(server.env) }];
      return [name, { ...shared, url, type: type === "stdio" ? undefined : type, headers: revealAll(server.headers) }];
    }),
  );
}
