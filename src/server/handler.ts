import type { IncomingMessage, ServerResponse } from "node:http";
import { Hono } from "hono";
import { ConfigError } from "../index.ts";
import { checkKeys, checkLimit, checkName, isBuilding, needsPerson } from "../core/internal.ts";
import { addAgUiRoutes } from "./ag-ui/routes.ts";
import type { App } from "./app.ts";
import { Background } from "./background.ts";
import { addCors, addOAuthDiscovery } from "./cross-origin.ts";
import { HttpError, shuttingDown, toResponse } from "./http-error.ts";
import { addLinkRoutes } from "./links/routes.ts";
import { checkLinkOptions, makeLink } from "./links/signed-link.ts";
import { addMcpRoutes } from "./mcp/routes.ts";
import { addOpenAiRoutes } from "./openai/routes.ts";
import { type Caller, checkOptions, type HandlerOptions } from "./options.ts";
import { addRunRoutes } from "./run-routes.ts";
import { Service } from "./service.ts";
import { addStudioRoutes } from "./studio/routes.ts";
import { addChatRoutes } from "./use-chat/routes.ts";

/** Docker kills a process 10 s after it has asked it to stop. */
const DRAIN_MS = 8000;
/** Many hosts end a function after a minute. */
const TICK_MS = 50_000;

const CHAT = "chat(/[^/]+(/stream|/stop)?)?";
const RUN = "runs(/[^/]+(/(events|records|answer|signal|feedback|cancel|resume|fork))?)?";
/** What follows the prefix that the handler is mounted under. */
const ROUTE = new RegExp(
  `/(\\.well-known/oauth-protected-resource(/.*)?|agents/[^/]+/(${CHAT}|ag-ui|runs)|${RUN}|v1/(models(/[^/]+)?|chat/completions)|links/[^/]+|mcp|health|studio(/api/.+)?)$`,
);

/** The routes of the served agents, for a web `Request` or for `node:http`. */
export interface Handler {
  /** For Next.js, Hono, Bun and whatever else has the web's `Request`. It never rejects. */
  readonly fetch: (request: Request) => Promise<Response>;
  /** For `http.createServer` and Express. Mount it before any middleware that reads the body. */
  readonly listener: (request: IncomingMessage, response: ServerResponse) => void;
  /**
   * Does what is due: schedules, runs and notices. It returns when nothing is left, or after `timeoutMs` (50 s). What is
   * unfinished then stays due.
   */
  readonly tick: (options?: { readonly timeoutMs?: number }) => Promise<void>;
  /** A signed link with which its holder can answer one open wait, who is then on record as `by`. It needs `links`. */
  readonly linkTo: (wait: { readonly runId: string; readonly waitId: string; readonly by: string }) => Promise<string>;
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
export function createHandler<Who extends Caller, Agents extends HandlerOptions["agents"] = HandlerOptions["agents"]>(
  given: HandlerOptions<Who, Agents>,
): Handler {
  // `mayAnswer` is only ever given a caller that `authenticate` has made.
  const options = given as unknown as HandlerOptions;
  checkOptions(options);
  // A build has none of the secrets that a server has.
  if (options.links && !isBuilding()) checkLinkOptions(options.links);
  const service = new Service(options);
  const background = new Background(service, options);
  let closing: Promise<unknown> | undefined;

  const app: App = new Hono({ getPath: (request) => routeOf(request, options.basePath) });
  app.onError((error) => toResponse(service.explain(error)));
  app.notFound(() =>
    toResponse(new HttpError(404, "no_route", "There is no such route. A chat is at /agents/NAME/chat.")),
  );
  if (options.allowOrigins) addCors(app, options.allowOrigins);
  if (options.oauth) addOAuthDiscovery(app, options.oauth);
  app.get("/health", async () => {
    if (closing) throw shuttingDown();
    await service.inside.probe();
    return Response.json({ status: "ok" });
  });
  app.use((_context, next) => (closing ? Promise.reject(shuttingDown()) : next()));
  if (options.links) addLinkRoutes(app, service, options.links);
  app.use(async (context, next) => {
    const found = await options.authenticate(context.req.raw);
    // The studio's page holds no data, and tells a person how to sign in.
    if (!found && context.req.path === "/studio" && context.req.header("accept")?.includes("text/html"))
      return (await import("./studio/page.ts")).studioPage(401);
    const caller = checkedCaller(found);
    service.runner.meet(caller);
    context.set("caller", caller);
    return next();
  });
  addChatRoutes(app, service, options.clientTools);
  addAgUiRoutes(app, service, options.clientTools);
  addOpenAiRoutes(app, service);
  addRunRoutes(app, service);
  addMcpRoutes(app, service);
  addStudioRoutes(app, service);
  if (options.background !== false) background.start();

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
    async tick(tickOptions = {}) {
      checkKeys("tick", tickOptions, ["timeoutMs"]);
      checkLimit("timeoutMs", tickOptions.timeoutMs, 0);
      if (!closing) await background.tick(tickOptions.timeoutMs ?? TICK_MS);
    },
    async linkTo({ runId, waitId, by }) {
      const run = await service.store.getRun(runId);
      if (!run?.waits.some((wait) => wait.id === waitId && needsPerson(wait)))
        throw new ConfigError(
          "wait_not_found",
          `Run ${runId} does not wait for a person at "${waitId}". store.getRun lists its waits.`,
        );
      return makeLink(options.links, { run, waitId, by, now: service.store.clock.now() });
    },
    async close(closeOptions = {}) {
      checkKeys("close", closeOptions, ["timeoutMs"]);
      checkLimit("timeoutMs", closeOptions.timeoutMs, 0);
      const { timeoutMs = DRAIN_MS } = closeOptions;
      await (closing ??= Promise.all([background.stop(), background.drain(timeoutMs), service.close(timeoutMs)]));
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
  // An admin whose tenant is null or empty by mistake would have the runs of all tenants.
  if (caller.tenant !== undefined) checkName("The tenant that authenticate gives", caller.tenant);
  return caller;
}
