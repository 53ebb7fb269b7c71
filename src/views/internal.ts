/** Internal, and free to change: the fold, which every view of a run reads. */
export { outputOf } from "./call-state.ts";
export { type Call, type Change, type FoldedWait, hasEnded, mayHaveActed, type Said } from "./changes.ts";
export { RunFold } from "./run-fold.ts";
// The pages show any run as a tree of steps, and need to know which of those are an agent's.
export { callName, compactionName, modelName, TURN_STEP, turnNumber, turnStepOf } from "../journal/keys.ts";
