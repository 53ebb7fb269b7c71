/** Everything that waits for a person or a time, in one list. */
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { ForkNotice } from "../fork/fork-notice.tsx";
import { ResumeButton } from "../runs/resume-button.tsx";
import { NoShrink } from "../steady.tsx";
import { needsPerson } from "../../../core/internal.ts";
import { excerpt } from "../../../util/index.ts";
import { Badge, WaitCard } from "../../report/page/index.ts";
import type { InboxItem, InboxPage } from "../../../server/internal.ts";
import { useApi } from "../api.ts";
import { linkTo, searchOf } from "../place.ts";
import { Empty, WhenLoaded } from "../states.tsx";
import { Time } from "../time.tsx";
import type { ViewProps } from "../views.ts";
import { AnswerForm } from "./answer-form.tsx";

const REFRESH_MS = 2000;

export function InboxView({ place: { query } }: ViewProps): VNode {
  const inbox = useApi<InboxPage>(`/studio/api/inbox${searchOf({ after: query.after })}`, { everyMs: REFRESH_MS });
  // A card stays once it has been shown, so that the next one does not slide under a finger that is about to approve.
  const [shown] = useState(() => new Map<string, InboxItem>());
  return (
    <div class="page inbox stack">
      <h1>Waiting for you</h1>
      <WhenLoaded loaded={inbox}>
        {({ items, crashed, next }) => {
          for (const item of items) shown.set(keyOf(item), item);
          const open = new Set(items.map(keyOf));
          // Newer runs may have pushed one that still waits to the next page.
          const isPastPage = ({ run: { createdAt } }: InboxItem): boolean =>
            next !== undefined && !items.some(({ run }) => run.status === "paused" && run.createdAt < createdAt);
          const mayWait = (item: InboxItem): boolean => open.has(keyOf(item)) || isPastPage(item);
          return (
            <>
              {shown.size + crashed.length === 0 && (
                <Empty title="Nothing is waiting">Approvals, questions and timers appear here.</Empty>
              )}
              {Array.from(shown, ([key, item]) => (
                <NoShrink key={key}>
                  <Card item={item} isOpen={mayWait(item)} onAnswered={inbox.reload} />
                </NoShrink>
              ))}
              {crashed.map((run) => (
                <article key={run.id} class="card row">
                  <Badge status="crashed" />
                  <a href={linkTo(["run", run.id])}>{run.excerpt ?? run.id}</a>
                  <ResumeButton runId={run.id} onResumed={inbox.reload} />
                </article>
              ))}
              {next && <a href={linkTo(["inbox", next], { after: next })}>Older runs</a>}
            </>
          );
        }}
      </WhenLoaded>
    </div>
  );
}

interface CardProps {
  readonly item: InboxItem;
  readonly isOpen: boolean;
  readonly onAnswered: () => void;
}

function Card({ item, isOpen, onAnswered }: CardProps): VNode {
  const { run, wait, agent, askedAt, otherCalls, cannotRun, forkedFrom } = item;
  return (
    <article>
      <a class="origin" href={linkTo(["run", run.id], { step: wait.id })}>
        {[run.isFork && "Fork", run.name, run.tenant, run.owner, run.excerpt === "{}" ? run.id : run.excerpt]
          .filter(Boolean)
          .join(" · ")}
      </a>
      <WaitCard wait={{ ...wait, agent }}>
        {forkedFrom && <ForkNotice originalId={forkedFrom} />}
        <p class="quiet">
          Since <Time at={askedAt} />
        </p>
        {otherCalls.map((call, index) => (
          <p key={index} class="quiet">
            Also waiting in this chat: <a href={linkTo(["run", call.runId])}>{call.name}</a>{" "}
            <code>{excerpt(JSON.stringify(call.arguments))}</code>
          </p>
        ))}
        <AnswerForm runId={run.id} wait={wait} isOpen={isOpen} onAnswered={onAnswered} />
        {cannotRun && <p class="quiet">{cannotRun} An answer is kept until the run is resumed.</p>}
      </WaitCard>
    </article>
  );
}

/** How many waits a person could answer now. */
export function InboxCount(): VNode | null {
  const { data } = useApi<InboxPage>("/studio/api/inbox", { everyMs: 2 * REFRESH_MS });
  const count = data?.items.filter(({ wait }) => needsPerson(wait)).length;
  return count ? <span class="badge paused">{data?.next ? `${count}+` : count}</span> : null;
}

function keyOf({ run, wait }: InboxItem): string {
  return `${run.id} ${wait.id}`;
}
