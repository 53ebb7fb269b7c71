import type { Scope } from "./scope.ts";
import { openWait } from "./wait.ts";

/** Returns once `ms` have passed since the run first came here, whatever crashes and pauses lay between. */
export async function sleepFor(scope: Scope, key: string, ms: number): Promise<void> {
  const id = scope.claim(key);
  const { journal, clock } = scope.env.run;
  const request = { kind: "timer", name: key, arguments: null } as const;
  await openWait(scope, { id, key, request, timeoutMs: ms }, async (timer) => {
    const { deadline = 0 } = timer;
    if (deadline - clock.now() >= clock.pausesFromMs) throw scope.raise({ status: "paused", waits: [timer] });
    if (journal) journal.hasSlept = true;
    try {
      await clock.sleepUntil(deadline, scope.signal);
    } catch (error) {
      scope.frame.interrupted = true;
      throw error;
    }
    return journal ? journal.answer(id, undefined) : {};
  });
}
