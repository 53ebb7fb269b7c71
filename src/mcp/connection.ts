import * as sdk from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { abandonable } from "../core/abort.ts";
import { AgentLiteError, errorCode, errorMessage } from "../core/errors.ts";
import type { HttpServer, McpOptions, McpServer, StdioServer } from "./options.ts";
import { descendantsOf, killAll } from "./process-tree.ts";

const STDERR_CHARS = 4000;
const MAX_SIGN_INS = 2;

type HttpTransport = sdk.StreamableHTTPClientTransport | sdk.SSEClientTransport;

/** One server, over the official client. */
export class Connection {
  readonly name: string;
  readonly server: McpServer;
  tools: readonly sdk.Tool[] = [];
  onToolsChanged: (() => void) | undefined;
  readonly #options: McpOptions;
  readonly #timeout: number;
  #client: sdk.Client | undefined;
  #transport: HttpTransport | StdioClientTransport | undefined;
  #stderr = "";
  #isClosed = false;
  #listing: Promise<void> = Promise.resolve();

  constructor(name: string, server: McpServer, options: McpOptions) {
    this.name = name;
    this.server = server;
    this.#options = options;
    this.#timeout = server.timeoutMs ?? 60_000;
  }

  async open(): Promise<void> {
    const { server } = this;
    try {
      await ("command" in server ? this.#connect(this.#spawn(server)) : this.#connectHttp(server));
      await this.#signedIn(() => this.#list());
    } catch (cause) {
      await this.close();
      this.#options.signal?.throwIfAborted();
      const why =
        errorCode(cause) === "ENOENT" && "command" in server
          ? `"${server.command}" was not found`
          : this.#explain(cause);
      const next = "command" in server ? "Check its command and arguments." : "Check its URL and credentials.";
      throw new AgentLiteError("mcp_failed", `MCP server "${this.name}" did not start: ${why}\n${next}`, { cause });
    }
  }

  async call(tool: sdk.Tool, input: Record<string, unknown>, signal: AbortSignal): Promise<sdk.CallToolResult> {
    const onprogress = (progress: sdk.Progress): void =>
      this.#options.onProgress?.({ server: this.name, tool: tool.name, ...progress });
    const options = { signal, timeout: this.#timeout, resetTimeoutOnProgress: true, onprogress };
    try {
      const client = this.#client;
      if (!client || this.#isClosed) throw new Error("it is no longer running");
      const result = await this.#signedIn(() => client.callTool({ name: tool.name, arguments: input }, options));
      // If the call changed the list of tools, the next turn should see the new one.
      await this.#listing;
      return result;
    } catch (cause) {
      signal.throwIfAborted();
      throw new Error(`MCP server "${this.name}": ${this.#explain(cause)}`, { cause });
    }
  }

  async close(): Promise<void> {
    const transport = this.#transport;
    const pid = transport instanceof StdioClientTransport ? transport.pid : null;
    const processes = pid ? [pid, ...(await descendantsOf(pid))] : [];
    this.#isClosed = true;
    if (transport instanceof sdk.StreamableHTTPClientTransport) {
      await Promise.resolve(abandonable(transport.terminateSession(), AbortSignal.abort())).catch(() => {});
    }
    await this.#client?.close().catch(() => {});
    killAll(processes);
  }

  #spawn({ command, args = [], env, cwd }: StdioServer): StdioClientTransport {
    const transport = new StdioClientTransport({ command, args: [...args], env, cwd, stderr: "pipe" });
    transport.stderr?.on(
      "data",
      (bytes: Buffer) => (this.#stderr = (this.#stderr + bytes.toString()).slice(-STDERR_CHARS)),
    );
    return transport;
  }

  async #connectHttp({ url, type, headers, authProvider }: HttpServer): Promise<void> {
    const options = { authProvider, requestInit: { headers } };
    const over = (Transport: new (url: URL, settings: typeof options) => HttpTransport): Promise<void> =>
      this.#signedIn(() => this.#connect(new Transport(new URL(url), options)));
    if (type === "sse") return over(sdk.SSEClientTransport);
    try {
      await over(sdk.StreamableHTTPClientTransport);
    } catch (error) {
      const isOldServer = error instanceof sdk.SdkHttpError && [400, 404, 405].includes(error.status);
      if (type === "http" || !isOldServer) throw error;
      await over(sdk.SSEClientTransport).catch(() => Promise.reject(error));
    }
  }

  async #connect(transport: HttpTransport | StdioClientTransport): Promise<void> {
    const { onElicit, signal = new AbortController().signal } = this.#options;
    await this.#client?.close();
    const capabilities = onElicit ? { elicitation: { form: { applyDefaults: true } } } : {};
    const client = new sdk.Client({ name: "agentlite", version: "1" }, { capabilities });
    if (onElicit) client.setRequestHandler("elicitation/create", ({ params }) => onElicit(params, this.name));
    client.setNotificationHandler("notifications/tools/list_changed", () => {
      const warn = (error: unknown): void =>
        this.#isClosed ? undefined : this.#options.onWarning?.(`MCP server "${this.name}": ${this.#explain(error)}`);
      this.#listing = this.#listing.then(() => this.#list()).catch(warn);
    });
    [this.#client, this.#transport, this.#isClosed] = [client, transport, false];
    // The client's own timeout starts only once the transport has, which an SSE server can put off for ever.
    await abandonable(
      client.connect(transport, { timeout: this.#timeout }),
      AbortSignal.any([signal, AbortSignal.timeout(this.#timeout)]),
      0,
    );
    client.onclose = () => (this.#isClosed ||= this.#client === client);
  }

  async #list(): Promise<void> {
    const client = this.#client;
    if (!client) return;
    // The client follows the pages itself.
    this.tools = (await client.listTools(undefined, { timeout: this.#timeout, cacheMode: "refresh" })).tools;
    this.onToolsChanged?.();
  }

  /** Tries again after the user has signed in, which a server can also ask for later, to widen the scope. */
  async #signedIn<T>(request: () => Promise<T>): Promise<T> {
    for (let signIns = 0; ; signIns++) {
      try {
        return await request();
      } catch (error) {
        const wait = "url" in this.server ? this.server.waitForAuthorization : undefined;
        const transport = this.#transport;
        if (!(error instanceof sdk.UnauthorizedError) || !wait || signIns === MAX_SIGN_INS) throw error;
        if (transport && "finishAuth" in transport) await transport.finishAuth(await wait());
      }
    }
  }

  /** With the end of the server's standard error, and without the secrets that it was given. */
  #explain(error: unknown): string {
    const { server } = this;
    const stderr = this.#isClosed && this.#stderr.trim() ? `\nIts standard error ends:\n${this.#stderr.trim()}` : "";
    const given = Object.entries(("command" in server ? server.env : server.headers) ?? {});
    const secrets = given.filter(([name, value]) => /auth|key|token|secret|pass/i.test(name) && value.length >= 8);
    return secrets.reduce(
      (text, [, value]) => text.replaceAll(value.replace(/^Bearer /, ""), "***"),
      errorMessage(error) + stderr,
    );
  }
}
