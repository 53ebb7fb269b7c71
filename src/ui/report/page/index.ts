/** The components that the run's page shares with the studio. */
export { buildReport } from "../build.ts";
export { formatDuration, formatUsage, type Item, type Report } from "../model.ts";
export { actsAfter, editableResult, pairSteps } from "../forks.ts";
export { Badge } from "./badge.tsx";
export { Markdown } from "./markdown.tsx";
export { ThemeButton } from "./theme-button.tsx";
export { Diff } from "./diff.tsx";
export { MessageView } from "./message-view.tsx";
export { RunView, type RunViewProps } from "./run-view.tsx";
export { StepDetails } from "./step-details.tsx";
export { Value } from "./value.tsx";
export { WaitCard } from "./wait-card.tsx";
export { Source } from "./source.tsx";
