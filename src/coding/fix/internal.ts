/** Internal, and free to change: what the command and the pipelines share with `fix`. */
export { toDiff } from "./edits.ts";
export { onlyFailures } from "./failures.ts";
export { isTest } from "./protection.ts";
export { addedSuppression, isCheckConfig, isManifest, readToml, withBaseChecks } from "./judge.ts";
export { Project } from "./project.ts";
export { checksIn } from "./run-check.ts";
export type { TestCounts } from "./state.ts";
export { readCounts, whyFewerTests } from "./test-counts.ts";
