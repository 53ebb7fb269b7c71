import { ConfigError } from "../../index.ts";
import { count, list, record, text } from "../../util/index.ts";
import type { Access } from "./access.ts";
import { Api, type ApiOptions, ForgeError, type Item } from "./api.ts";
import { failedChecks } from "./checks.ts";
import { withMarker, withoutInvisibles } from "./markdown.ts";
import { People, type Writing } from "./people.ts";
import { Reviews } from "./reviews.ts";
import { fetchScreenshots } from "./screenshots.ts";
import type { RepositoryName } from "./target.ts";
import { untilSure } from "./until-sure.ts";

/** Gitea knows a draft by this. It also marks one where GitHub has no drafts. */
const WIP = "WIP: ";

export interface Issue extends Writing {
  readonly number: number;
  readonly title: string;
  readonly isOpen: boolean;
  /** The addresses of files that are attached and not linked in the text, which Gitea allows. */
  readonly attachments: readonly string[];
}

export interface Pull extends Issue {
  readonly base: string;
  readonly branch: string;
  readonly head: string;
  readonly isFromFork: boolean;
  readonly isMerged: boolean;
  readonly isDraft: boolean;
  /** False also while the forge has not found out. */
  readonly isMergeable: boolean;
  /** With what the page hides. */
  readonly source: string;
}

export interface Post {
  /** Posting again under the same key makes nothing new. */
  readonly key: string;
  readonly body: string;
}

export interface NewPull {
  readonly branch: string;
  readonly commit: string;
  readonly base: string;
  readonly title: string;
  readonly body: string;
  readonly isDraft: boolean;
}

/** One repository on GitHub, Gitea or Forgejo. Whatever writes looks first, so it can be repeated; it gives a URL. */
export class Forge {
  readonly people: People;
  readonly reviews: Reviews;
  readonly #api: Api;
  readonly #name: RepositoryName;
  readonly #signal: AbortSignal;

