import { isRecord, record, text } from "../util/index.ts";
import type { McpServer } from "../mcp/index.ts";
import type { ConfigData } from "./types.ts";
import { revealAll } from "./secret.ts";

/** Settings of other clients that mean nothing here. Their `timeout` is seconds in some and milliseconds in others. */
const FOREIGN = ["autoApprove", "alwaysAllow", "description", "name", "timeout", "trust", "oauth"];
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
    const kept = Object.entries(record(server)).filter(([key, value]) => !FOREIGN.includes(key) && value !== "");
    const fields = Object.fromEntries(kept.map(([key, value]) => [RENAMED[key] ?? key, value]));
    // An entry with neither is a form that its user has not filled in yet.
    const isBlank = Object.values(record(server)).includes("") && !fields.url && !fields.command;
    for (const key of ["headers", "env"]) if (isRecord(fields[key])) fields[key] = withBracedVariables(fields[key]);
    // We cannot sign in with OAuth, and one server that does not connect would stop all.
    const needsSignIn = Boolean(record(server).oauth) && fields.headers === undefined;
    if (isBlank || needsSignIn) fields.disabled = true;
    return [name, /^streamable/i.test(text(fields.type)) ? { ...fields, type: "http" } : fields];
  });
  return { ...rest, mcp_servers: { ...Object.fromEntries(adopted), ...record(rest.mcp_servers) } };
}

/** Other clients read `$NAME` as a variable too. */
function withBracedVariables(values: Record<string, unknown>): Record<string, unknown> {
  const braced = (value: unknown): unknown =>
    typeof value === "string" ? value.replace(/(?<=^| )\$([A-Z_][A-Z\d_]*)$/, "$${$1}") : value;
  return Object.fromEntries(Object.entries(values).map(([name, value]) => [name, braced(value)]));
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
