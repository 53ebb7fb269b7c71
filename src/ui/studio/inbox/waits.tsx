import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { needsPerson } from "../../../core/internal.ts";
import { type Report, WaitCard } from "../../report/page/index.ts";
import { NoShrink } from "../steady.tsx";
import { AnswerForm } from "./answer-form.tsx";

type Wait = Report["waits"][number];

/** The open waits, and in their old places those that a person has been shown and that have ended since. */
function useShownWaits(open: readonly Wait[]): Wait[] {
  const [shown] = useState(() => new Map<string, Wait>());
  for (const wait of open) shown.set(wait.id, wait);
  return [...shown.values()].filter((wait) => needsPerson(wait) || open.includes(wait));
}

export function Waits({
  runId,
  waits,
  onAnswered,
}: {
  runId: string;
  waits: readonly Wait[];
  onAnswered: () => void;
}): VNode {
  return (
    <>
      {useShownWaits(waits).map((wait) => (
        <NoShrink key={wait.id}>
          <WaitCard wait={wait}>
            <AnswerForm runId={runId} wait={wait} isOpen={waits.includes(wait)} onAnswered={onAnswered} />
          </WaitCard>
        </NoShrink>
      ))}
    </>
  );
}
