/** A message and the reply to it. */
import type { VNode } from "preact";
import { useRef } from "preact/hooks";
import { AnswerRecord } from "../inbox/answer-record.tsx";
import { ResumeButton, Untaken } from "../runs/resume-button.tsx";
import { Badge, Markdown, Source, Value, WaitCard } from "../../report/page/index.ts";
import type { CallPart, ReplyPart, ShownExchange } from "../../../server/internal.ts";
import { AnswerForm } from "../inbox/answer-form.tsx";

const NOTES: Partial<Record<ShownExchange["status"], string>> = {
  queued: "The agent reads this at its next step.",
  running: "Working…",
  crashed: "The reply was interrupted.",
};

interface Props {
  readonly exchange: ShownExchange;
  readonly isChosen: boolean;
  readonly onShowSteps: (stepKey?: string) => void;
  readonly onAnswered: () => void;
}

export function ExchangeView({ exchange, isChosen, onShowSteps, onAnswered }: Props): VNode {
  const { runId, message, parts, status, problem, waits, answers } = exchange;
  const draft = useDraftText(exchange.draft);
  const isUntaken =
    (status === "due" || status === "crashed") && !answers.some(({ call }) => call?.status === "untaken");
  const hasSteps = status !== "queued" && status !== "steered";
  return (
    <article class="chat-exchange stack" aria-busy={status === "running"}>
      {message !== undefined && (
        <p class="chat-message">
          <span class="visually-hidden">You: </span>
          {message || <i>An attachment</i>}
        </p>
      )}
      {parts.map((part, index) => (
        <Part key={index} part={part} onShowStep={onShowSteps} />
      ))}
      {draft && <Markdown text={draft} />}
      {answers.map((answer) => (
        <AnswerRecord key={answer.waitId} runId={runId} answer={answer} />
      ))}
      {waits.map((wait) => (
        <WaitCard key={wait.id} wait={wait}>
          <AnswerForm runId={runId} wait={wait} isOpen onAnswered={onAnswered} />
        </WaitCard>
      ))}
      {isUntaken && <Untaken runId={runId} onResumed={onAnswered} />}
      {problem !== undefined && (
        <p class={status === "stopped" ? "notice" : "notice failed"}>
          <b>{status === "stopped" ? "Stopped." : "Failed."}</b> {problem}
        </p>
      )}
      {status !== "steered" && (
        <div class="row chat-foot quiet">
          {hasSteps && (
            <button type="button" aria-current={isChosen} onClick={() => onShowSteps()}>
              Show steps
            </button>
          )}
          {status === "failed" && <ResumeButton runId={runId} onResumed={onAnswered} />}
          <span>{NOTES[status]}</span>
        </div>
      )}
    </article>
  );
}

/** The text stays while the finished answer is checked, though the server then has no draft of it. */
function useDraftText(draft: ShownExchange["draft"]): string | undefined {
  const last = useRef(draft);
  if (draft?.text || draft?.attempt !== last.current?.attempt) last.current = draft;
  return last.current?.text;
}

function Part({ part, onShowStep }: { part: ReplyPart; onShowStep: (key: string) => void }): VNode {
  switch (part.type) {
    case "text":
      return <Markdown text={part.text} />;
    case "source":
      return <Source source={part} />;
    case "call":
      return <CallView call={part} onShowStep={() => onShowStep(part.key)} />;
    case "answered":
      return (
        <p class="chat-answered">
          <span class="quiet">{part.question}</span> {part.answer ?? <i>No answer came in time.</i>}
        </p>
      );
  }
}

function CallView({ call, onShowStep }: { call: CallPart; onShowStep: () => void }): VNode {
  const { name, status, input, output = null } = call;
  return (
    <details class="step-fold chat-call">
      <summary>
        <code>{name}</code> <Badge status={status} text={status === "paused" ? "waiting" : status} />
      </summary>
      <div class="stack">
        <b>Arguments</b>
        <Value value={input} />
        {output !== null && (
          <>
            <b>{status === "denied" ? "Reason" : "Result"}</b>
            <Value value={output} />
          </>
        )}
        <div class="chat-foot">
          <button type="button" onClick={onShowStep}>
            Show this step
          </button>
        </div>
      </div>
    </details>
  );
}
