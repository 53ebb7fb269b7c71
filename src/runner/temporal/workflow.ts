// Temporal replays this code, so a change to the order of its commands needs `patched`.
import {
  ActivityCancellationType,
  ApplicationFailure,
  CancellationScope,
  condition,
  continueAsNew,
  defineSignal,
  isCancellation,
  proxyActivities,
  setHandler,
  workflowInfo,
} from "@temporalio/workflow";
import { type Activities, type Order, WAKE } from "./protocol.ts";

/** Drives a run until it ends. While it is paused, only Temporal holds it. */
export async function agentliteRun(order: Order): Promise<void> {
  const { agentliteDrive, agentliteAbandon } = proxyActivities<Activities>({
    startToCloseTimeout: "365 days",
    heartbeatTimeout: order.takeoverMs,
    cancellationType: ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
    retry: { initialInterval: "1 second", maximumInterval: "1 minute" },
  });
  let isAnswered = false;
  setHandler(defineSignal(WAKE), () => void (isAnswered = true));
  try {
    for (;;) {
      isAnswered = false;
      const driven = await agentliteDrive(order);
      if (driven.status === "done") return;
      if (driven.status !== "paused") throw ApplicationFailure.nonRetryable(driven.message, driven.code);
      if (driven.wakeAt === undefined) await condition(() => isAnswered);
      else await condition(() => isAnswered, Math.max(1, driven.wakeAt - Date.now()));
      if (workflowInfo().continueAsNewSuggested) await continueAsNew<typeof agentliteRun>(order);
    }
  } catch (error) {
    // An activity that was cancelled on a worker that died ends as a timeout.
    if (isCancellation(error) || CancellationScope.current().consideredCancelled)
      await CancellationScope.nonCancellable(() => agentliteAbandon(order));
    throw error;
  }
}
