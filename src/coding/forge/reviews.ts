/** A pull request's reviews and their threads: reading them, and posting ours. */
import { ConfigError } from "../../index.ts";
import { count, list, record, text } from "../../util/index.ts";
import { type Api, ForgeError, type Item } from "./api.ts";
import { withMarker } from "./markdown.ts";
import type { People, Writing } from "./people.ts";
import { untilSure } from "./until-sure.ts";

const RESOLVED = `query($owner: String!, $repo: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $repo) { pullRequest(number: $number) { reviewThreads(first: 100, after: $after) {
    nodes { isResolved comments(first: 1) { nodes { id } } }
    pageInfo { hasNextPage endCursor }
  } } }
}`;

export interface Review extends Writing {
  readonly isApproval: boolean;
  readonly isDismissed: boolean;
  readonly asksForChanges: boolean;
}

/** The comments on one line, oldest first. */
export interface ReviewThread {
  readonly path: string;
  readonly line: number;
  /** The line is one that the pull request removes. */
  readonly isOnOldSide: boolean;
  /** The diff up to that line, as it was then. */
  readonly hunk: string;
  readonly isResolved: boolean;
  readonly comments: readonly Writing[];
}

export interface LineComment {
  readonly path: string;
  readonly line: number;
  readonly body: string;
}

export interface NewReview {
  /** Posting again under the same key makes nothing new. */
  readonly key: string;
  readonly commit: string;
  readonly body: string;
  readonly comments?: readonly LineComment[];
  /** The body with the line comments in it, in case those are refused. */
  readonly wholeBody?: string;
  readonly replies?: readonly Reply[];
}

/** `to` is the id of the thread's first comment. */
export type Reply = Pick<ReviewThread, "path" | "line" | "isOnOldSide"> & {
  readonly to: number;
  readonly key: string;
  readonly body: string;
};

export class Reviews {
  readonly #api: Api;
  readonly #people: People;
  readonly #signal: AbortSignal;

  constructor(api: Api, people: People, signal: AbortSignal) {
    this.#api = api;
    this.#people = people;
    this.#signal = signal;
  }

