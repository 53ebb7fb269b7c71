import { turnInRace } from "./referee.ts";
import type { Scope } from "./scope.ts";
import { openWait } from "./wait.ts";

/** Returns once `ms` have passed since the run first came here, whatever crashes and pauses lay between. */
export async function sleepFor(scope: Scope, key: string, ms: number): Promise<void> {
  const id = scope.claim(key);
  const { journal, clock } = scope.env.run;
  const request = { kind: "timer", name: key, arguments: null } as const;
  await openWait(scope, { id, key, request, timeoutMs: ms }, async (timer) => {
    const { deadline = 0 } = timer;
    if (waitsInPlace(scope, deadline - clock.now())) await sleepInPlace(scope, deadline);
    await turnInRace(scope, timer);
    if (clock.now() < deadline) throw scope.raise({ status: "paused", waits: [timer] });
    return journal ? journal.answer({ key: id }) : {};
  });
}

function waitsInPlace({ env: { run } }: Scope, leftMs: number): boolean {
  return leftMs < run.clock.pausesFromMs && Date.now() + leftMs < (run.timeLimit?.at ?? Infinity);
}

async function sleepInPlace({ env: { run }, frame, signal }: Scope, deadline: number): Promise<void> {
  if (run.journal) run.journal.hasSlept = true;
  try {
    await run.clock.sleepUntil(deadline, signal);
  } catch (error) {
    frame.interrupted = true;
    throw error;
  }
}
