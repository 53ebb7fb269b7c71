/** Reads the saved reports that an eval is held to. */
import { readFileSync } from "node:fs";
import { ConfigError } from "../index.ts";
import { errorMessage } from "../core/internal.ts";
import { decodeText, isRecord } from "../util/index.ts";
import { parseReport } from "./parse-report.ts";
import type { EvalReport } from "./report.ts";

/** The file holds one report, or those of several models. */
export function readBaselines(path: string): EvalReport[] {
  let saved: unknown;
  try {
    saved = JSON.parse(decodeText(readFileSync(path)));
  } catch (cause) {
    const next = "To make one, save what `agentlite eval --json` prints.";
    throw new ConfigError("invalid_report", `The baseline ${path} cannot be read (${errorMessage(cause)}). ${next}`, {
      cause,
    });
  }
  const reports = isRecord(saved) && Array.isArray(saved.reports) && saved.reports.length > 0 ? saved.reports : [saved];
  return reports.map((each) => parseReport(each, `The baseline ${path}`));
}

/** The report of the same model, or else the first. */
export function baselineFor(model: string | undefined, baselines: readonly EvalReport[]): EvalReport | undefined {
  return baselines.find((each) => each.model === model) ?? baselines[0];
}

/** A baseline with nothing to pair would pass for one that shows no loss. */
export function checkBaseline(baseline: EvalReport, caseIds: readonly string[], scorers: readonly string[]): void {
  const ids = new Set(caseIds);
  const shared = baseline.trials.filter(({ caseId }) => ids.has(caseId));
  if (shared.some(({ scores }) => scorers.some((name) => Object.hasOwn(scores, name)))) return;
  const lack = shared.length === 0 ? "none of this eval's cases" : `no score from ${scorers.join(" or ")}`;
  throw new ConfigError("nothing_to_compare", `The baseline has ${lack}. Make a new one from this eval.`);
}
