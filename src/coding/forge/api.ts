import { createAppAuth } from "@octokit/auth-app";
import { Octokit } from "@octokit/core";
import { paginateRest } from "@octokit/plugin-paginate-rest";
import { retry } from "@octokit/plugin-retry";
import { throttling } from "@octokit/plugin-throttling";
import { AgentLiteError, ConfigError } from "../../index.ts";
import { errorMessage } from "../../core/internal.ts";
import { fetchThroughProxy } from "../../providers/http/internal.ts";
import { abandonable, excerpt, randomId, count, list, record, text } from "../../util/index.ts";
import type { Access, GitHubApp } from "./access.ts";
import type { Fields, ListItem, Reply, Route } from "./routes.ts";
import type { RepositoryName } from "./target.ts";

const Client = Octokit.plugin(paginateRest, retry, throttling);
const TIMEOUT_MS = 60_000;
const MAX_WAIT_SECONDS = 900;
const MAX_ITEMS = 5000;
const RENEW_BEFORE_MS = 5 * 60_000;

export type Item = Record<string, unknown>;

/** The forge failed, or refused a request. */
export class ForgeError extends AgentLiteError {
  override name = "ForgeError";
  /** Absent if no answer came. */
  readonly statusCode: number | undefined;

  constructor(message: string, statusCode?: number) {
    super("forge_failed", message);
    this.statusCode = statusCode;
  }
}

/** Gives nothing where the forge has no such thing, or does not let this token see it. */
export function unlessHidden<T>(pending: Promise<T>): Promise<T | undefined> {
  return pending.catch((error: unknown) => {
    const isHidden = error instanceof ForgeError && [403, 404, 410].includes(error.statusCode ?? 0);
    if (!isHidden || /rate limit/i.test(error.message)) throw error;
    return undefined;
  });
}

export interface ApiOptions {
  readonly signal: AbortSignal;
  readonly onWait: (message: string) => void;
  /** Told of each token before it is used. */
  readonly onSecret: (secret: string) => void;
}

/** A forge's REST API, with paging, rate limits and retries. */
export class Api {
  readonly isGitHub: boolean;
  readonly #access: Access;
  readonly #name: RepositoryName;
  readonly #options: ApiOptions;
  #installation: { token: string; expiresAt: number } | undefined;

  constructor(access: Access, name: RepositoryName, options: ApiOptions) {
    this.isGitHub = access.isGitHub;
    this.#access = access;
    this.#name = name;
    this.#options = options;
  }

