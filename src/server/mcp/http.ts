/** MCP's Streamable HTTP. The protocol of 2026 has no sessions, and the earlier ones need one to ask and to cancel. */
import { type AuthInfo, createMcpHandler, isLegacyRequest, type ServerContext } from "@modelcontextprotocol/server";
import { ownerKey } from "../../runs/internal.ts";
import { HttpError, toResponse } from "../http-error.ts";
import type { Caller } from "../options.ts";
import { readJson } from "../request.ts";
import type { Service } from "../service.ts";
import { Sessions } from "./sessions.ts";
import { createToolServer } from "./tool-server.ts";

export type McpEndpoint = (request: Request, caller: Caller) => Promise<Response>;

export function createEndpoint(service: Service): McpEndpoint {
  const sessions = new Sessions({
    now: () => service.store.clock.now(),
    createServer: (onCall) => createToolServer(service, { era: "legacy", callerOf, onCall }),
  });
  // The list of tools never changes, so there is nothing to subscribe to.
  const modern = createMcpHandler(({ era }) => createToolServer(service, { era, callerOf }), {
    legacy: "reject",
    // Only a stream has keep-alives, without which a proxy ends a long call.
    responseMode: "sse",
    maxSubscriptions: 0,
  });

  return async (request, caller) => {
    if (request.method === "DELETE") return sessions.handle(request, ownerKey(caller), {});
    if (request.method !== "POST") return methodNotAllowed();
    const parsedBody = await readJson(request, service.limits.maxBodyBytes);
    const options = { parsedBody, authInfo: toAuthInfo(caller) };
    const isLegacy = await isLegacyRequest(request, parsedBody);
    return isLegacy ? sessions.handle(request, ownerKey(caller), options) : modern.fetch(request, options);
  };
}

/** Each call gets the caller of its own request, since rights and deps may change during a session. */
function toAuthInfo(caller: Caller): AuthInfo {
  return { token: "", clientId: caller.owner, scopes: [], extra: { caller } };
}

function callerOf({ http }: ServerContext): Caller {
  // `toAuthInfo` has put it there.
  return http?.authInfo?.extra?.caller as Caller;
}

/** This is how a client learns that the server sends nothing outside of a call. */
function methodNotAllowed(): Response {
  const response = toResponse(new HttpError(405, "method_not_allowed", "Send MCP messages with POST."));
  response.headers.set("allow", "POST, DELETE");
  return response;
}
