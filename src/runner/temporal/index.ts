export {
  connectTemporal,
  type FollowOptions,
  type SubmitOptions,
  type TemporalClient,
  type TemporalClientOptions,
} from "./client.ts";
export type { TemporalOptions } from "./connection.ts";
export { runWorker, type WorkerOptions } from "./worker.ts";
export type { Runnable } from "./worker-setup.ts";
