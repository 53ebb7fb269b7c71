export { type TraceOptions, traceRuns } from "./trace.ts";
