/** The route `/mcp`. The MCP library is large, so it is loaded by the first request that needs it. */
import type { App } from "../app.ts";
import type { Service } from "../service.ts";
import type { McpEndpoint } from "./http.ts";

let loading: Promise<typeof import("./http.ts")> | undefined;

export function loadMcpHttp(): Promise<typeof import("./http.ts")> {
  return (loading ??= import("./http.ts"));
}

export function addMcpRoutes(app: App, service: Service): void {
  let endpoint: Promise<McpEndpoint> | undefined;
  app.all("/mcp", async ({ req, var: { caller } }) => {
    endpoint ??= loadMcpHttp().then(({ createEndpoint }) => createEndpoint(service));
    return (await endpoint)(req.raw, caller);
  });
}
