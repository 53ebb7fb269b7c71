/**
 * What a pull request has been told and has not answered. The forge itself keeps the record: each round ends with one
 * review, whose key lists what it answered. So any run, on any machine, acts on each thing once.
 */
import { stripVTControlCharacters } from "node:util";
import { ConfigError } from "../../index.ts";
import { clipMiddle, digest } from "../../util/index.ts";
import { onlyFailures } from "../fix/internal.ts";
import { type Forge, mayWrite, type Pull, type Reply, type Review, type Writing } from "../forge/internal.ts";
import { lastCommentSeen } from "./description.ts";
import { type Remark, toRemark } from "./thread.ts";

const MAX_ITEMS = 40;
const MAX_OTHERS = 20;
const MAX_LOG_CHARS = 4000;
/** The job of the Actions workflow that runs us. */
const OWN_CHECK = /(^| \/ )agentlite( \(|$)/i;

const COURTESY =
  /^((many )?thanks?( you)?( a lot| so much| for (this|that|the \w+))?|thx|lgtm|\+1|:\+1:|(this |that )?looks (good|great|fine)( to me| now)?|(nice|great|good)( work| job| one)?|perfect|(I('ll| will)|will) (merge|review|look at|take a look at) (this|it)( (today|tomorrow|soon|later|shortly))?|merging( now)?)$/i;

export interface Item {
  /** What the model calls it. */
  readonly id: string;
  /** What the round's key lists for it. A thread has one for each new comment. */
  readonly marks: readonly string[];
  readonly kind: "instruction" | "review" | "comment" | "thread" | "check";
  /** A check's name, or a thread's file and line. */
  readonly about: string;
  /** A check's failure, or the code that a thread is on. */
  readonly quote: string;
  readonly remarks: readonly Remark[];
  readonly url?: string;
  /** Where a thread's answer goes. */
  readonly place?: Omit<Reply, "key" | "body">;
}

export interface Feedback {
  readonly items: readonly Item[];
  /** What else has been said, by anyone. It asks for nothing. */
  readonly others: readonly Remark[];
  readonly rounds: number;
  readonly answered: ReadonlySet<string>;
  readonly checks: "red" | "not red" | "unknown";
}

export function roundKey(number: number, marks: readonly string[]): string {
  return [`round-${number}`, ...marks].join(":");
}

/** `issue` is the number of the issue that the pull request is for, where a maintainer may have gone on talking. */
export async function readFeedback(
  forge: Forge,
  { pull, issue, instruction }: { pull: Pull; issue: number; instruction: string },
): Promise<Feedback> {
  const reviews = await forge.reviews.list(pull.number);
  const threads = (await forge.reviews.threads(pull.number, reviews)).filter(({ isResolved }) => !isResolved);
  const onIssue = issue === pull.number ? [] : await forge.comments(issue);
  const lastSeen = lastCommentSeen(pull.source);
  const comments = [
    ...(await forge.comments(pull.number)),
    ...onIssue.filter(({ id, createdAt }) => (lastSeen === undefined ? createdAt > pull.createdAt : id > lastSeen)),
  ];
  const rounds = reviews.flatMap(({ key }) => (key?.startsWith("round-") ? [key.split(":").slice(1)] : []));
  const answered = new Set(rounds.flat());

  const said = [...reviews.filter(({ isDismissed }) => !isDismissed), ...comments].filter(
    ({ body, key }) => body && key !== "progress",
  );
  const writings = [...said, ...threads.flatMap((thread) => thread.comments)];
  const permissions = await forge.people.permissionsOf(writings.filter(({ key }) => !key).map(({ author }) => author));
  const isNew = ({ key, author, body }: Writing, mark: string): boolean => {
    if (key || answered.has(mark) || isOnlyCourtesy(body)) return false;
    if (permissions.get(author) === undefined) throw cannotTell(author);
    return mayWrite(permissions.get(author));
  };

  const items: Item[] = [];
  const add = (item: Pick<Item, "id" | "kind"> & Partial<Item>): unknown =>
    items.push({ marks: [item.id], about: "", quote: "", remarks: [], ...item });
  const asked = `i${digest(instruction)}`;
  if (instruction && !answered.has(asked)) add({ id: asked, kind: "instruction", quote: instruction });
  const others: Writing[] = [];
  for (const each of said) {
    const id = `${isReview(each) ? "r" : "c"}${each.id}`;
    if ((isReview(each) && each.isApproval) || !isNew(each, id)) others.push(each);
    else
      add({ id, kind: isReview(each) ? "review" : "comment", url: each.url, remarks: [toRemark(each, permissions)] });
  }
  for (const { path, line, isOnOldSide, hunk, comments: inThread } of threads) {
    const marks = inThread.filter((each) => isNew(each, `t${each.id}`)).map(({ id }) => `t${id}`);
    const [about, quote] = [`${path}:${line}`, hunk.split("\n").slice(-8).join("\n").slice(-2000)];
    // However much others have said since, what is to be acted on stays.
    const shown = inThread.filter(({ id }, index) => marks.includes(`t${id}`) || index >= inThread.length - MAX_OTHERS);
    const remarks = shown.map((each) => toRemark(each, permissions));
    const place = { path, line, isOnOldSide, to: inThread[0]!.id };
    if (marks.length > 0) add({ id: marks.at(-1)!, marks, kind: "thread", about, quote, remarks, place });
    else others.push(...inThread.map((each) => ({ ...each, body: `On ${about}: ${each.body}` })));
  }
  const { failed, isHidden } = await forge.failedChecks(pull.head);
  const red = failed.filter(({ name }) => !OWN_CHECK.test(name));
  for (const { name, summary, log } of red) {
    const id = `k${digest(pull.head + name)}`;
    if (answered.has(id) || items.some((each) => each.id === id)) continue;
    const quote = [clipMiddle(summary, MAX_LOG_CHARS), failingPart((await log()) ?? "")].filter(Boolean).join("\n");
    add({ id, kind: "check", about: name, quote: quote || "It gives no reason." });
  }
  const latest = others.sort((a, b) => a.createdAt - b.createdAt).slice(-MAX_OTHERS);
  return {
    items: items.slice(0, MAX_ITEMS),
    others: latest.map((each) => toRemark(each, permissions)),
    rounds: rounds.length,
    answered,
    checks: red.length > 0 ? "red" : isHidden ? "unknown" : "not red",
  };
}

/** Each of its sentences is a known courtesy. Of any other words, the model says whether they ask for something. */
function isOnlyCourtesy(body: string): boolean {
  const sentences = body.split(/[.!,\n\p{Extended_Pictographic}]/u).map((each) => each.trim());
  return body.length < 300 && sentences.every((each) => each === "" || COURTESY.test(each));
}

function isReview(writing: Writing): writing is Review {
  return "isApproval" in writing;
}

/** The step of a job that failed, without the times of its lines and what passed in it. */
export function failingPart(log: string): string {
  const lines = stripVTControlCharacters(log.slice(-2_000_000))
    .split(/\r?\n/)
    .map((line) => line.replace(/^\uFEFF?\d{4}-\d\d-\d\dT[\d:.]+Z /, ""));
  const failedAt = lines.findLastIndex((line) => /^##\[error\]|❌ +Failure - /.test(line));
  const upToFailure = failedAt === -1 ? lines : lines.slice(0, failedAt + 1);
  const start = upToFailure.findLastIndex((line) => /^(##\[group\]|::group::|⭐ )Run /.test(line));
  const failures = onlyFailures(upToFailure.slice(Math.max(0, start)).join("\n"));
  // Where the step is not known, the end of the log is the likeliest place.
  return start === -1 ? failures.slice(-MAX_LOG_CHARS).toWellFormed() : clipMiddle(failures, MAX_LOG_CHARS);
}

function cannotTell(author: string): ConfigError {
  const next = "On Gitea, make the token's user an administrator of the repository.";
  return new ConfigError(
    "token_scope",
    `The token cannot see whether ${author} may write, and so instruct it. ${next}`,
  );
}
