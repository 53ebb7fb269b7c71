export { AutoDebugAgent, type AutoDebugOptions } from "./auto-debug-agent.ts";
export type { Edit, Fix, FixResult, FixState, Logger, RejectedFix, Validator, Verdict } from "./state.ts";
