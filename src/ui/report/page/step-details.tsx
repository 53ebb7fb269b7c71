import type { ComponentChildren, VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { Message } from "../../../index.ts";
import { record } from "../../../util/index.ts";
import { formatDuration, formatUsage, type Item, type Report } from "../model.ts";
import { requestOf } from "../request.ts";
import { Badge } from "./badge.tsx";
import { Diff } from "./diff.tsx";
import { Fold } from "./fold.tsx";
import { Marked } from "./marked.tsx";
import { MessageView } from "./message-view.tsx";
import { RequestView } from "./request-view.tsx";
import { Text, Value } from "./value.tsx";
import { count, formatTime } from "./words.ts";

/** The text so far of the model call with this key. */
export interface Streaming {
  readonly key: string;
  readonly text: string;
}

interface StepDetailsProps {
  readonly report: Report;
  readonly item: Item;
  /** Buttons beside its name. */
  readonly actions?: ComponentChildren;
  readonly streaming?: Streaming | undefined;
  /** For a page that shows many steps. */
  readonly foldsRequest?: boolean;
}

/** All that the report has on one item. */
export function StepDetails({ report, item, actions, streaming, foldsRequest }: StepDetailsProps): VNode {
  const { kind, input, updates, error, diffs = [] } = item;
  const request = useMemo(() => requestOf(report, item.key), [report, item]);
  const result = item.value ?? item.reply;
  const liveText = streaming?.key === item.key && result === undefined ? streaming.text : undefined;
  const given = item.given && !report.isRecording && `${item.given.by ?? "answered"}, ${formatTime(item.given.at)}`;
  const facts = [kind, !report.isRecording && formatDuration(item.end - item.start), formatUsage(item.usage), given];
  const tries = triesOf(item);
  const history = item === report.root ? report.history : [];
  return (
    <div class="step-details stack">
      <div class="step-head">
        <div class="row">
          <h2>
            <Marked text={item.label} />
          </h2>
          <Badge status={item.status} />
          {item.problem && item.status === "done" && <Badge status={item.problem} text={`${item.problem} inside`} />}
          <span class="step-actions row">{actions}</span>
        </div>
        <p class="quiet">
          <Marked text={facts.filter(Boolean).join(" · ")} />
        </p>
        <code class="quiet">
          <Marked text={item.key} />
        </code>
      </div>
      {kind === "resume" && <Text text={item.summary} />}
      {kind === "group" && <p class="quiet">It holds {count(item.children.length, "step")}.</p>}
      {error && (
        <Section title="Error">
          <div class="notice failed">
            <Text text={error} />
          </div>
        </Section>
      )}
      {tries.length > 0 && (
        <Section title="Tries">
          <Text text={tries.join("\n")} />
        </Section>
      )}
      {diffs.length > 0 && (
        <Section title="Changes">
          {diffs.map((diff) => (
            <Diff diff={diff} />
          ))}
        </Section>
      )}
      {!request && input !== undefined && input !== null && (
        <Section title={kind === "tool" ? "Arguments" : "Input"}>
          <Value value={input} />
        </Section>
      )}
      {liveText !== undefined && (
        <Section title="Reply so far">
          <Text text={liveText} />
        </Section>
      )}
      {result !== undefined && (
        <Section title={RESULT_TITLES[kind] ?? "Result"}>
          {isMessage(item, result) ? <MessageView message={result} /> : <Value value={result} />}
        </Section>
      )}
      {updates && (
        <Section title="What its nodes set">
          <Value value={updates} />
        </Section>
      )}
      {request && foldsRequest && (
        <Fold title="Request" holds={request}>
          <RequestView request={request} />
        </Fold>
      )}
      {request && !foldsRequest && (
        <Section title="Request">
          <RequestView request={request} />
        </Section>
      )}
      {history.length > 0 && (
        <Fold title={`It went on from ${count(history.length, "message")}`} holds={history}>
          {history.map((message) => (
            <MessageView message={message} />
          ))}
        </Fold>
      )}
    </div>
  );
}

const RESULT_TITLES: Partial<Record<Item["kind"], string>> = { model: "Reply", run: "Answer", wait: "Decision" };

function Section({ title, children }: { readonly title: string; readonly children: ComponentChildren }): VNode {
  return (
    <section class="step-section">
      <h3>{title}</h3>
      {children}
    </section>
  );
}

/** Any other step's value is the program's own, even if it looks like a message. */
function isMessage({ kind }: Item, value: unknown): value is Message {
  const { role, content } = record(value);
  return (kind === "model" || kind === "tool") && typeof role === "string" && Array.isArray(content);
}

function triesOf({ retries = [], attempts = [] }: Item): string[] {
  return [
    ...retries.map((error) => `Retried after: ${error}`),
    ...attempts.map(({ status, start, end, error = "" }, index) =>
      `Attempt ${index + 1}: ${status} after ${formatDuration(end - start)}. ${error}`.trim(),
    ),
  ];
}
