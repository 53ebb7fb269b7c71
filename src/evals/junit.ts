/** An eval as JUnit XML. A wrong answer is a failure, and a trial that has no verdict is an error. */
import { clipMiddle, excerpt } from "../util/index.ts";
import { findingsOf, reasonsOf, type ShowCommand, trialName } from "./describe.ts";
import { escapeMarkup } from "./escape.ts";
import type { EvalReport, Trial } from "./report.ts";
import { isFailure, type Result } from "./results.ts";

const MAX_TEXT_CHARS = 10_000;

interface TestCase {
  readonly name: string;
  readonly durationMs: number;
  readonly fault?: "failure" | "error";
  readonly text: string;
}

export function toJunit(results: readonly Result[], showCommand: ShowCommand): string {
  const first = results[0]!.report;
  const suites = results.flatMap((result) => {
    const { report } = result;
    const name = report.model ? `${report.name} (${report.model})` : report.name;
    const trials = report.trials.map((trial) => trialCase(trial, report, showCommand));
    const checks = checkCases(result, first);
    return [{ name, cases: trials }, ...(checks.length > 0 ? [{ name: `${name} checks`, cases: checks }] : [])];
  });
  const all = suites.flatMap(({ cases }) => cases);
  return [
    '<?xml version="1.0" encoding="UTF-8"?>',
    `<testsuites name="${escapeMarkup(first.name)}" ${totals(all)}>`,
    ...suites.flatMap(({ name, cases }) => [
      `  <testsuite name="${escapeMarkup(name)}" ${totals(cases)}>`,
      ...cases.map((each) => `    ${element(each, name)}`),
      "  </testsuite>",
    ]),
    "</testsuites>\n",
  ].join("\n");
}

function trialCase(trial: Trial, report: EvalReport, showCommand: ShowCommand): TestCase {
  const lacksScores = Object.keys(trial.scores).length < Object.keys(report.scores).length;
  const withoutFailure = lacksScores ? "error" : undefined;
  return {
    name: trialName(trial, report),
    durationMs: trial.durationMs,
    fault: isFailure(trial) ? "failure" : withoutFailure,
    text: [...reasonsOf(trial), showCommand(trial.runId)].join("\n"),
  };
}

function checkCases(result: Result, first: EvalReport): TestCase[] {
  return findingsOf(result, first).map(({ name, text, isMissed }): TestCase => {
    if (result.report.isComplete) return { name, durationMs: 0, text, fault: isMissed ? "failure" : undefined };
    return { name, durationMs: 0, text: `The eval is not complete, so this is not settled. ${text}`, fault: "error" };
  });
}

function totals(cases: readonly TestCase[]): string {
  const count = (fault: TestCase["fault"]): number => cases.filter((each) => each.fault === fault).length;
  const time = seconds(cases.reduce((sum, { durationMs }) => sum + durationMs, 0));
  return `tests="${cases.length}" failures="${count("failure")}" errors="${count("error")}" time="${time}"`;
}

function element({ name, durationMs, fault, text }: TestCase, suite: string): string {
  const content = escapeMarkup(clipMiddle(text, MAX_TEXT_CHARS));
  const message = escapeMarkup(excerpt(text.split("\n", 1)[0] ?? ""));
  const child = fault ? `<${fault} message="${message}">${content}</${fault}>` : `<system-out>${content}</system-out>`;
  return `<testcase classname="${escapeMarkup(suite)}" name="${escapeMarkup(name)}" time="${seconds(durationMs)}">${child}</testcase>`;
}

function seconds(ms: number): string {
  return (ms / 1000).toFixed(3);
}
