/** The routes that a browser or an MCP client asks before it has signed in. */
import { cors } from "hono/cors";
import { ConfigError } from "../index.ts";
import type { App } from "./app.ts";

export const OAUTH_METADATA = "/.well-known/oauth-protected-resource";

/** Where MCP clients get a token, which `authenticate` then checks. */
export interface OAuthOptions {
  /** The address at which clients reach the MCP route, such as "https://example.com/api/agents/mcp". */
  readonly resource: string;
  readonly authorizationServers: readonly string[];
  readonly scopes?: readonly string[];
}

export function addCors(app: App, origins: readonly string[]): void {
  const isOrigin = (each: string): boolean => URL.canParse(each) && new URL(each).origin === each;
  if (!Array.isArray(origins) || !origins.every(isOrigin))
    throw new ConfigError(
      "invalid_option",
      'allowOrigins must be a list such as ["https://app.example.com"], with no path and no "*".',
    );
  const exposeHeaders = ["etag", "mcp-session-id", "www-authenticate", "x-agentlite-warning", "x-request-id"];
  app.use(cors({ origin: [...origins], credentials: true, exposeHeaders, maxAge: 600 }));
}

export function addOAuthDiscovery(app: App, { resource, authorizationServers, scopes }: OAuthOptions): void {
  const isList = Array.isArray(authorizationServers) && authorizationServers.length > 0;
  if (!isList || ![resource, ...authorizationServers].every((url) => URL.canParse(url)) || !resource.endsWith("/mcp"))
    throw new ConfigError(
      "invalid_option",
      "oauth needs `resource`, the URL that ends in /mcp, and a list of `authorizationServers`.",
    );
  const metadata = {
    resource,
    authorization_servers: authorizationServers,
    scopes_supported: scopes,
    bearer_methods_supported: ["header"],
  };
  app.get(`${OAUTH_METADATA}/*`, () => Response.json(metadata));
  const challenge = `Bearer resource_metadata="${new URL(resource.replace(/\/mcp$/, OAUTH_METADATA)).href}"`;
  app.use("/mcp", async (context, next) => {
    await next();
    if (context.res.status === 401) context.res.headers.set("www-authenticate", challenge);
  });
}
