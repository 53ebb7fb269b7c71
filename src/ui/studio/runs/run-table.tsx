/** A page of runs. Its rows keep their places while somebody may be about to press one. */
import type { VNode } from "preact";
import { useRef, useState } from "preact/hooks";
import type { ListedRun } from "../../../server/internal.ts";
import { Badge, formatDuration, TrialBadge } from "../../report/page/index.ts";
import { linkTo } from "../place.ts";
import { describeCause } from "../problems/causes.ts";
import { Time } from "../time.tsx";

export function RunTable({ runs: newest }: { readonly runs: readonly ListedRun[] }): VNode {
  const table = useRef<HTMLTableElement>(null);
  const shown = useRef(newest);
  const [, setTimesAsked] = useState(0);
  // A finger gives no warning, as a pointer does by hovering.
  const isHeld = matchMedia("(hover: none)").matches || table.current?.matches(":hover") === true;
  shown.current = isHeld ? shown.current.map((run) => newest.find(({ id }) => id === run.id) ?? run) : newest;
  const isBehind = shown.current.map(({ id }) => id).join() !== newest.map(({ id }) => id).join();
  const catchUp = (): void => {
    shown.current = newest;
    setTimesAsked((count) => count + 1);
  };
  return (
    <>
      <table ref={table} class="runs">
        <thead>
          <tr>
            <th>Status</th>
            <th>Run</th>
            <th>Program</th>
            <th>Owner</th>
            <th>Began</th>
            <th>Lasted</th>
          </tr>
        </thead>
        <tbody>
          {shown.current.map((run) => (
            <Row key={run.id} run={run} />
          ))}
        </tbody>
      </table>
      {isBehind && (
        <button type="button" class="primary catch-up" onClick={catchUp}>
          Show the newest runs
        </button>
      )}
    </>
  );
}

function Row({ run }: { run: ListedRun }): VNode {
  const { id, status, name, owner, tenant, feedback, problems = [], forkedFrom, trial, createdAt, updatedAt } = run;
  return (
    <tr>
      <td>{trial ? <TrialBadge result={trial.result} /> : <Badge status={run.report ? "eval" : status} />}</td>
      <td>
        {forkedFrom && (
          <a class="badge fork" href={linkTo(["run", forkedFrom])} title="Open the original">
            fork
          </a>
        )}
        {problems.map((cause) => (
          <span key={cause} class="badge failed" title={describeCause(cause)}>
            {cause}
          </span>
        ))}
        {feedback && <span class={feedback === "bad" ? "badge failed" : "badge"}>rated {feedback}</span>}
        <a href={linkTo([run.report ? "evals" : "run", id])} title={id}>
          {titleOf(run)}
        </a>
      </td>
      <td>
        <a class="quiet" href={linkTo(["runs"], run.report ? { session: run.session } : { program: name })}>
          {run.report ? "its trials" : name}
        </a>
      </td>
      <td>
        {(owner ?? tenant) && (
          <a class="quiet" href={linkTo(["runs"], { tenant, owner })}>
            {[owner, tenant].filter(Boolean).join(" · ")}
          </a>
        )}
      </td>
      <td class="quiet">
        <Time at={createdAt} />
      </td>
      <td class="quiet">{["done", "failed", "stopped"].includes(status) && formatDuration(updatedAt - createdAt)}</td>
    </tr>
  );
}

function titleOf({ id, kind, excerpt, report, trial }: ListedRun): string {
  if (trial) return trial.expected === undefined ? trial.input : `${trial.input} (expected: ${trial.expected})`;
  return report ?? (kind === "joined" ? `Steering: ${excerpt ?? "a message"}` : (excerpt ?? id));
}
