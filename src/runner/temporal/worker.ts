import { join } from "node:path";
import { ConfigError } from "../../index.ts";
import { checkKeys, checkLimit } from "../../core/internal.ts";
import { onAbort, requireFromHere } from "../../util/index.ts";
import { LiveRuns } from "../internal.ts";
import { createActivities, HEARTBEAT_MS } from "./activities.ts";
import {
  checkConnection,
  CONNECTION_OPTIONS,
  DEFAULT_QUEUE,
  missingSdk,
  temporalFailed,
  type TemporalOptions,
} from "./connection.ts";
import { Outbox } from "./outbox.ts";
import type { WorkerSetup } from "./worker-setup.ts";
import { publishRules } from "./published-rules.ts";

export interface WorkerOptions extends TemporalOptions, WorkerSetup {
  /** The most runs that it drives at once. @default 50 */
  readonly concurrency?: number;
  /** Stops it. Its runs get `graceMs` to end, and are then handed to other workers. */
  readonly signal?: AbortSignal;
  /** @default 10000 */
  readonly graceMs?: number;
  readonly onReady?: () => void;
  /** @internal The process is ours, so Temporal's runtime neither logs to it nor handles its signals. */
  readonly ownsProcess?: boolean;
}

const OPTIONS = [
  ...CONNECTION_OPTIONS,
  "programs",
  "deps",
  "depsFor",
  "onEvent",
  "concurrency",
  "signal",
  "graceMs",
  "onReady",
  "ownsProcess",
];

/**
 * Drives the runs that clients submit, until it is stopped.
 *
 * @example
 * await runWorker({ address: "localhost:7233", store, programs: { support: agent } });
 */
export async function runWorker(options: WorkerOptions): Promise<void> {
  const {
    address,
    namespace,
    apiKey,
    tls,
    queue = DEFAULT_QUEUE,
    programs,
    concurrency = 50,
    graceMs = 10_000,
    signal,
  } = options;
  checkKeys("runWorker", options, OPTIONS);
  checkConnection(options);
  checkLimit("concurrency", concurrency);
  checkLimit("graceMs", graceMs, 0);
  const all = Object.values(programs ?? {});
  if (all.length === 0 || all.some((each) => typeof each?.resume !== "function")) {
    throw new ConfigError("invalid_option", "A worker needs `programs`: agents, teams, graphs or pipelines, by name.");
  }
  await publishRules(options.store, programs);
  // A bundler lets an import be missing only if it has a `catch` of its own.
  const sdk = await import("@temporalio/worker").catch(missingSdk);
  const activitySdk = await import("@temporalio/activity").catch(missingSdk);
  const clientSdk = await import("@temporalio/client").catch(missingSdk);
  if (options.ownsProcess) sdk.Runtime.install({ logger: new sdk.DefaultLogger("ERROR"), shutdownSignals: [] });
  const fail = (cause: unknown): never => {
    throw temporalFailed(address, cause);
  };
  const connection = await sdk.NativeConnection.connect({ address, apiKey, tls }).catch(fail);
  const outbox = new Outbox(clientSdk, new clientSdk.Client({ connection, namespace }), options);
  const live = new LiveRuns(options.store);
  let stopSweeping = async (): Promise<void> => {};
  try {
    const worker = await sdk.Worker.create({
      connection,
      namespace,
      taskQueue: queue,
      workflowsPath: join(requireFromHere().resolve("agentlite/package.json"), "../dist/runner/temporal/workflow.js"),
      activities: createActivities(activitySdk, { ...options, outbox, live }),
      maxConcurrentActivityTaskExecutions: concurrency,
      maxHeartbeatThrottleInterval: HEARTBEAT_MS,
      shutdownGraceTime: graceMs,
    }).catch(fail);
    const running = worker.run();
    const unsubscribe = signal && onAbort(signal, () => worker.getState() === "RUNNING" && worker.shutdown());
    stopSweeping = outbox.sweep(Object.keys(programs));
    options.onReady?.();
    await running.catch(fail).finally(unsubscribe);
  } finally {
    await stopSweeping();
    live.close();
    await connection.close();
  }
}
