/** Internal, and free to change: the type of a worker's program, and the parts of a worker that a simulation runs. */
export { createActivities } from "./activities.ts";
export { Outbox, placeOf } from "./outbox.ts";
export type { Activities, Driven, Order } from "./protocol.ts";
export type { Runnable } from "./worker-setup.ts";
