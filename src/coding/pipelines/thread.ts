import { clipMiddle } from "../../util/index.ts";
import type { Forge, Issue, Writing } from "../forge/internal.ts";

const MAX_BODY_CHARS = 30_000;
const MAX_COMMENT_CHARS = 8000;
const MAX_COMMENTS = 50;

export interface Remark {
  readonly author: string;
  /** `you`, or the author's permission: `owner`, `admin`, `write`, `read` or `none`. */
  readonly role: string;
  readonly body: string;
}

/** An issue or a pull request as templates get it. */
export interface Thread {
  readonly number: number;
  readonly title: string;
  readonly body: string;
  readonly author: string;
  readonly role: string;
  readonly comments: readonly Remark[];
  /** How many comments before those were left out. */
  readonly omitted: number;
}

export async function toThread(forge: Forge, issue: Issue, comments: readonly Writing[]): Promise<Thread> {
  const { number, title, body, author } = issue;
  const shown = comments.slice(-MAX_COMMENTS);
  const permissions = await forge.people.permissionsOf([issue, ...shown].map((each) => each.author));
  return {
    number,
    title,
    body: clipMiddle(body, MAX_BODY_CHARS),
    author,
    role: toRemark(issue, permissions).role,
    comments: shown.map((each) => toRemark(each, permissions)),
    omitted: Math.max(0, comments.length - MAX_COMMENTS),
  };
}

export function toRemark(
  { author, role, body, key }: Writing,
  permissions: ReadonlyMap<string, string | undefined>,
): Remark {
  return { author, role: key ? "you" : (permissions.get(author) ?? role), body: clipMiddle(body, MAX_COMMENT_CHARS) };
}
