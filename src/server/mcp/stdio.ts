/** MCP over a pair of streams, for a client that has started this process. */
import type { Readable, Writable } from "node:stream";
import { serveStdio, StdioServerTransport } from "@modelcontextprotocol/server/stdio";
import { onAbort } from "../../util/index.ts";
import { type Caller, checkOptions, type HandlerOptions } from "../options.ts";
import { Service } from "../service.ts";
import { createToolServer } from "./tool-server.ts";

export interface StdioOptions {
  readonly caller: Caller;
  readonly stdin: Readable;
  readonly stdout: Writable;
  readonly signal: AbortSignal;
  /** How long the runs that are under way get at the end. */
  readonly drainMs: number;
}

/** Serves until the client has gone or the signal aborts, and then drains as a handler does. */
export async function serveOverStdio(
  served: Omit<HandlerOptions, "authenticate">,
  { caller, stdin, stdout, signal, drainMs }: StdioOptions,
): Promise<void> {
  const options = { ...served, authenticate: (): Caller => caller };
  checkOptions(options);
  const service = new Service(options);
  service.runner.meet(caller);
  const transport = new StdioServerTransport(stdin, stdout, { maxBufferSize: service.limits.maxBodyBytes });
  const connection = serveStdio(({ era }) => createToolServer(service, { era, callerOf: () => caller }), { transport });
  await new Promise<void>((resolve) => {
    const { onclose } = transport;
    transport.onclose = (): void => {
      onclose?.();
      resolve();
    };
    onAbort(signal, resolve);
  });
  await service.close(drainMs);
  // The calls that were still open get a turn to tell the client their runs' ids.
  await new Promise((resolve) => setImmediate(resolve));
  await connection.close();
}
