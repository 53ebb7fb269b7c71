export type { Case } from "./case.ts";
export type { Estimate, EvalReport, Score, ScoreSummary, Trial, TrialStatus } from "./report.ts";
export type { Agreement } from "./agreement.ts";
export type { CaseColumns } from "./case-file.ts";
export type { Check, CheckName } from "./check.ts";
export { checks, type ChecksOptions } from "./checks.ts";
export { caseOfRun } from "./case-of-run.ts";
export { type Comparison, compare } from "./compare.ts";
export { evaluate } from "./evaluate.ts";
export { formatReport } from "./format.ts";
export { judge, type JudgeOptions, type LabelledAnswer, measureAgreement } from "./judge.ts";
export { loadCases } from "./load-cases.ts";
export type { EvalOptions, Evaluable, TrialOptions } from "./options.ts";
export type { Answered, CalledTool, Scored, Scorer } from "./scorer.ts";
export {
  calledTools,
  equals,
  type ExpectedCall,
  fitsSchema,
  matches,
  type PerTrial,
  type TrialLimits,
  within,
} from "./scorers.ts";
