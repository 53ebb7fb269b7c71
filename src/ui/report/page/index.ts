/** The components that the files of a run and of an eval share with the studio. */
export { buildReport } from "../build.ts";
export { formatDuration, formatUsage, type Item, type Report } from "../model.ts";
export { actsAfter, editableResult, modelsOf, pairSteps } from "../forks.ts";
export { Badge } from "./badge.tsx";
export { Markdown } from "./markdown.tsx";
export { Diff } from "./diff.tsx";
export { MessageView } from "./message-view.tsx";
export { RunView, type RunViewProps } from "./run-view.tsx";
export { StepDetails } from "./step-details.tsx";
export { Value } from "./value.tsx";
export { WaitCard } from "./wait-card.tsx";
export { Source } from "./source.tsx";
export { Shell } from "./shell.tsx";
export { CaseRow, Facts, TrialBadge } from "./evals/case-row.tsx";
export { FigureTable } from "./evals/figure-table.tsx";
export { ChangePlot, ScorePlot } from "./evals/interval-plot.tsx";
export { SomeOf } from "./evals/some-of.tsx";
