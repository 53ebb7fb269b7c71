/** How a run ended or what it waits for, and the first thing that went wrong in it. */
import type { ComponentChildren, VNode } from "preact";
import { pathTo } from "../find.ts";
import type { Report, Status } from "../model.ts";
import { Badge } from "./badge.tsx";
import { Marked } from "./marked.tsx";
import { Prose } from "./prose.tsx";
import type { Streaming } from "./step-details.tsx";
import { Value } from "./value.tsx";
import { Commands, WaitCard } from "./wait-card.tsx";

const HEADLINES: Readonly<Record<Status, string>> = {
  done: "It is done",
  failed: "It failed",
  crashed: "It crashed",
  stopped: "It stopped",
  interrupted: "It was interrupted",
  cancelled: "It was cancelled",
  denied: "It was denied",
  paused: "It is paused",
  running: "It is running",
  queued: "It is queued",
};

interface OutcomeProps {
  readonly report: Report;
  readonly streaming: Streaming | undefined;
  readonly waitCards: ComponentChildren;
  readonly onOpen: (key: string) => void;
}

export function Outcome({ report, streaming, waitCards, onOpen }: OutcomeProps): VNode {
  const { root, waits, next, firstProblem } = report;
  const problem = firstProblem ? pathTo(root, firstProblem).at(-1) : undefined;
  const isOnlyWaiting = root.status === "paused" && waits.length > 0;
  const resume = <Commands commands={next.filter(({ waitId }) => waitId === undefined)} />;
  return (
    <div class="run-outcome">
      {problem && (
        <button type="button" class="outcome-problem" onClick={() => onOpen(problem.key)}>
          <b>First problem</b>
          <Badge status={problem.status} />
          <span>
            <Marked text={[problem.label, problem.error ?? problem.summary].filter(Boolean).join(": ")} />
          </span>
        </button>
      )}
      {!isOnlyWaiting && (
        <section class={`outcome-card is-${root.status}`}>
          <h2>{root.status === "done" && root.value !== undefined ? "Answer" : HEADLINES[root.status]}</h2>
          <Ending report={report} liveText={streaming?.text} />
          {resume}
        </section>
      )}
      {waitCards ??
        waits.map((wait) => (
          <WaitCard key={wait.id} wait={wait}>
            <Commands commands={next.filter(({ waitId }) => waitId === wait.id)} />
          </WaitCard>
        ))}
      {isOnlyWaiting && resume}
    </div>
  );
}

function Ending({
  report,
  liveText,
}: {
  readonly report: Report;
  readonly liveText: string | undefined;
}): VNode | null {
  const { root, ending } = report;
  const answer = root.value ?? liveText;
  if (answer === undefined && ending.length === 0) return null;
  return (
    <div class="outcome-body stack" role="group" aria-label="Outcome" tabIndex={0}>
      {ending.map((line) => (
        <p class="outcome-line">
          <Marked text={line} />
        </p>
      ))}
      {typeof answer === "string" ? <Prose text={answer} /> : answer !== undefined && <Value value={answer} />}
    </div>
  );
}