  /** Those that have been submitted, oldest first. */
  async list(number: number): Promise<Review[]> {
    const items = await this.#submitted(number);
    return Promise.all(
      items.map(async (item) => ({
        ...(await this.#people.toWriting(item)),
        isApproval: item.state === "APPROVED",
        isDismissed: item.state === "DISMISSED" || item.dismissed === true,
        asksForChanges: item.state === "CHANGES_REQUESTED" || item.state === "REQUEST_CHANGES",
      })),
    );
  }

  async threads(number: number, reviews: readonly Review[]): Promise<ReviewThread[]> {
    const items = await this.#lineComments(number);
    const resolved = this.#api.isGitHub && items.length > 0 ? await this.#resolvedOnGitHub(number) : new Set();
    const toWriting = async (item: Item): Promise<Writing> => {
      const writing = await this.#people.toWriting(item);
      // A finding of ours has no marker of its own, but its review has.
      const { key, author } = reviews.find(({ id }) => id === item.pull_request_review_id) ?? {};
      return key && author === writing.author ? { key, ...writing } : writing;
    };
    return Promise.all(
      this.#groupIntoThreads(items).map(async (group) => {
        const first = group[0]!;
        return {
          ...placeOf(first),
          hunk: text(first.diff_hunk),
          isResolved: resolved.has(first.node_id) || Boolean(first.resolver),
          comments: await Promise.all(group.map(toWriting)),
        };
      }),
    );
  }

  /** Gitea has no replies. The comments on one line are one conversation, until it is resolved and another review begins anew. */
  #groupIntoThreads(items: readonly Item[]): Item[][] {
    const threads: Item[][] = [];
    const latest = new Map<unknown, Item[]>();
    for (const item of items.toSorted((a, b) => Number(a.id) - Number(b.id))) {
      const place = this.#api.isGitHub ? (item.in_reply_to_id ?? item.id) : JSON.stringify(placeOf(item));
      const thread = latest.get(place);
      const first = thread?.[0];
      const isAfterResolved = first?.resolver && first.pull_request_review_id !== item.pull_request_review_id;
      if (thread && !isAfterResolved) thread.push(item);
      else {
        const begun = [item];
        threads.push(begun);
        latest.set(place, begun);
      }
    }
    return threads;
  }

  /** A forge lets a user have one review under way, so a draft of the token's user would make ours fail after it is paid for. */
  async checkCanPost(number: number): Promise<void> {
    const items = await this.#api.list("GET ~/pulls/{pull_number}/reviews", { pull_number: number });
    for (const item of items.filter(({ state }) => state === "PENDING")) {
      // GitHub shows a draft only to its author.
      if (!this.#api.isGitHub && record(item.user).login !== (await this.#people.login())) continue;
      throw new ConfigError(
        "invalid_target",
        `The token's user has a draft review on pull request ${number}. Submit or discard it first.`,
      );
    }
  }

  /** The review goes last, so its key shows that the replies have been posted too. */
  async post(number: number, review: NewReview): Promise<string> {
    const { key, commit, comments = [], replies = [], wholeBody = review.body } = review;
    if (this.#api.isGitHub) for (const reply of replies) await this.#replyOnGitHub(number, reply);
    const onGitHub = comments.map(({ path, line, body }) => ({ path, body, line, side: "RIGHT" }));
    const onGitea = [
      ...comments.map(({ path, line, body }) => ({ path, body, new_position: line })),
      ...replies.map(({ path, line, isOnOldSide, ...post }) => ({
        path,
        body: withMarker(post),
        [isOnOldSide ? "old_position" : "new_position"]: line,
      })),
    ];
    const send = (body: string, hasComments: boolean): Promise<string> =>
      untilSure(async () => {
        const earlier = (await this.list(number)).find((each) => each.key === key);
        if (earlier) return { html_url: earlier.url };
        const fields = {
          pull_number: number,
          event: "COMMENT",
          commit_id: commit,
          body: withMarker({ key, body }),
        } as const;
        const route = "POST ~/pulls/{pull_number}/reviews";
        if (!hasComments) return this.#api.request(route, fields);
        return this.#api.request(route, { ...fields, comments: onGitHub }, { comments: onGitea });
      }, this.#signal);
    return send(review.body, true).catch((error: unknown) => {
      // GitHub refuses the whole review for one comment on a file whose diff it does not show.
      if (!(error instanceof ForgeError && error.statusCode === 422 && onGitea.length > 0)) throw error;
      return send(wholeBody, false);
    });
  }

  async #submitted(number: number): Promise<Item[]> {
    const items = await this.#api.list("GET ~/pulls/{pull_number}/reviews", { pull_number: number });
    return items.filter(({ state }) => state !== "PENDING" && state !== "REQUEST_REVIEW");
  }

  async #lineComments(number: number): Promise<Item[]> {
    if (this.#api.isGitHub) return this.#api.list("GET ~/pulls/{pull_number}/comments", { pull_number: number });
    const items: Item[] = [];
    for (const { id, comments_count: comments } of await this.#submitted(number)) {
      const fields = { pull_number: number, review_id: Number(id) };
      if (comments)
        items.push(...(await this.#api.list("GET ~/pulls/{pull_number}/reviews/{review_id}/comments", fields)));
    }
    return items;
  }

  /** The node ids of their first comments. Only GraphQL says which threads are resolved. */
  async #resolvedOnGitHub(number: number): Promise<Set<unknown>> {
    const resolved = new Set<unknown>();
    for (let after: unknown; ; ) {
      const { repository } = await this.#api.graphql(RESOLVED, { number, after });
      const { nodes, pageInfo } = record(record(record(repository).pullRequest).reviewThreads);
      for (const { isResolved, comments } of list(nodes).map(record)) {
        if (isResolved) resolved.add(record(list(record(comments).nodes)[0]).id);
      }
      if (!record(pageInfo).hasNextPage) return resolved;
      after = record(pageInfo).endCursor;
    }
  }

  async #replyOnGitHub(number: number, reply: Reply): Promise<void> {
    await untilSure(async () => {
      const all = await this.#lineComments(number);
      const writings = await Promise.all(all.map((item) => this.#people.toWriting(item)));
      // Its author may have deleted the comment meanwhile.
      if (writings.some(({ key }) => key === reply.key) || !all.some(({ id }) => id === reply.to)) return {};
      const fields = { pull_number: number, comment_id: reply.to, body: withMarker(reply) };
      return this.#api.request("POST ~/pulls/{pull_number}/comments/{comment_id}/replies", fields);
    }, this.#signal);
  }
}

/** On Gitea, `position` is a line of the new file, and `original_position` one of the old. */
function placeOf(item: Item): Pick<ReviewThread, "path" | "line" | "isOnOldSide"> {
  const path = text(item.path);
  if ("side" in item)
    return { path, line: count(item.line ?? item.original_line) ?? 1, isOnOldSide: item.side === "LEFT" };
  const line = count(item.position) || count(item.original_position) || 1;
  return { path, line, isOnOldSide: !item.position && Boolean(item.original_position) };
}
