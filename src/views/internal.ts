/** Internal, and free to change: the fold, which every view of a run reads. */
export { type Call, type Change, type FoldedWait, hasEnded, mayHaveActed, type Said } from "./changes.ts";
export { whyUnfinished } from "./call-state.ts";
export { RunFold } from "./run-fold.ts";
// The pages show any run as a tree of steps, and need to know which of those are an agent's.
export {
  callName,
  compactionName,
  isOwnApproval,
  modelName,
  outermostCallOf,
  stepOfWait,
  TURN_STEP,
  turnNumber,
  turnStepOf,
} from "../journal/keys.ts";
// What a run's owner may see, which every protocol translates.
export { shownResult } from "./shown-result.ts";
export { type Chunk, ChunkWriter, QUESTION, type Shown } from "./ui-chunks.ts";
export {
  type Disclosure,
  type EndUpdate,
  type MessageUpdate,
  type OpenWait,
  replyBegunBy,
  type ShownCall,
  steered,
  stopped,
  type Update,
  type UpdateBody,
  waitToken,
} from "./update.ts";
export { callOfClientWait } from "../journal/keys.ts";
