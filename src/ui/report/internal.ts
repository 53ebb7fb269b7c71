/** Internal, and free to change: the pages that the command writes. */
export { buildReport } from "./build.ts";
export { taskOf } from "./describe.ts";
export { type Shell, shellOf, toHtml } from "./html.ts";
export type { Report } from "./model.ts";
export { reportRecording, reportRun } from "./report.ts";
export { toText } from "./text.ts";
export { requestOf, type ShownRequest } from "./request.ts";
export { policyHash } from "./policy-hash.ts";
