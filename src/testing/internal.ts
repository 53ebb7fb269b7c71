/** Internal, and free to change: the format of recordings, which the command writes, a report reads and an eval replays. */
export { exportRun, formatRecording, parseRecording, type RecordedRun, type RecordedStep } from "./recording.ts";
export { scrubber } from "./scrub.ts";
export { differenceOnReplay } from "./difference-on-replay.ts";
// The command builds each run's program from the flags that the run was begun with.
export { checkRun, notChecked, readRun, type StoredRun } from "./check-run.ts";
export { reportOn, unfinishedRuns } from "./check-runs.ts";
export { choosePrograms } from "./choose-programs.ts";
export { seededRandom } from "./random.ts";
