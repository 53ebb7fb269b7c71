/** Reads which runs a request asks for. */
import type { ListRunsOptions, Rating, RunSummary } from "../index.ts";
import type { RouteContext } from "./app.ts";
import { badRequest } from "./http-error.ts";
import type { Caller } from "./options.ts";

const STATUSES: readonly RunSummary["status"][] = [
  "queued",
  "running",
  "crashed",
  "paused",
  "stopped",
  "failed",
  "done",
];
const MAX_PAGE = 200;
/** A run's id may hold that of a message, so it is longer than any id that a client chooses. */
const RUN_ID = /^[^\p{Cc}\p{Cs}]{1,500}$/u;

export function runIdOf({ req }: RouteContext): string {
  const id = req.param("id") ?? "";
  if (RUN_ID.test(id)) return id;
  throw badRequest("A run's id is one line of up to 500 characters.");
}

export function filterOf(
  caller: Caller,
  query: Readonly<Record<string, string | undefined>>,
): ListRunsOptions & { limit: number } {
  const status = STATUSES.find((each) => each === query.status);
  if (query.status !== undefined && !status) throw badRequest(`status must be one of ${STATUSES.join(", ")}.`);
  const feedback = query.feedback === undefined ? undefined : ratingOf("feedback", query.feedback);
  const [tenant, owner, session, program, search, problem, after] = [
    "tenant",
    "owner",
    "session",
    "program",
    "search",
    "problem",
    "after",
  ].map((name) => {
    if (query[name] === undefined || !/^$|\0/.test(query[name])) return query[name];
    throw badRequest(`${name} must be a name. Leave it out to list all.`);
  });
  const limit = Math.min(Math.max(wholeNumber("limit", query.limit ?? "50"), 1), MAX_PAGE);
  const [from, to] = ["from", "to"].map((name) =>
    query[name] === undefined ? undefined : wholeNumber(name, query[name]),
  );
  return {
    status,
    session,
    program,
    search,
    from,
    to,
    after,
    limit,
    feedback,
    // Only admins are told why a run went wrong.
    problem: caller.isAdmin === true ? problem : undefined,
    owner: caller.isAdmin === true ? owner : caller.owner,
    tenant: caller.isAdmin === true ? (caller.tenant ?? tenant) : caller.tenant,
  };
}

export function ratingOf(name: string, given: unknown): Rating {
  if (given === "good" || given === "bad") return given;
  throw badRequest(`${name} must be "good" or "bad".`);
}

/** A place among a run's records, which the databases keep in 32 bits. */
export function seqOf(text = "0"): number {
  return Math.min(wholeNumber("after", text), 2 ** 31 - 1);
}

export function wholeNumber(name: string, text: string): number {
  if (/^\d{1,15}$/.test(text)) return Number(text);
  throw badRequest(`${name} must be a whole number.`);
}
