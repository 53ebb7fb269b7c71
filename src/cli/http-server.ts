/** Listens for `serve` and `studio`, until the command is interrupted. */
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer, type Server } from "node:http";
import { isIPv6 } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { ConfigError } from "../index.ts";
import { errorCode, errorMessage } from "../core/internal.ts";
import { onAbort } from "../util/index.ts";
import { createHandler, type HandlerOptions } from "../server/index.ts";
import { byToken, checkingSource, givingCookie } from "../server/internal.ts";
import type { Flags } from "./flags.ts";
import { EXIT, type Io, note } from "./io.ts";

/** How long the last bytes of a stream get to leave. */
const FLUSH_MS = 1000;
/** A load balancer keeps an idle connection for a minute, and answers 502 if the server has closed it first. */
const KEEP_ALIVE_MS = 75_000;

export interface HttpFlags extends Flags {
  readonly port: number;
  readonly host: string;
  readonly allowHost?: readonly string[];
  readonly allowOrigin?: readonly string[];
  readonly drain: number;
}

export type ServerOptions = Omit<HandlerOptions, "authenticate">;

export interface Listening {
  readonly url: string;
  readonly token: string;
  readonly isTokenMadeUp: boolean;
}

export async function serveOverHttp(
  options: ServerOptions,
  { flags, io, onListening }: { flags: HttpFlags; io: Io; onListening: (server: Listening) => void },
): Promise<number> {
  const given = process.env.AGENTLITE_TOKEN?.trim();
  const token = given || randomBytes(24).toString("base64url");
  // The port is taken first, so that a second server started by mistake resumes no run.
  const server = await listen(flags);
  try {
    const handler = createHandler({ ...options, authenticate: byToken(token) });
    const allowed = { hosts: [flags.host, ...(flags.allowHost ?? [])], origins: flags.allowOrigin ?? [] };
    server.on("request", checkingSource(givingCookie(handler.listener, token), allowed));
    onListening({ url: urlOf(server, flags), token, isTokenMadeUp: !given });

    await new Promise<void>((resolve) => onAbort(io.signal, resolve));
    note(io, `Stopping. Runs that take more than ${flags.drain} s go on at the next start.`);
    const closed = once(server.close(), "close");
    await handler.close({ timeoutMs: flags.drain * 1000 });
    await Promise.race([closed, sleep(FLUSH_MS, undefined, { ref: false })]);
    return EXIT.done;
  } finally {
    server.close().closeAllConnections();
  }
}

async function listen({ port, host }: HttpFlags): Promise<Server> {
  const server = createServer({ keepAliveTimeout: KEEP_ALIVE_MS });
  try {
    await once(server.listen(port, host), "listening");
    return server;
  } catch (cause) {
    const why = errorCode(cause) === "EADDRINUSE" ? "another program has that port" : errorMessage(cause);
    const message = `Cannot listen on ${host}, port ${port}: ${why}. Choose another --port or --host.`;
    throw new ConfigError("invalid_option", message, { cause });
  }
}

function urlOf(server: Server, { host, port }: HttpFlags): string {
  const address = server.address();
  return `http://${isIPv6(host) ? `[${host}]` : host}:${typeof address === "object" ? address?.port : port}`;
}
