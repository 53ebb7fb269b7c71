import type { IncomingMessage, ServerResponse } from "node:http";
import { Hono } from "hono";
import { ConfigError } from "../index.ts";
import { checkKeys, checkLimit, checkName } from "../core/internal.ts";
import { addAgUiRoutes } from "./ag-ui/routes.ts";
import type { App } from "./app.ts";
import { HttpError, shuttingDown, toResponse } from "./http-error.ts";
import { addMcpRoutes } from "./mcp/routes.ts";
import { addOpenAiRoutes } from "./openai/routes.ts";
import { type Caller, checkOptions, type HandlerOptions } from "./options.ts";
import { addRunRoutes } from "./run-routes.ts";
import { Service } from "./service.ts";
import { addStudioRoutes } from "./studio/routes.ts";
import { addChatRoutes } from "./use-chat/routes.ts";

/** Docker kills a process 10 s after it has asked it to stop. */
const DRAIN_MS = 8000;

const CHAT = "chat(/[^/]+(/stream|/stop)?)?";
const RUN = "runs(/[^/]+(/(events|records|answer|signal|cancel|resume|fork))?)?";
/** What follows the prefix that the handler is mounted under. */
const ROUTE = new RegExp(
  `/(agents/[^/]+/(${CHAT}|ag-ui|runs)|${RUN}|v1/(models(/[^/]+)?|chat/completions)|mcp|health|studio(/api/.+)?)$`,
);

/** The routes of the served agents, for a web `Request` or for `node:http`. */
export interface Handler {
  /** For Next.js, Hono, Bun and whatever else has the web's `Request`. It never rejects. */
  readonly fetch: (request: Request) => Promise<Response>;
  /** For `http.createServer` and Express. Mount it before any middleware that reads the body. */
  readonly listener: (request: IncomingMessage, response: ServerResponse) => void;
  /**
   * Refuses new requests, and waits for the runs that are under way. Those that take longer than `timeoutMs` (8 s) are
   * left for the next start to resume. It does not close the store.
   */
  readonly close: (options?: { readonly timeoutMs?: number }) => Promise<void>;
}

/**
 * Serves agents, teams and graphs to `useChat`, AG-UI, MCP and OpenAI's clients. A run outlives its request, and from
 * now until `close` the handler resumes the runs that have crashed or become due.
 *
 * @example
 * const handler = createHandler({ agents: { support }, store, authenticate: (request) => signedInUser(request) });
 * createServer(handler.listener).listen(3000);
 */
export function createHandler<Who extends Caller>(given: HandlerOptions<Who>): Handler {
  // `mayAnswer` is only ever given a caller that `authenticate` has made.
  const options = given as unknown as HandlerOptions;
  checkOptions(options);
  const service = new Service(options);
  let closing: Promise<void> | undefined;

  const app: App = new Hono({ getPath: (request) => routeOf(request, options.basePath) });
  app.onError((error) => toResponse(service.explain(error)));
  app.notFound(() =>
    toResponse(new HttpError(404, "no_route", "There is no such route. A chat is at /agents/NAME/chat.")),
  );
  app.get("/health", async () => {
    if (closing) throw shuttingDown();
    await service.inside.probe();
    return Response.json({ status: "ok" });
  });
  app.use(async (context, next) => {
    if (closing) throw shuttingDown();
    const caller = checkedCaller(await options.authenticate(context.req.raw));
    service.runner.meet(caller);
    context.set("caller", caller);
    await next();
  });
  addChatRoutes(app, service);
  addAgUiRoutes(app, service);
  addOpenAiRoutes(app, service);
  addRunRoutes(app, service);
  addMcpRoutes(app, service);
  addStudioRoutes(app, service);

  const fetch = async (request: Request): Promise<Response> => {
    try {
      return await app.fetch(request);
    } catch (error) {
      return toResponse(service.explain(error));
    }
  };
  let listening: Promise<(request: IncomingMessage, response: ServerResponse) => Promise<void>> | undefined;
  return {
    fetch,
    listener(request, response) {
      listening ??= import("@hono/node-server").then((node) =>
        node.getRequestListener(fetch, { overrideGlobalObjects: false }),
      );
      listening.then((listen) => listen(request, response)).catch(() => response.destroy());
    },
    async close(closeOptions = {}) {
      checkKeys("close", closeOptions, ["timeoutMs"]);
      checkLimit("timeoutMs", closeOptions.timeoutMs, 0);
      await (closing ??= service.close(closeOptions.timeoutMs ?? DRAIN_MS));
    },
  };
}

function routeOf({ url }: Request, basePath: string | undefined): string {
  const { pathname } = new URL(url);
  const prefix = basePath?.replace(/\/$/, "");
  // Express has taken the prefix off already.
  if (prefix !== undefined) return pathname.startsWith(`${prefix}/`) ? pathname.slice(prefix.length) : pathname;
  return ROUTE.exec(pathname)?.[0] ?? pathname;
}

/** A caller without an owner would see the runs of everyone. */
function checkedCaller(caller: Caller | undefined): Caller {
  if (!caller)
    throw new HttpError(401, "unauthorized", "You are not signed in. Send your credentials with the request.");
  if (typeof caller !== "object")
    throw new ConfigError("invalid_option", "authenticate must give { owner } or undefined.");
  checkName("The owner that authenticate gives", caller.owner);
  return caller;
}
