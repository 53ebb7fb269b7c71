/** Who we are on a forge, who wrote a text, and who may write to the repository. */
import { ConfigError } from "../../index.ts";
import { count, record, text } from "../../util/index.ts";
import { type Api, ForgeError, type Item, unlessHidden } from "./api.ts";
import { markerIn, visible } from "./markdown.ts";

/** Text that anyone may have written, without what a reader of the page would not see. */
export interface Writing {
  readonly id: number;
  readonly author: string;
  /** The author's standing, such as `owner` or `none`, where the forge says. */
  readonly role: string;
  readonly body: string;
  readonly url: string;
  readonly createdAt: number;
  /** The key that AgentLite posted it under, with any trusted account. */
  readonly key?: string;
  /** It has a key, and is of the account that we post as, so we can edit it. */
  readonly isOwn?: boolean;
}

export type Permission = "owner" | "admin" | "write" | "read" | "none";

const PERMISSIONS: readonly Permission[] = ["owner", "admin", "write", "read", "none"];

export function mayWrite(permission: string | undefined): boolean {
  return permission === "owner" || permission === "admin" || permission === "write";
}

export class People {
  readonly #api: Api;
  readonly #owner: string;
  readonly #isApp: boolean;
  #login: Promise<string | undefined> | undefined;

  constructor(api: Api, { owner, isApp }: { owner: string; isApp: boolean }) {
    this.#api = api;
    this.#owner = owner;
    this.#isApp = isApp;
  }

  /** Who we post as. On GitHub, the token of an App or a workflow cannot ask that, and posts as a bot. */
  login(): Promise<string | undefined> {
    const ask = async (): Promise<string | undefined> => {
      try {
        return this.#isApp ? undefined : text((await this.#api.request("GET /user", {})).login);
      } catch (error) {
        const status = error instanceof ForgeError ? error.statusCode : undefined;
        if ((status === 401 || status === 403) && (this.#api.isGitHub || !(await this.#api.token()))) return undefined;
        this.#login = undefined;
        if (status !== 403) throw error;
        throw new ConfigError(
          "token_scope",
          "The token cannot tell which posts are its own. Give it the scope read:user.",
        );
      }
    };
    return (this.#login ??= ask());
  }

  async toWriting(item: Item): Promise<Writing> {
    const user = record(item.user);
    const key = markerIn(text(item.body));
    return {
      id: count(item.id) ?? 0,
      author: text(user.login),
      role: text(item.author_association).toLowerCase() || "unknown",
      body: visible(text(item.body)),
      url: text(item.html_url),
      createdAt: Date.parse(text(item.created_at ?? item.submitted_at)) || 0,
      ...(key && (await this.#claimTo(key, user))),
    };
  }

  /** Anyone can copy a marker. But a workflow's bot and a maintainer may each run AgentLite on one pull request. */
  async #claimTo(key: string, user: Item): Promise<Pick<Writing, "key" | "isOwn">> {
    if (await this.#isUs(user)) return { key, isOwn: true };
    const isTrusted = user.type === "Bot" || mayWrite(await this.#permissionOf(text(user.login)));
    return isTrusted ? { key } : {};
  }

  /** Each author's permission as it is now, or nothing for one whose the token may not see. */
  async permissionsOf(authors: readonly string[]): Promise<Map<string, Permission | undefined>> {
    const permissions = new Map<string, Permission | undefined>();
    for (const author of new Set(authors)) permissions.set(author, await this.#permissionOf(author));
    return permissions;
  }

  async #permissionOf(username: string): Promise<Permission | undefined> {
    if (username.toLowerCase() === this.#owner.toLowerCase()) return "owner";
    if (!username || username.endsWith("[bot]")) return "none";
    try {
      const { permission } = await this.#api.request("GET ~/collaborators/{username}/permission", { username });
      return PERMISSIONS.find((each) => each === permission) ?? "none";
    } catch (error) {
      const status = error instanceof ForgeError ? error.statusCode : undefined;
      if (status === 404) return "none";
      if ((status !== 401 && status !== 403) || /rate limit/i.test(String(error))) throw error;
      return this.#api.isGitHub ? undefined : this.#byAssignees(username);
    }
  }

  /**
   * Gitea tells permissions only to a repository's admins. Anyone may list who can be assigned, which in a person's
   * repository is exactly who may write. In an organisation's it also has teams that only read.
   */
  async #byAssignees(username: string): Promise<Permission | undefined> {
    // Gitea answers 405 to this exactly when the owner is a person.
    const isPersons = await this.#api.list("GET ~/teams", {}).then(
      () => false,
      (error: unknown) => error instanceof ForgeError && error.statusCode === 405,
    );
    if (!isPersons) return undefined;
    const assignees = await unlessHidden(this.#api.list("GET ~/assignees", {}));
    return assignees && (assignees.some(({ login }) => login === username) ? "write" : "none");
  }

  async #isUs(user: Item): Promise<boolean> {
    const login = await this.login();
    return login === undefined ? user.type === "Bot" : user.login === login;
  }
}
