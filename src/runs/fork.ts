/** Makes a new run out of what another had done before one of its steps. */
import { RACE_WINNER } from "../journal/race.ts";
import { ConfigError, StoreError } from "../core/errors.ts";
import { isRecord, type Json, type JsonObject, whyNotJson } from "../util/json.ts";
import { checkKeys, checkName } from "../core/options.ts";
import { parseReply } from "../core/parse-message.ts";
import { didYouMean } from "../util/text.ts";
import { toToolMessage } from "../core/tool-result.ts";
import { withoutUnusedApprovals } from "../journal/ask-first.ts";
import type { Backend, RunWrite } from "../journal/backend.ts";
import type { Entry, EntryBody, EntryOf } from "../journal/entry.ts";
import { runNotFound } from "../journal/journal.ts";
import { callOfStep } from "../journal/keys.ts";
import { originsOfCopy } from "../journal/labels.ts";
import { Masking } from "../journal/masking.ts";
import { storedMetadata } from "../journal/metadata.ts";
import { enclosing, Past } from "../journal/past.ts";
import { newForkId } from "../journal/run-id.ts";
import { rowAfter } from "../sessions/endings.ts";
import { RunFold } from "../views/run-fold.ts";
import { toRecord } from "../journal/records.ts";
import { redactJson, redactorsFor } from "../core/redaction.ts";
import { checkRunOptions } from "./run-options.ts";

export interface ForkOptions {
  /** The key of a step, such as `turn-2/tool-1`. */
  readonly at: string;
  /** What that step gives in the fork: a tool's output, a model's reply or its text, or a node's update. Without it, the step is done again. */
  readonly value?: Json;
  /** Each call, node and step that can act needs an approval, whoever resumes the fork. With `false`, only those that always do. @default true */
  readonly asksFirst?: boolean;
  /** In place of the original's. */
  readonly metadata?: JsonObject;
}

export async function forkRun(backend: Backend, runId: string, options: ForkOptions): Promise<string> {
  checkName("runId", runId);
  checkKeys("forkRun", options, ["at", "value", "asksFirst", "metadata"]);
  const { at, value, asksFirst = true, metadata } = options;
  checkName("at", at);
  if (typeof asksFirst !== "boolean") throw new ConfigError("invalid_option", "asksFirst must be true or false.");
  checkRunOptions({ metadata });
  const entries = await backend.entries(runId);
  if (entries.length === 0) throw runNotFound(runId);
  const past = new Past(runId, entries);
  const start = entries.find((entry): entry is EntryOf<"started"> => entry.type === "started" && entry.key === at);
  if (!start) {
    const hint = didYouMean(at, [...past.steps.keys()]) || " `store.follow` lists its steps.";
    throw new ConfigError("step_not_found", `Run ${runId} has no step "${at}".${hint}`);
  }

  const copies = entriesBefore(entries, start);
  if (value !== undefined)
    copies.push(bodyOf(start), {
      type: "finished",
      key: at,
      value: resultOf(start, whyNotJson(value) ? value : redactJson(redactorsFor(past.redacts), value), entries),
    });
  // The steps around it were under way. They are entered again, as after a pause.
  for (const key of enclosing(at).reverse()) if (past.steps.has(key)) copies.push({ type: "suspended", key });

  const kept = withoutUnusedApprovals(copies);

  const { seq: _seq, at: _at, session: _session, ...header } = past.header;
  const forkId = newForkId();
  const masking = new Masking();
  const ending = { status: "paused", waits: [] } as const;
  const write: RunWrite = {
    runId: forkId,
    from: "new",
    header: masking.mask({
      format: 3 as const,
      ...header,
      ...(metadata && { metadata: undefined, ...storedMetadata(metadata) }),
      usesOwnHistory: false,
      // Its owner does not pay for it.
      quotas: past.quotas.filter(({ of }) => of === "tenant"),
      forkedFrom: { runId, at },
      origins: [...(header.origins ?? []), ...originsOfCopy({ id: runId, ...past.header })],
      whenBusy: undefined,
      asksFirst: asksFirst || undefined,
    }),
    append: [...kept.map((entry) => masking.mask(entry)), { type: "ended", ...ending }],
    set: { ...rowAfter(ending), wakeAt: null },
  };
  // It is one write, as half a copy could have an approval without the result of its call. The original must still be
  // there when its copy is made, or an erasure would miss that.
  if (await backend.commit({ runs: [write, { runId }] })) return forkId;
  if (!(await backend.run(runId))) throw runNotFound(runId);
  throw new StoreError("run_not_found", `The conversation before run ${runId} has been pruned. Fork a later run.`);
}

/** What came before the step, and the rest of any work beside it that had begun by then. */
function entriesBefore(entries: readonly Entry[], start: EntryOf<"started">): EntryBody[] {
  const around = new Set(enclosing(start.key));
  const begun = new Set<string>();
  // A race around the step is still open in the fork, so the losers' waits have not ended there.
  const winners = new Set([...around].map((key) => `${key}/${RACE_WINNER}`));
  const decidedLater = new Set<string>();
  const kept: EntryBody[] = [];
  for (const entry of entries) {
    if (!("key" in entry)) continue;
    const isEarlier = entry.seq < start.seq;
    if (!isEarlier && winners.has(entry.key)) decidedLater.add(entry.key.slice(0, -RACE_WINNER.length - 1));
    if (enclosing(entry.key).some((key) => decidedLater.has(key))) continue;
    if (isEarlier && !around.has(entry.key)) begun.add(entry.key);
    const isSignal = entry.type === "answered" && entry.channel !== undefined;
    const hadBegun = [entry.key, ...enclosing(entry.key)].some((key) => begun.has(key));
    if (isEarlier || hadBegun || isSignal) kept.push(bodyOf(entry));
  }
  return kept;
}

/** What the original has spent is not the fork's. */
function bodyOf({ seq: _seq, at: _at, ...body }: Entry): EntryBody {
  return "spend" in body ? { ...body, spend: undefined } : body;
}

function resultOf({ kind, key }: EntryOf<"started">, value: Json, entries: readonly Entry[]): Json {
  const why = whyNotJson(value);
  if (why) throw new ConfigError("not_json", `A step's result must be JSON, but value${why}.`);
  // Messages are plain JSON.
  if (kind === "model") return parseReply(isRecord(value) ? value : { content: value }) as unknown as Json;
  if (kind !== "tool") return value;
  return toToolMessage({ id: callIdOf(key, entries), name: "", arguments: "" }, value, Infinity) as unknown as Json;
}

function callIdOf(key: string, entries: readonly Entry[]): string {
  const fold = RunFold.of(
    "",
    entries.map((entry) => toRecord("", entry)),
  );
  return fold.calls.get(callOfStep(key))?.made?.id ?? "";
}
