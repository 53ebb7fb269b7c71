import type { Json } from "../util/json.ts";
import type { McpAuthProvider } from "./auth-provider.ts";
import type { ElicitRequest, ElicitResult } from "./elicitation.ts";

interface ServerOptions {
  /** For starting, and for a call that reports no progress. @default 60000 */
  readonly timeoutMs?: number;
  /** Only these tools, by the server's names for them. */
  readonly tools?: readonly string[];
  /** Makes a tool `readOnly` if the server says that it is. */
  readonly trustsReadOnlyHints?: boolean;
  /** Which calls wait for a person. `readOnly` is the server's own claim about the tool. */
  readonly needsApproval?: boolean | ((call: { name: string; arguments: Json; readOnly: boolean }) => boolean);
}

export interface StdioServer extends ServerOptions {
  readonly command: string;
  readonly args?: readonly string[];
  /** The child gets these, and of ours only what finds programs and names the user, such as `PATH` and `HOME`. */
  readonly env?: Readonly<Record<string, string>>;
  readonly cwd?: string;
}

export interface HttpServer extends ServerOptions {
  readonly url: string;
  /** By default Streamable HTTP, and the older SSE if the server refuses that. */
  readonly type?: "http" | "sse";
  readonly headers?: Readonly<Record<string, string>>;
  /** The official client's OAuth provider, which keeps the tokens and sends the user to sign in. */
  readonly authProvider?: McpAuthProvider;
  /** Resolves with the query of the redirect that ends a sign-in. Without it, only stored tokens work. */
  readonly waitForAuthorization?: () => Promise<URLSearchParams>;
}

export type McpServer = StdioServer | HttpServer;

export interface McpProgress {
  readonly server: string;
  readonly tool: string;
  readonly progress: number;
  readonly total?: number;
  readonly message?: string;
}

export interface McpOptions {
  /** Cancels connecting. */
  readonly signal?: AbortSignal;
  readonly onProgress?: (progress: McpProgress) => void;
  /** Told of a tool that is left out, or a list that could not be read again. */
  readonly onWarning?: (message: string) => void;
  /** Fills in a server's form. Without it, servers are told that nobody can. */
  readonly onElicit?: (request: ElicitRequest, server: string) => ElicitResult | Promise<ElicitResult>;
}
