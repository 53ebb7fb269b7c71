/** An eval as plain text, for a terminal or a test's message. */
import { excerpt, plural } from "../util/index.ts";
import { findingsOf, labelOf, notesOf, reasonsOf, type ShowCommand, tableOf, trialName } from "./describe.ts";
import { visible } from "./escape.ts";
import type { EvalReport } from "./report.ts";
import { failuresOf, type Result } from "./results.ts";

const MAX_FAILURES = 5;
const MAX_FLAKY = 10;
const MAX_LINE_CHARS = 1000;
const MAX_REASON_CHARS = 300;

/**
 * A report's table, its notes, its flaky cases and its first failures, with nothing that a terminal would obey.
 *
 * @example
 * expect(report.scores.exact.mean, formatReport(report)).toBeGreaterThan(0.9);
 */
export function formatReport(report: EvalReport): string {
  return formatResults([{ report, minimums: [] }]);
}

export function formatResults(results: readonly Result[], showCommand?: ShowCommand): string {
  const reports = results.map(({ report }) => report);
  const first = reports[0]!;
  const repeated = first.repeat > 1 ? `, ${first.repeat} trials of each` : "";
  const title = `${first.name}: ${plural(first.cases.length, "case")}${repeated}. Scores are means with 95% intervals.`;
  const sections = results.flatMap((result) => {
    const { report } = result;
    const findings = findingsOf(result, first).map(({ text, isMissed }) => (isMissed ? `✗ ${text}` : text));
    const parts = [
      notesOf(report, MAX_FLAKY).map(oneLine),
      failureLines(report, showCommand),
      findings.map(oneLine),
    ].filter((lines) => lines.length > 0);
    return results.length > 1 && parts.length > 0 ? [[`── ${oneLine(labelOf(report))}`], ...parts] : parts;
  });
  const paragraphs = [[oneLine(title)], aligned(tableOf(reports)), ...sections];
  return `${paragraphs.map((lines) => lines.join("\n")).join("\n\n")}\n`;
}

function failureLines(report: EvalReport, showCommand: ShowCommand | undefined): string[] {
  const failures = failuresOf(report);
  if (failures.length === 0) return [];
  const lines = failures
    .slice(0, MAX_FAILURES)
    .flatMap((trial) => [
      `  ${oneLine(trialName(trial, report))}`,
      ...reasonsOf(trial).map((reason) => `    ${oneLine(excerpt(reason, MAX_REASON_CHARS))}`),
      `    ${visible(showCommand?.(trial.runId) ?? `Its run is ${trial.runId}.`)}`,
    ]);
  const which = failures.length > MAX_FAILURES ? `. The first ${MAX_FAILURES}:` : ":";
  return [`${plural(failures.length, "trial")} fell short${which}`, ...lines];
}

/** A line break in a model's text could pass for a line of the report. */
function oneLine(text: string): string {
  return visible(excerpt(text, MAX_LINE_CHARS));
}

function aligned(table: readonly (readonly string[])[]): string[] {
  const rows = table.map((row) => row.map((cell) => visible(cell).replace(/\s/g, " ")));
  const widths = rows[0]!.map((_, column) => Math.max(...rows.map((row) => row[column]!.length)));
  const lines = rows.map((row) => row.map((cell, column) => cell.padEnd(widths[column]!)).join("   "));
  return lines.map((line) => line.trimEnd()).filter(Boolean);
}
