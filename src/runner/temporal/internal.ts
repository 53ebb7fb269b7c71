/** Internal, and free to change: the type of a worker's program. */
export type { Runnable } from "./worker-setup.ts";
