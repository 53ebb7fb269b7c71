import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { api, useAction } from "../api.ts";
import { Problem } from "../states.tsx";
import { Steady } from "../steady.tsx";

/** A server takes up its own runs well within this. */
const TAKE_UP_MS = 2500;

interface Props {
  readonly runId: string;
  readonly onResumed?: () => void;
}

export function ResumeButton({ runId, onResumed }: Props): VNode {
  const action = useAction();
  const resume = (): Promise<unknown> =>
    api(`/runs/${encodeURIComponent(runId)}/resume`, { body: {} }).finally(onResumed);
  return (
    <Steady>
      <button type="button" disabled={action.isBusy} onClick={() => action.run(resume)}>
        Resume
      </button>
      <Problem error={action.error} />
    </Steady>
  );
}

/** For a run that can go on. It shows nothing at first, as a server may be about to take the run up. */
export function Untaken(props: Props): VNode | null {
  const [isLate, setLate] = useState(false);
  useEffect(() => {
    const timer = setTimeout(() => setLate(true), TAKE_UP_MS);
    return () => clearTimeout(timer);
  }, []);
  if (!isLate) return null;
  return (
    <div class="row">
      <span class="quiet">The run can go on, and no process has taken it up.</span>
      <ResumeButton {...props} />
    </div>
  );
}
