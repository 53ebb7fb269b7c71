/** Internal, and free to change: what only the command uses. */
export { localReviewPipeline } from "./review-local.ts";
