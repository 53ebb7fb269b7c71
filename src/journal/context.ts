import { abandonable } from "../util/abort.ts";
import type { Approval, Context, RaceResult } from "../core/context.ts";
import { ConfigError } from "../core/errors.ts";
import { type Json, sameJson, whyNotJson } from "../util/json.ts";
import { checkKeys, checkLimit, checkName } from "../core/options.ts";
import { redactJson, redactText, withoutRules } from "../core/redaction.ts";
import { askBeforeStep } from "./ask-first.ts";
import { ownApprovalName } from "./keys.ts";
import { map, toSettledResult } from "./map.ts";
import { race } from "./race.ts";
import { checkRetry } from "./retry.ts";
import type { Scope } from "./scope.ts";
import { receive } from "./signals.ts";
import { step } from "./step.ts";
import { sleepFor } from "./timers.ts";
import { wait, waitForPerson } from "./wait.ts";
import { holdNewStep, isNewInReplay } from "./hold-new-step.ts";

/** An enumerable symbol, so that `{ ...context, budget }` still nests. */
const SCOPE = Symbol("scope");
const MAP_CONCURRENCY = 10;

/** The face that a scope shows to a tool or a node. */
export function createContext<Deps>(scope: Scope, deps: Deps, toolCallId?: string): Context<Deps> {
  const context: Context<Deps> & { [SCOPE]: Scope } = {
    signal: scope.signal,
    deps,
    runId: scope.env.run.id,
    session: scope.env.run.session,
    owner: scope.env.run.owner,
    tenant: scope.env.run.tenant,
    toolCallId,
    idempotencyKey: `${scope.env.run.id}/${scope.path}`,
    async step(key, effect, options = {}) {
      checkKeys("context.step", options, ["onCrash", "readOnly", "errors", "retry"]);
      const { readOnly = false, onCrash = readOnly ? "rerun" : undefined, errors, retry } = options;
      if (retry !== undefined) checkRetry(retry);
      if (onCrash !== undefined && !["report", "rerun", "ask"].includes(onCrash))
        throw new ConfigError("invalid_option", 'context.step takes an onCrash of "report", "rerun" or "ask".');
      const name = escapeKey(key);
      const spec = {
        key: name,
        onCrash,
        errors,
        retry,
        isUsers: true,
        mayAct: !readOnly,
        cannotAct: readOnly || undefined,
      };
      return inTurn(scope, name, async () => {
        if (!readOnly && isNewInReplay(scope, name)) await holdNewStep(scope, name);
        if (!readOnly && scope.env.run.journal?.past.header.forkedFrom) await askBeforeStep(scope, spec);
        return step(scope, spec, (inner) => abandonable(effect(createContext(inner, deps, toolCallId)), inner.signal));
      });
    },
    async ask(key, asked) {
      checkKeys("context.ask", asked, ["question", "options", "timeoutMs"]);
      const { timeoutMs } = asked;
      checkLimit("timeoutMs", timeoutMs);
      const { redactors } = scope.env;
      const options = asked.options?.map((option) => redactText(redactors, option));
      const request = {
        kind: "question",
        question: redactText(redactors, asked.question),
        ...(options && { options }),
      } as const;
      const name = escapeKey(key);
      const answer = await inTurn(scope, name, () => wait(scope, { key: name, request, timeoutMs }));
      return typeof answer === "string" ? redactText(withoutRules(redactors), answer) : undefined;
    },
    approve: (key, request = {}) => approve(scope, key, request),
    async map(key, items, work, options = {}) {
      checkKeys("context.map", options, ["concurrency"]);
      const { concurrency = MAP_CONCURRENCY } = options;
      checkLimit("concurrency", concurrency);
      if (!Array.isArray(items) || typeof work !== "function")
        throw new ConfigError("invalid_option", "context.map takes a key, a list of items and a function.");
      const mapping = {
        items,
        concurrency,
        work: (item: (typeof items)[number], inner: Scope, index: number) =>
          abandonable(work(item, createContext(inner, deps, toolCallId), index), inner.signal),
      };
      const settled = await stepOfParts(scope, { key, name: "map", input: items.length }, (inner) =>
        map(inner, mapping),
      );
      return settled.map(toSettledResult);
    },
    async race(key, given) {
      const entries = Object.entries(given ?? {});
      if (entries.length === 0 || entries.some(([, each]) => typeof each !== "function"))
        throw new ConfigError("invalid_option", "context.race takes a key and functions by name, such as { paid: … }.");
      const branches = entries.map(([name, branch]) => ({
        key: escapeKey(name),
        body: (inner: Scope) => abandonable(branch(createContext(inner, deps, toolCallId)), inner.signal),
      }));
      const winner = await stepOfParts(scope, { key, name: "race" }, (inner) => race(inner, branches));
      // The key is that of one of the branches, and the value is what that one gave.
      return { name: decodeURIComponent(winner.key), value: winner.value } as RaceResult<typeof given>;
    },
    async sleep(key, ms) {
      if (!Number.isFinite(ms))
        throw new ConfigError("invalid_option", "context.sleep takes a number of milliseconds.");
      const name = escapeKey(key);
      return inTurn(scope, name, () => sleepFor(scope, name, Math.max(0, ms)));
    },
    async receive(key, channel, options = {}) {
      checkKeys("context.receive", options, ["timeoutMs"]);
      checkName("channel", channel);
      checkLimit("timeoutMs", options.timeoutMs);
      const name = escapeKey(key);
      const value = await inTurn(scope, name, () =>
        receive(scope, { key: name, channel, timeoutMs: options.timeoutMs }),
      );
      return redactJson(withoutRules(scope.env.redactors), value);
    },
    emit: (name, data = null) => emitProgress(scope, name, data),
    // Last, as each field after a computed key is added the slow way.
    [SCOPE]: scope,
  };
  return context;
}

