/** Internal, and free to change: what the command and the pipelines share with `fix`. */
export { toDiff } from "./edits.ts";
export { onlyFailures } from "./failures.ts";
export { isTest } from "./protection.ts";
