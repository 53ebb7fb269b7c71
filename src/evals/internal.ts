/** Internal, and free to change: what the command and the studio need of evals. */
export { appendCase } from "./append-case.ts";
export { baselineFor, checkBaseline, readBaselines } from "./baseline.ts";
export { caseOfRun } from "./case-of-run.ts";
export { checkCases } from "./case.ts";
export { nameOfCase } from "./case-file.ts";
export { findingsOf } from "./describe.ts";
export { formatResults } from "./format.ts";
export { toJunit } from "./junit.ts";
export { checkEvalOptions } from "./options.ts";
export { type EvalFile, toPage } from "./page.ts";
export { checkMinimums, type Requirements, type Result, resultsOf, resultsToJson } from "./results.ts";
export { readReport } from "./stored-reports.ts";
export { casesPage, comparisonPage, factsOfRuns, type KeptReport, reportPage, reportsPage } from "./studio-pages.ts";
export type {
  CasesPage,
  ComparisonPage,
  ReportPage,
  ReportsPage,
  ShownCase,
  ShownComparison,
  ShownReport,
  ShownTrial,
  TrialPage,
} from "./studio-pages.ts";
