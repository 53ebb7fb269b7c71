import { parseConfig } from "agentlite/config";
import { expect, test } from "vitest";

test("of a pasted block, the servers that can work do, with their variables filled in", () => {
  const mcpServers = {
    blank: { url: "" },
    signIn: { url: "https://a.example/mcp", oauth: { clientId: "x" } },
    keyed: { url: "https://b.example/mcp", headers: { Authorization: "Bearer $TOKEN" } },
  };
  const servers = (env) => parseConfig({ mcpServers }, { env }).mcpServers();
  expect(servers({ TOKEN: "abc" })).toEqual({
    keyed: { url: mcpServers.keyed.url, headers: { Authorization: "Bearer abc" } },
  });
  expect(() => servers({})).toThrow(/TOKEN.*not set/);
});
