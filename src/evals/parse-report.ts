import { z } from "zod";
import { isRecord } from "../util/index.ts";
import { ConfigError } from "../index.ts";
import type { EvalReport } from "./report.ts";

const share = z.number().min(0).max(1);
/** A figure with nothing to go by is NaN, which JSON writes as null. */
const figure = z.union([z.number(), z.nan(), z.null()]).transform((value) => value ?? Number.NaN);
const usage = z.looseObject({
  inputTokens: z.number(),
  outputTokens: z.number(),
  cachedTokens: z.number(),
  totalTokens: z.number(),
  modelCalls: z.number(),
});

const summary = z.looseObject({
  mean: figure,
  low: share,
  high: share,
  cases: z.number(),
  trials: z.number(),
  passAtK: z.record(z.string(), share),
  passAllK: z.record(z.string(), share),
  flaky: z.array(z.string()),
});

const trial = z.looseObject({
  caseId: z.string(),
  repeat: z.number(),
  runId: z.string(),
  status: z.string(),
  isReused: z.boolean(),
  scores: z.record(z.string(), z.looseObject({ value: share })),
  usage,
  durationMs: z.number(),
});

/** Unknown fields are kept, since a later release may have added them. */
const report = z.looseObject({
  name: z.string(),
  id: z.string(),
  at: z.number(),
  repeat: z.number(),
  isComplete: z.boolean(),
  scores: z.record(z.string(), summary),
  counts: z.record(z.string(), z.number()),
  usage,
  latencyMs: z.looseObject({ median: figure, p95: figure }),
  notes: z.array(z.string()),
  cases: z.array(z.looseObject({ id: z.string(), digest: z.string() })),
  trials: z.array(trial),
});

/** Checks a report, which may have been through JSON. `source` opens the message of the error, and is usually a path. */
export function parseReport(value: unknown, source: string): EvalReport {
  if (!isRecord(value) || value.format !== "agentlite-eval") {
    throw new ConfigError("invalid_report", `${source} is not an eval report. ${adviceFor(value)}`);
  }
  if (value.version !== 1) {
    throw new ConfigError(
      "invalid_report",
      `${source} is an eval report of version ${JSON.stringify(value.version)}, and this release reads version 1. Update AgentLite, or run the eval again.`,
    );
  }
  const parsed = report.safeParse(value);
  // The schema checks what figures are made from. The rest is the cases' and the answers' own JSON.
  if (parsed.success) return parsed.data as unknown as EvalReport;
  const [fault] = parsed.error.issues.map(({ path, message }) => `${path.join(".")} (${message})`);
  throw new ConfigError("invalid_report", `${source} is damaged at ${fault}. Run the eval again to make a new report.`);
}

function adviceFor(value: unknown): string {
  if (value instanceof Promise) return "It is a promise, so await it first.";
  if (typeof value === "string") return "It is a string. Read the report's file, and parse it with JSON.parse.";
  return "A report is what `evaluate` returns, or its JSON.";
}