/** The step round a map's items or a race's branches. Under a new key it would do them all again, so it is held as an effect is. */
function stepOfParts<T>(
  scope: Scope,
  { key, name: kind, input }: { key: string; name: string; input?: Json },
  body: (inner: Scope) => Promise<T>,
): Promise<T> {
  const name = escapeKey(key);
  return inTurn(scope, name, async () => {
    if (isNewInReplay(scope, name)) await holdNewStep(scope, name);
    return step(scope, { key: name, name: `${kind} ${key}`, input, onCrash: "rerun", isUsers: true }, body);
  });
}

async function approve(scope: Scope, key: string, asked: { data?: Json; timeoutMs?: number }): Promise<Approval> {
  checkKeys("context.approve", asked, ["data", "timeoutMs"]);
  const { data = null, timeoutMs } = asked;
  checkLimit("timeoutMs", timeoutMs);
  const why = whyNotJson(data);
  if (why) throw new ConfigError("not_json", `context.approve takes JSON, but data${why}.`);
  const name = ownApprovalName(escapeKey(key));
  const request = { kind: "approval", name: key, arguments: redactJson(scope.env.redactors, data) } as const;
  const end = await inTurn(scope, name, () => waitForPerson(scope, { key: name, request, timeoutMs }));
  const { approved = false, reason } = typeof end.decision === "object" ? end.decision : {};
  const at = end.sentAt ?? end.at ?? 0;
  return { approved, ...(end.by !== undefined && { by: end.by }), at, ...(reason !== undefined && { reason }) };
}

export function inTurn<T>(scope: Scope, name: string, work: () => Promise<T>): Promise<T> {
  return scope.order?.inTurn(scope.keyOf(name), scope, work) ?? work();
}

/** Code that is entered again after a pause or a crash does not report what it has reported before. */
function emitProgress(scope: Scope, name: string, given: Json): void {
  checkName("The name of an event", name);
  const why = whyNotJson(given);
  if (why) throw new ConfigError("not_json", `context.emit takes JSON, but data${why}.`);
  const data = redactJson(scope.env.redactors, given);
  const { journal } = scope.env.run;
  const key = scope.claimNumbered("emit:");
  const earlier = journal?.past.emitted.get(key);
  const isRepeat = earlier?.name === name && sameJson(earlier.data, data);
  if (isRepeat || journal?.isReadOnly || scope.frame.closed) return;
  // A write that fails ends the run through the journal.
  journal?.append({ type: "emitted", key, name, data }).catch(() => {});
  scope.emit({ type: "progress", name, data });
}

/** The scope of the context that was passed as a run's options, if one was. */
export function scopeOf(options: object): Scope | undefined {
  // Only `createContext` sets this symbol.
  return SCOPE in options ? (options[SCOPE] as Scope) : undefined;
}

/** A user's key may hold anything, but `/` separates scopes and `:` marks our own keys. */
export function escapeKey(key: string): string {
  if (typeof key !== "string" || key === "") {
    throw new ConfigError("invalid_step", 'A step needs a key, as in context.step("charge", () => …).');
  }
  return /[%/:]/.test(key) ? key.replace(/[%/:]/g, encodeURIComponent) : key;
}
