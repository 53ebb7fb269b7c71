export { AutoDebugAgent, type AutoDebugOptions } from "./auto-debug-agent.ts";
export type {
  Edit,
  Findings,
  Fix,
  FixMessage,
  FixResult,
  FixState,
  Judgement,
  Logger,
  RejectedFix,
  Suspect,
  TestCounts,
  Validator,
  Verdict,
} from "./state.ts";
export type { Command } from "../../workspace/internal.ts";