  /** An App's is renewed shortly before it expires. */
  async token(): Promise<string | undefined> {
    const { app } = this.#access;
    if (app && (this.#installation?.expiresAt ?? 0) - Date.now() < RENEW_BEFORE_MS) await this.#install(app);
    const token = this.#installation?.token ?? this.#access.token;
    if (token) this.#options.onSecret(token);
    return token;
  }

  /** `forGitea` has the fields that Gitea takes in place of GitHub's. @internal */
  async request<Name extends Route>(route: Name, fields: Fields<Name>, forGitea?: Item): Promise<Reply<Name>> {
    const all = { ...fields, ...(!this.isGitHub && forGitea) };
    // A POST that failed may still have made something, so only its caller can try again, after a look.
    const request = route.startsWith("POST") ? { retries: 0 } : {};
    // A reply's fields are all `unknown`.
    return record(await this.#send(route, { ...all, request }, await this.token())) as Reply<Name>;
  }

  /** Every page, or as many as hold 5,000 items. @internal */
  list<Name extends Route>(route: Name, fields: Fields<Name>, forGitea?: Item): Promise<ListItem<Name>[]> {
    // An item's fields are all `unknown`.
    return this.listAny(route, { ...fields, ...(!this.isGitHub && forGitea) }) as Promise<ListItem<Name>[]>;
  }

  /** For a route that only Gitea has. */
  async listAny(route: string, fields: Item = {}): Promise<Item[]> {
    const client = this.#client(await this.token());
    const size = this.isGitHub ? { per_page: 100 } : { limit: 50 };
    const items: Item[] = [];
    const read = async (): Promise<void> => {
      for await (const { data } of client.paginate.iterator(this.#expand(route), { ...size, ...fields })) {
        if (items.push(...list(data).map(record)) >= MAX_ITEMS || list(data).length === 0) return;
      }
    };
    await this.#explained(route, fields, read());
    return items;
  }

  /** GitHub redirects to where it stores the log, and the token does not go along. */
  async jobLog(id: number): Promise<string> {
    const route = "GET ~/actions/jobs/{job_id}/logs" satisfies Route;
    const data = await this.#send(route, { job_id: id }, await this.token());
    return data instanceof ArrayBuffer ? Buffer.from(data).toString() : text(data);
  }

  /** `owner` and `repo` are among its variables if it declares them. */
  async graphql(query: string, variables: Item): Promise<Item> {
    const { owner, repo } = this.#name;
    const all = query.includes("$owner") ? { ...variables, owner, repo } : variables;
    return record(await this.#explained("POST /graphql", {}, this.#client(await this.token()).graphql(query, all)));
  }

  async #install({ id, privateKey, installationId }: GitHubApp): Promise<void> {
    const { token: jwt } = await createAppAuth({ appId: id, privateKey })({ type: "app" }).catch(() => {
      throw new ConfigError("invalid_option", "The GitHub App's private key cannot be read. Give the whole PEM file.");
    });
    const installation =
      installationId ?? count(record(await this.#send("GET ~/installation" satisfies Route, {}, jwt)).id);
    const route = "POST /app/installations/{installation_id}/access_tokens";
    const scope: Fields<typeof route> = { installation_id: installation ?? 0, repositories: [this.#name.repo] };
    const made: Reply<typeof route> = record(await this.#send(route, scope, jwt));
    this.#installation = { token: text(made.token), expiresAt: Date.parse(text(made.expires_at)) || 0 };
  }

  async #send(route: string, fields: Item, token: string | undefined): Promise<unknown> {
    return (await this.#explained(route, fields, this.#client(token).request(this.#expand(route), fields))).data;
  }

  #expand(route: string): string {
    return route.replace("~", `/repos/${this.#name.owner}/${this.#name.repo}`);
  }

  #client(token: string | undefined): InstanceType<typeof Client> {
    const { apiUrl, url: forgeUrl } = this.#access;
    const { signal, onWait } = this.#options;
    const onLimit = (seconds: number, _request: unknown, _client: unknown, retries: number): boolean => {
      const waits = retries < 3 && seconds <= MAX_WAIT_SECONDS;
      if (waits) onWait(`${forgeUrl} limits the rate of requests. Waiting ${seconds} s.`);
      return waits;
    };
    // A link to the next page could name any host. `fetch` itself drops the token when a redirect does.
    const send: typeof fetch = async (url, init) =>
      new Request(url).url.startsWith(`${new URL(apiUrl).origin}/`)
        ? fetchThroughProxy(url, { ...init, signal: AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)]) })
        : Response.json({ message: "It linked to another host. Check the forge's url" }, { status: 400 });
    return new Client({
      auth: token,
      baseUrl: apiUrl,
      userAgent: "agentlite",
      request: { fetch: send },
      // A run writes a few times at most, so its requests need no spacing.
      throttle: { id: randomId(), onRateLimit: onLimit, onSecondaryRateLimit: onLimit },
      // A 429 is for the throttle, which waits as long as it is told to.
      retry: { doNotRetry: [400, 401, 403, 404, 405, 409, 410, 422, 429, 451] },
    });
  }

  /** Octokit's error is not kept as the cause, since it holds the request. */
  async #explained<T>(route: string, fields: Item, pending: Promise<T>): Promise<T> {
    const { signal } = this.#options;
    try {
      return await abandonable(pending, signal, 0);
    } catch (error) {
      signal.throwIfAborted();
      const status = count(record(record(error).response).status);
      const path = this.#expand(route).replace(/\{(\w+)\}/g, (_, name: string) => String(fields[name]));
      const what = `${this.#access.url}, ${path}: ${status ?? "no answer"}, ${excerpt(errorMessage(error))}`;
      throw new ForgeError(`${what.replace(/\.$/, "")}. ${nextStep(status, errorMessage(error))}`, status);
    }
  }
}

function nextStep(status: number | undefined, message: string): string {
  if (/not permitted to create/.test(message))
    return 'Turn on "Allow GitHub Actions to create and approve pull requests" in the settings, or use an App.';
  if (status === 429 || /rate limit/i.test(message)) return "Resume the run later.";
  if (status === 401) return "Check the token.";
  if (status === 403) return "The token needs write access to contents, issues and pull requests.";
  if (status === 404) return "Check the name, and that the token can see the repository.";
  return "Try again, or check the forge.";
}
