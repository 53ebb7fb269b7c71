/** A step under a new key may be an old one that was renamed, and would then act a second time. */
import { isApproval } from "./decision.ts";
import { releaseOf } from "./replay-order.ts";
import { programChanged, type Scope } from "./scope.ts";
import { wait } from "./wait.ts";

export function isNewInReplay(scope: Scope, name: string): boolean {
  return (scope.order?.isReplaying === true || twinInGoneExtension(scope, name) !== undefined) && !scope.has(name);
}

/** A step of the same name that an extension took here which is no longer in use, and so may have been renamed. */
function twinInGoneExtension({ env, parent, extensionKeys }: Scope, name: string): string | undefined {
  const past = env.run.journal?.past;
  if (!past || past.lastSeq === 1 || !parent || !extensionKeys) return undefined;
  const gone = [...past.namesUnder(parent.path)].filter(
    (each) => each.startsWith("use:") && !extensionKeys.includes(each.replace(/:(again-\d+|finish)$/, "")),
  );
  return gone
    .map((each) => parent.keyOf(`${each}/${name}`))
    .find((key) => past.steps.has(key) && !past.steps.get(key)?.start.cannotAct);
}

/**
 * Returns once the replay has come to every recorded step. If it cannot, the run fails. When it is resumed after that,
 * a person is asked whether the new step may run.
 */
export async function holdNewStep(scope: Scope, name: string): Promise<void> {
  const { id: runId, journal, intercept } = scope.env.run;
  const key = scope.keyOf(name);
  const { order } = scope;
  const missed =
    twinInGoneExtension(scope, name) ?? (order?.isReplaying ? await order.untilReplayed(key, scope) : undefined);
  if (missed === undefined) return;
  const { ending } = journal!.past;
  const hasFailedHere = ending?.status === "failed" && ending.error.fields?.newStep === key;
  if (!intercept?.watcher && (hasFailedHere || scope.has(releaseOf(name)))) {
    const request = { kind: "rerun", name, arguments: null } as const;
    if (isApproval(await wait(scope, { key: releaseOf(name), request }))) return order?.forgetUnreached();
  }
  intercept?.watcher?.diverged(key);
  const difference = `it takes the new step ${key} and has not come to ${missed}, so it may be about to do that again`;
  const error = programChanged(runId, difference, "resume it once more to be asked whether the new step may run");
  throw scope.raise({ status: "failed", error: Object.assign(error, { newStep: key }) });
}
