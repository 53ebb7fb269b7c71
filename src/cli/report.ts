import {
  ChatProviderError,
  ConfigError,
  type Outcome,
  ReplayError,
  type RunUsage,
  type StopReason,
  StoreError,
} from "../index.ts";
import { describeStop, errorCode, errorMessage, needsPerson, takesText } from "../core/internal.ts";
import { plural } from "../util/index.ts";
import { withoutPassword } from "../stores/internal.ts";
import { describeWait } from "./ask.ts";
import type { Flags } from "./flags.ts";
import { EXIT, type Io, note, printJson } from "./io.ts";

/** The library's messages name its options; these name the flags. */
const STOPS: Partial<Record<StopReason, string>> = {
  cancelled: "Interrupted.",
  max_iterations: "Stopped at the limit of turns. Raise --max-iterations to go on.",
  max_tokens: "Stopped at the limit of tokens. Raise --max-tokens to go on.",
  max_cost: "Stopped at the limit of cost. Raise --max-cost to go on.",
  length: "The reply was cut off by the model's token limit. Raise --max-output-tokens, or ask for less.",
};

/** Says how a run ended, and gives the exit code. `fields` are added to the JSON. */
export function reportOutcome(outcome: Outcome<unknown>, flags: Flags, io: Io, fields: object = {}): number {
  const { usage } = outcome;
  const error = outcome.status === "failed" ? { error: errorJson(outcome.error) } : {};
  if (flags.json) printJson(io, { ...outcome, ...error, ...fields });
  if (usage.modelCalls > 0) note(io, usageLine(usage));
  switch (outcome.status) {
    case "done":
      return EXIT.done;
    case "paused":
      for (const wait of outcome.waits) {
        const answer = takesText(wait) ? "--answer TEXT" : "[--deny] [--reason TEXT]";
        const next = needsPerson(wait)
          ? `${command("approve", flags, outcome.runId, wait.id)} ${answer}`
          : `Then: ${howToResume(flags, outcome.runId)}`;
        note(io, `${describeWait(wait)}\n  ${next}`, "yellow");
      }
      return EXIT.paused;
    case "stopped": {
      note(io, STOPS[outcome.reason] ?? describeStop(outcome.reason), "yellow");
      if (outcome.detail) note(io, outcome.detail, "yellow");
      const raised = withLimitRaised(outcome, flags);
      if (raised) note(io, `To continue: ${howToResume(flags, outcome.runId, raised)}`);
      return outcome.reason === "cancelled" ? EXIT.interrupted : EXIT.goalMissed;
    }
    case "failed": {
      const code = reportError(outcome.error, {}, io);
      if (usage.modelCalls > 0) note(io, `To try again: ${howToResume(flags, outcome.runId)}`);
      return code;
    }
  }
}

type FlagValues = Readonly<Record<string, string | number | undefined>>;

/** The flags with which a stopped run gets further, or nothing if no flag can help it. */
function withLimitRaised(
  { reason, usage }: Outcome<unknown> & { status: "stopped" },
  flags: Flags,
): FlagValues | undefined {
  const hasModelFlags = !flags.module && !flags.temporal;
  const hasTurnsFlag = hasModelFlags && !flags.command && !flags.pipeline;
  switch (reason) {
    case "cancelled":
    case "content_filter":
      return {};
    case "max_tokens":
      return { "max-tokens": roundUp(2 * usage.totalTokens) };
    case "max_cost":
      return { "max-cost": roundUp(Math.max(0.01, 2 * (usage.costUsd ?? 0))) };
    case "max_iterations":
      return hasTurnsFlag ? { "max-iterations": 2 * (flags.maxIterations ?? usage.modelCalls) } : undefined;
    case "length": {
      // Where no cap of ours was met, the model's own was, and only another try can help.
      const { maxOutputTokens } = flags;
      return hasModelFlags && maxOutputTokens ? { "max-output-tokens": 2 * maxOutputTokens } : {};
    }
    default:
      return undefined;
  }
}

/** To two digits, as a person would choose a limit. */
function roundUp(value: number): number {
  const unit = 10 ** (Math.floor(Math.log10(value)) - 1);
  return Number((Math.ceil(value / unit) * unit).toPrecision(2));
}

function howToResume(flags: Flags, runId: string, changed: FlagValues = {}): string {
  if (!flags.temporal) return command("resume", flags, runId, ...asFlags(changed));
  const kept = { queue: flags.queue, "max-tokens": flags.maxTokens, "max-cost": flags.maxCost };
  return command("submit", flags, "--id", runId, ...asFlags({ ...kept, ...changed }));
}

function asFlags(values: FlagValues): string[] {
  return Object.entries(values).flatMap(([flag, value]) => (value ? [`--${flag}`, `${value}`] : []));
}

/** A command that can be pasted into a shell, whatever an id holds. */
export function command(name: string, { store, temporal, namespace }: Flags, ...args: string[]): string {
  const quote = (word: string): string => (/^[\w./:%-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);
  const places = asFlags({ store: store && withoutPassword(store), temporal, namespace });
  return ["agentlite", name, ...args, ...places].map(quote).join(" ");
}

/** Says what went wrong, without a stack trace, and gives the exit code. */
export function reportError(error: unknown, flags: Flags, io: Io): number {
  if (io.signal.aborted && error === io.signal.reason) {
    if (flags.json) printJson(io, { status: "stopped", runId: null, reason: "cancelled" });
    return EXIT.interrupted;
  }
  if (flags.json) printJson(io, { status: "failed", runId: null, error: errorJson(error) });
  note(io, `error: ${errorMessage(error)}`, "red");
  if (error instanceof ConfigError || error instanceof ReplayError) return EXIT.usage;
  if (error instanceof StoreError)
    return /^(run|session|store|owner)_(not_found|mismatch|moved_on|exists|copied)/.test(error.code)
      ? EXIT.usage
      : EXIT.serviceFailed;
  return error instanceof ChatProviderError || /^(mcp|forge|temporal)_failed$/.test(errorCode(error) ?? "")
    ? EXIT.serviceFailed
    : EXIT.goalMissed;
}

function errorJson(error: unknown): { code: string | undefined; message: string } {
  return { code: errorCode(error), message: errorMessage(error) };
}

export function usageLine({
  modelCalls,
  inputTokens,
  cachedTokens,
  outputTokens,
  costUsd,
  isCostPartial,
}: RunUsage): string {
  const n = (value: number): string => value.toLocaleString("en");
  const calls = plural(modelCalls, "model call");
  const cached = cachedTokens ? ` (${n(cachedTokens)} cached)` : "";
  return `${calls}, ${n(inputTokens)} tokens in${cached}, ${n(outputTokens)} out${costUsd ? `, ${dollars(costUsd, isCostPartial)}` : ""}`;
}

/** A cost is never rounded to nothing. */
export function dollars(amount: number, isPartial = false): string {
  if (isPartial) return `at least $${amount.toFixed(4)}`;
  return amount < 0.0001 ? "under $0.0001" : `$${amount.toFixed(4)}`;
}
