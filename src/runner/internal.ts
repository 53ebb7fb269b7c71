/** Internal, and free to change: the runners, and what a worker shares with them. */
export { Attempts } from "./attempts.ts";
export { LiveRuns, Watch } from "./live-runs.ts";
export { LocalRunner } from "./local-runner.ts";
export {
  isAgent,
  isStoreFault,
  type LogLine,
  ourMetadata,
  type Runner,
  type Servable,
  type Submission,
} from "./runner.ts";
export { canGoOn, nextInSession, Sweeper } from "./sweeper.ts";
export { TemporalRunner, type Workers } from "./temporal-runner.ts";
export type { Draft } from "./text-relay.ts";
export { Notifier } from "./notifier.ts";
export { Schedule, type ScheduledRun, type ScheduleOptions } from "./schedule.ts";
