/**
 * The trials of one id are kept in series, each of one unchanged agent. A series is a session of the store. A changed
 * agent begins a new one, so a report never mixes two agents, or shows an old one's answers.
 */
import { createHash } from "node:crypto";
import type { Agent, Json, Store } from "../index.ts";
import { excerpt, record } from "../util/index.ts";
import { differenceOnReplay } from "../testing/internal.ts";
import { answererOf, type Case, depsOf } from "./case.ts";
import type { EvalOptions } from "./options.ts";
import { trialProgram } from "./trial-program.ts";

export interface Series {
  readonly session: string;
  /** It is stored with each trial. */
  readonly fingerprint: string;
  /** Why the trials that are stored under this id were not reused. */
  readonly change?: string;
}

export function hashOf(value: unknown): string {
  return createHash("sha256").update(JSON.stringify(value)).digest("hex").slice(0, 16);
}

/** What is only for the scorers is left out, so that a corrected `expected` needs no new trial. */
export function trialId(
  session: string,
  { id, input, history, turns, user, approve, answers, deps }: Case<unknown, unknown>,
  repeat: number,
): string {
  return `trial_${hashOf([session, id, input, history, turns, user, approve, answers, ...(deps ? [deps] : [])])}_${repeat}`;
}

export async function openSeries(
  options: EvalOptions & { store: Store; id: string },
  cases: readonly Case<unknown, unknown>[],
): Promise<Series> {
  const { store, id, fresh, version } = options;
  const sessionOf = (number: number): string => `eval/${id}/${number}`;
  const fingerprint = hashOf(version ?? codeOf(options));
  let count = 0;
  while ((await store.listRuns({ session: sessionOf(count + 1), limit: 1 })).length > 0) count++;
  const next = { session: sessionOf(count + 1), fingerprint };
  if (count === 0 || fresh) return next;

  const last = { session: sessionOf(count), fingerprint };
  const stored = (await store.listRuns({ session: last.session })).filter(
    ({ name, kind }) => kind === "graph" && name === "trial",
  );
  const metadata = stored[0] && (await store.getRun(stored[0].id))?.metadata;
  if (record(metadata?.agentlite).eval !== fingerprint) {
    return { ...next, change: version === undefined ? "its model or its code is another" : "its version is another" };
  }
  if (version !== undefined) return last;
  const byPrefix = new Map(cases.map((each) => [trialId(last.session, each, 0).slice(0, -1), each]));
  let replayed = 0;
  for (const { id: runId } of stored) {
    const testCase = byPrefix.get(runId.replace(/\d+$/, ""));
    if (!testCase) continue;
    replayed++;
    const difference = await differenceOnReplay(store, runId, (replaying) =>
      // The input has been checked.
      trialProgram(options, testCase).run(
        { input: testCase.input as Json },
        { ...replaying, deps: depsOf(testCase, options.deps), onWait: answererOf(testCase, 0) },
      ),
    );
    if (difference) return { ...next, change: `in the case "${testCase.id}", ${excerpt(difference, 300)}` };
  }
  // With none of its cases here, the series could not be checked, and a later run might mix it with today's agent.
  return replayed > 0 ? last : next;
}

/** What a replay cannot notice: a tool's code, as its results are recorded, and a `run` that calls no model of ours. */
function codeOf({ agent, run }: EvalOptions): unknown {
  const { provider, tools } = (agent ?? {}) as Partial<Agent>;
  return [
    run?.toString(),
    provider?.name,
    provider?.model,
    tools?.list().map((tool) => [tool.name, tool.run.toString()]),
  ];
}