  constructor(access: Access, name: RepositoryName, options: ApiOptions) {
    this.#api = new Api(access, name, options);
    this.#name = name;
    this.#signal = options.signal;
    this.people = new People(this.#api, { owner: name.owner, isApp: access.app !== undefined });
    this.reviews = new Reviews(this.#api, this.people, options.signal);
  }

  token(): Promise<string | undefined> {
    return this.#api.token();
  }

  async defaultBranch(): Promise<string> {
    return text((await this.#api.request("GET ~", {})).default_branch);
  }

  async issue(number: number): Promise<Issue> {
    const item = await this.#api.request("GET ~/issues/{issue_number}", { issue_number: number });
    if (item.pull_request)
      throw new ConfigError("invalid_target", `#${number} is a pull request. Use review or revise for it.`);
    // GitHub redirects to an issue that was transferred, as it does to a repository that was renamed.
    const url = text(item.html_url);
    const isHere =
      url.toLowerCase().includes(`/${this.#name.owner}/${this.#name.repo}/`.toLowerCase()) ||
      url.includes(`${text((await this.#api.request("GET ~", {})).html_url)}/`);
    if (count(item.number) !== number || (url && !isHere))
      throw new ConfigError("invalid_target", `#${number} has moved to ${url}. Name that instead.`);
    return this.#toIssue(item);
  }

  async comments(number: number): Promise<Writing[]> {
    const items = await this.#api.list("GET ~/issues/{issue_number}/comments", { issue_number: number });
    return Promise.all(items.map((item) => this.people.toWriting(item)));
  }

  /** Open and closed, newest first. */
  async issues(): Promise<Issue[]> {
    const items = await this.#api.list("GET ~/issues", { state: "all" }, { type: "issues" });
    return Promise.all(items.filter((item) => !item.pull_request).map((item) => this.#toIssue(item)));
  }

  async pull(number: number): Promise<Pull> {
    return this.#toPull(await this.#api.request("GET ~/pulls/{pull_number}", { pull_number: number }));
  }

  /** Those from a branch of this repository, open or not. */
  async pullsOf(branch: string): Promise<Pull[]> {
    return Promise.all((await this.#pullsOf(branch)).map((item) => this.#toPull(item)));
  }

  failedChecks(commit: string): ReturnType<typeof failedChecks> {
    return failedChecks(this.#api, commit);
  }

  async screenshots(texts: readonly string[]): Promise<string[]> {
    return fetchScreenshots(texts, { forgeUrl: this.#name.forgeUrl, token: await this.token(), signal: this.#signal });
  }

  comment(number: number, post: Post): Promise<string> {
    const body = withMarker(post);
    return untilSure(async () => {
      const earlier = (await this.comments(number)).find(({ key, isOwn }) => isOwn && key === post.key);
      if (earlier) return this.#api.request("PATCH ~/issues/comments/{comment_id}", { comment_id: earlier.id, body });
      return this.#api.request("POST ~/issues/{issue_number}/comments", { issue_number: number, body });
    }, this.#signal);
  }

  /** Updates the branch's open pull request, if it has one. */
  openPull({ branch, commit, base, title, body, isDraft }: NewPull): Promise<string> {
    const open = (isMarkedInTitle: boolean): Promise<string> =>
      untilSure(async () => {
        const fields = { title: isMarkedInTitle ? WIP + title : title, body, base };
        const draft = isDraft && !isMarkedInTitle;
        const ours = await this.#pullsOf(branch);
        const found = ours.find(({ state }) => state === "open");
        if (found) return this.#change(found, { ...fields, draft });
        const closed = ours.find(({ head }) => record(head).sha === commit);
        return closed ?? this.#api.request("POST ~/pulls", { ...fields, head: branch, draft });
      }, this.#signal);
    return open(isDraft && !this.#api.isGitHub).catch((error: unknown) => {
      // Some of GitHub's plans have no drafts in private repositories.
      if (!(isDraft && error instanceof ForgeError && error.statusCode === 422)) throw error;
      return open(true);
    });
  }

  /** `describe` is given the description as it is now. With `isReady`, a draft becomes an ordinary pull request. */
  updatePull(
    number: number,
    { describe, isReady }: { describe: (source: string) => string; isReady: boolean },
  ): Promise<string> {
    return untilSure(async () => {
      const item = await this.#api.request("GET ~/pulls/{pull_number}", { pull_number: number });
      const title = isReady && text(item.title).startsWith(WIP) ? text(item.title).slice(WIP.length) : text(item.title);
      return this.#change(item, { title, body: describe(text(item.body)), draft: !isReady && item.draft === true });
    }, this.#signal);
  }

  file(post: Post & { title: string; labels: readonly string[] }): Promise<string> {
    return untilSure(async () => {
      const earlier = (await this.issues()).find(({ key }) => key === post.key);
      if (earlier) return { html_url: earlier.url };
      // Gitea takes the ids of labels that exist.
      const known = this.#api.isGitHub ? [] : await this.#api.list("GET ~/labels", {});
      const ids = known.filter(({ name }) => post.labels.includes(text(name))).map(({ id }) => id);
      const fields = { title: post.title, body: withMarker(post), labels: [...post.labels] };
      return this.#api.request("POST ~/issues", fields, { labels: ids });
    }, this.#signal);
  }

  async #change(
    pull: Item,
    { draft, ...fields }: { title: string; body: string; base?: string; draft: boolean },
  ): Promise<Item> {
    if (this.#api.isGitHub && Boolean(pull.draft) !== draft) {
      const change = draft ? "convertPullRequestToDraft" : "markPullRequestReadyForReview";
      const mutation = `mutation($id: ID!) { ${change}(input: { pullRequestId: $id }) { clientMutationId } }`;
      await this.#api.graphql(mutation, { id: pull.node_id });
    }
    return this.#api.request("PATCH ~/pulls/{pull_number}", { pull_number: Number(pull.number), ...fields });
  }

  async #pullsOf(branch: string): Promise<Item[]> {
    const fields = { state: "all", head: `${this.#name.owner}:${branch}` } as const;
    const all = await this.#api.list("GET ~/pulls", fields, { head: undefined });
    return all.filter((pull) => record(pull.head).ref === branch && !isFromFork(pull));
  }

  async #toIssue(item: Item): Promise<Issue> {
    const { number, title, state, assets } = item;
    return {
      number: count(number) ?? 0,
      title: withoutInvisibles(text(title)),
      isOpen: state === "open",
      attachments: list(assets).map((each) => text(record(each).browser_download_url)),
      ...(await this.people.toWriting(item)),
    };
  }

  async #toPull(item: Item): Promise<Pull> {
    return {
      ...(await this.#toIssue(item)),
      base: text(record(item.base).ref),
      branch: text(record(item.head).ref),
      head: text(record(item.head).sha),
      isFromFork: isFromFork(item),
      isMerged: Boolean(item.merged_at),
      isDraft: item.draft === true || text(item.title).startsWith(WIP),
      isMergeable: item.mergeable === true,
      source: text(item.body),
    };
  }
}

function isFromFork({ head, base }: Item): boolean {
  return record(record(head).repo).id !== record(record(base).repo).id;
}
