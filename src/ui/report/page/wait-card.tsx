import type { ComponentChildren, VNode } from "preact";
import { useMemo } from "preact/hooks";
import { diffsOf } from "../describe.ts";
import type { NextCommand, OpenWait } from "../model.ts";
import { Diff } from "./diff.tsx";
import { Marked } from "./marked.tsx";
import { Text, Value } from "./value.tsx";
import { formatDeadline } from "./words.ts";

/** Who waits for what, and until when. Its children are the way to answer. */
export function WaitCard({ wait, children }: { readonly wait: OpenWait; readonly children: ComponentChildren }): VNode {
  const given = wait.kind === "question" || JSON.stringify(wait.arguments) === "{}" ? null : wait.arguments;
  const diffs = useMemo(() => diffsOf(given), [given]);
  return (
    <section class="outcome-card is-paused">
      <h2>
        <Marked text={headlineOf(wait)} />
      </h2>
      {wait.kind === "question" && <Text text={wait.question} />}
      {wait.deadline !== undefined && (
        <p class="quiet">
          {wait.kind === "timer" ? "Until" : "Expires"} {formatDeadline(wait.deadline)}
        </p>
      )}
      {given !== null && (
        <div class="outcome-body stack" role="group" aria-label="Arguments" tabIndex={0}>
          <Value value={given} />
          {diffs.map((diff) => (
            <Diff diff={diff} />
          ))}
        </div>
      )}
      {children}
    </section>
  );
}

export function Commands({ commands }: { readonly commands: readonly NextCommand[] }): VNode | null {
  if (commands.length === 0) return null;
  return (
    <dl class="outcome-commands">
      {commands.map(({ label, command }) => (
        <div>
          <dt>
            <Marked text={label} />
          </dt>
          <dd>
            <Text text={command} />
          </dd>
        </div>
      ))}
    </dl>
  );
}

function headlineOf(wait: OpenWait): string {
  switch (wait.kind) {
    case "approval":
      return `${wait.agent} asks to run ${wait.name}`;
    case "rerun":
      return `${wait.agent} asks to run ${wait.name} again, as a crash interrupted it`;
    case "question":
      return `${wait.agent} has a question`;
    case "client":
      return `${wait.agent} waits for the user's browser to run ${wait.name}`;
    case "timer":
      return `${wait.agent} sleeps at ${wait.name}`;
    case "signal":
      return `${wait.agent} waits for a signal on ${wait.name}`;
  }
}
