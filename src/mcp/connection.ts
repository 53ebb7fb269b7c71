import * as sdk from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { abandonable } from "../util/abort.ts";
import { AgentLiteError, errorCode, errorMessage } from "../core/errors.ts";
import { hideSecrets, secretsInUrl } from "../core/secrets.ts";
import { fetchThroughProxy } from "../providers/http/proxy-fetch.ts";
import { listTools } from "./list-tools.ts";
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
  readonly #expired: sdk.Client[] = [];
  #stderr = "";
  /** The server has gone, or has been closed. */
  #isClosed = false;
  /** `close` has been called, so the server is not started again. */
  #isEnded = false;
  /** The server has refused `initialize`, which the protocol has not had since its revision of 2026-07-28. */
  #negotiates = false;
  /** The new session that takes the place of an expired one, while it is being made. */
  #renewal: Promise<void> | undefined;
  #listing: Promise<void> = Promise.resolve();

  constructor(name: string, server: McpServer, options: McpOptions) {
    this.name = name;
    this.server = server;
    this.#options = options;
    this.#timeout = server.timeoutMs ?? 60_000;
  }

  /** What the server wants a model to know about its tools. */
  get instructions(): string | undefined {
    return this.#client?.getInstructions()?.trim() || undefined;
  }

  async open(): Promise<void> {
    const { server } = this;
    try {
      await this.#start();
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
      const result = await this.#inSession((client) => client.callTool({ name: tool.name, arguments: input }, options));
      // If the call changed the list of tools, the next turn should see the new one.
      await this.#listing;
      return result;
    } catch (cause) {
      signal.throwIfAborted();
      throw new Error(`MCP server "${this.name}": ${this.#explain(cause)}`, { cause });
    }
  }

  async close(): Promise<void> {
    this.#isEnded = true;
    await this.#renewal?.catch(() => {});
    const transport = this.#transport;
    const pid = transport instanceof StdioClientTransport ? transport.pid : null;
    const processes = pid ? [pid, ...(await descendantsOf(pid))] : [];
    this.#isClosed = true;
    if (transport instanceof sdk.StreamableHTTPClientTransport) {
      await Promise.resolve(abandonable(transport.terminateSession(), AbortSignal.abort())).catch(() => {});
    }
    await Promise.allSettled([this.#client, ...this.#expired].map(async (client) => client?.close()));
    killAll(processes);
  }

  /** The older handshake is tried first: it is what most servers know, and negotiating starts a server twice. */
  async #start(): Promise<void> {
    const { server } = this;
    const connect = (): Promise<void> =>
      "command" in server ? this.#connect(this.#spawn(server)) : this.#connectHttp(server);
    try {
      await connect();
    } catch (error) {
      const isRefusal = error instanceof sdk.ProtocolError || (error instanceof sdk.SdkHttpError && error.status < 500);
      if (!isRefusal || this.#negotiates) throw error;
      this.#negotiates = true;
      await connect().catch(() => Promise.reject(error));
    }
    await this.#signedIn(() => this.#list());
  }

  /** A server answers 404 for a session that it has forgotten. It has not acted then, so the request is sent again. */
  async #inSession<T>(request: (client: sdk.Client) => Promise<T>): Promise<T> {
    for (let isRenewed = false; ; isRenewed = true) {
      // A call that was under way when the server died has failed, as it may have acted. The next one starts it again.
      if (this.#isClosed && !this.#isEnded && this.#client) this.#renewal ??= this.#renew(this.#client);
      if (this.#renewal) await this.#renewal;
      const client = this.#client;
      if (!client || this.#isClosed) throw new Error("it is no longer running");
      try {
        return await this.#signedIn(() => request(client));
      } catch (error) {
        if (isRenewed || !(error instanceof sdk.SdkHttpError) || error.status !== 404) throw error;
        if (client === this.#client) this.#renewal ??= this.#renew(client);
      }
    }
  }

  /** The old client stays open for the calls that are still under way on it, and is used again if this fails. */
  async #renew(expired: sdk.Client): Promise<void> {
    const [transport, wasClosed] = [this.#transport, this.#isClosed];
    this.#client = undefined;
    try {
      await this.#start();
      if (!wasClosed) this.#expired.push(expired);
    } catch (error) {
      [this.#client, this.#transport, this.#isClosed] = [expired, transport, wasClosed];
      throw error;
    } finally {
      this.#renewal = undefined;
    }
  }

  #spawn({ command, args = [], env, cwd }: StdioServer): StdioClientTransport {
    const transport = new StdioClientTransport({ command, args: [...args], env, cwd, stderr: "pipe" });
    transport.stderr?.on(
      "data",
      (bytes: Buffer) => (this.#stderr = (this.#stderr + bytes.toString()).slice(-STDERR_CHARS)),
    );
    return transport;
  }

  async #connectHttp(server: HttpServer): Promise<void> {
    const { url, type, headers } = server;
    // Our type names the same members, and leaves open the objects that the client itself makes.
    const authProvider = server.authProvider as sdk.OAuthClientProvider | undefined;
    // A proxy could not reach a server on this machine.
    const isLocal = /^(localhost|127\.[\d.]+|\[::1\])$/.test(new URL(url).hostname);
    const options = { authProvider, requestInit: { headers }, fetch: isLocal ? undefined : fetchThroughProxy };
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
    const onListChanged = (): void => {
      const warn = (error: unknown): void =>
        this.#isClosed ? undefined : this.#options.onWarning?.(`MCP server "${this.name}": ${this.#explain(error)}`);
      this.#listing = this.#listing.then(() => this.#list()).catch(warn);
    };
    // The newer protocol tells of changes only those who subscribe to them.
    const negotiation = {
      versionNegotiation: { mode: "auto" },
      listChanged: { tools: { autoRefresh: false, debounceMs: 0, onChanged: onListChanged } },
    } as const;
    const client = new sdk.Client(
      { name: "agentlite", version: "1" },
      { capabilities, ...(this.#negotiates && negotiation) },
    );
    if (onElicit) client.setRequestHandler("elicitation/create", ({ params }) => onElicit(params, this.name));
    client.setNotificationHandler("notifications/tools/list_changed", onListChanged);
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
    this.tools = await listTools(client, this.#timeout);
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
    return hideSecrets(errorMessage(error) + stderr, secretsOfServer(server));
  }
}

function secretsOfServer(server: McpServer): string[] {
  const given = Object.entries(("command" in server ? server.env : server.headers) ?? {});
  const named = given.filter(([name]) => /auth|key|token|secret|pass/i.test(name));
  const inUrl = "command" in server ? [] : secretsInUrl(new URL(server.url));
  return [...named.map(([, value]) => value.replace(/^Bearer /, "")), ...inUrl].filter(({ length }) => length >= 8);
}
