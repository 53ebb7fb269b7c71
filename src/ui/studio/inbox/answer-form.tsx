/** The buttons and fields with which a person answers one wait. */
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Decision, JsonObject, Wait } from "../../../index.ts";
import { isOwnApproval } from "../../../views/internal.ts";
import { ApiError, api, useAction } from "../api.ts";
import { parseJson } from "../parse-json.ts";
import { Problem } from "../states.tsx";

interface Props {
  readonly runId: string;
  readonly wait: Wait;
  /** Is told, in words, what became of the answer, and whether another came first. */
  readonly onAnswered: (outcome: string, how: { isLate: boolean }) => void;
}

export type OnAnswered = Props["onAnswered"];

/** For a view that drops a wait's form once it has an answer. The notice says that another answer came first. */
export function useLateNotice(reload: () => void): { notice: VNode | null; onAnswered: OnAnswered } {
  const [text, setText] = useState<string>();
  const onAnswered: OnAnswered = (outcome, { isLate }) => {
    setText(isLate ? outcome : undefined);
    reload();
  };
  const notice = text ? (
    <p class="notice" role="alert">
      {text}
    </p>
  ) : null;
  return { notice, onAnswered };
}

export function AnswerForm({ runId, wait, onAnswered }: Props): VNode | null {
  const action = useAction();
  const [mode, setMode] = useState<"edit" | "deny">();
  const answer = (decide: () => Decision): void =>
    action.run(async () => {
      const decision = decide();
      const path = `/runs/${encodeURIComponent(runId)}/answer`;
      try {
        const { isRepeat } = await api<{ isRepeat: boolean }>(path, { body: { waitId: wait.id, decision } });
        const outcome = isRepeat ? "Someone else was first, with the same answer." : outcomeOf(decision);
        onAnswered(outcome, { isLate: isRepeat });
      } catch (error) {
        if (!(error instanceof ApiError) || error.code !== "already_decided") throw error;
        onAnswered(error.message, { isLate: true });
      }
    });
  const field = (label: string, submit: string, decide: (text: string) => Decision, initial = ""): VNode => (
    <TextForm
      key={label}
      {...{ label, submit, initial }}
      isBusy={action.isBusy}
      onSubmit={(text) => answer(() => decide(text))}
      onCancel={mode && ((): void => setMode(undefined))}
    />
  );
  const button = (label: string, onClick: () => void, kind = ""): VNode => (
    <button key={label} type="button" class={kind} disabled={action.isBusy} onClick={onClick}>
      {label}
    </button>
  );

  let controls: VNode;
  if (wait.kind === "timer" || wait.kind === "signal") return null;
  if (wait.kind === "question") {
    const choices = wait.options?.map((option) => button(option, () => answer(() => option)));
    controls = choices ? <div class="row">{choices}</div> : field("Your answer", "Answer", nonEmpty);
  } else if (wait.kind === "client") controls = field("Its result, in the browser's place", "Answer", nonEmpty);
  else if (mode === "edit") {
    // The server checks them against the tool's schema.
    const approve = (text: string): Decision => ({ approved: true, arguments: parseJson(text) as JsonObject });
    controls = field("Arguments, as JSON", "Approve as edited", approve, JSON.stringify(wait.arguments, null, 2));
  } else if (mode === "deny") {
    controls = field("Reason, which the model is told", "Deny", (reason) => ({
      approved: false,
      reason: reason.trim() || undefined,
    }));
  } else {
    // A step of a fork asks too, and has no arguments.
    const canEdit = wait.kind === "approval" && wait.arguments !== null && !isOwnApproval(wait);
    controls = (
      <div class="row">
        {button(wait.kind === "rerun" ? "Run it again" : "Approve", () => answer(() => true), "primary")}
        {canEdit && button("Edit…", () => setMode("edit"))}
        {button("Deny…", () => setMode("deny"), "danger")}
      </div>
    );
  }
  return (
    <div class="stack">
      {controls}
      <Problem error={action.error} />
    </div>
  );
}

interface TextFormProps {
  readonly label: string;
  readonly submit: string;
  readonly initial: string;
  readonly isBusy: boolean;
  readonly onSubmit: (text: string) => void;
  readonly onCancel: (() => void) | undefined;
}

function TextForm({ label, submit, initial, isBusy, onSubmit, onCancel }: TextFormProps): VNode {
  const [text, setText] = useState(initial);
  // The button that opened this form is gone, so the keyboard's focus comes here.
  const [focusOnce] = useState(
    () =>
      (element: HTMLElement | null): void =>
        onCancel ? element?.focus() : undefined,
  );
  return (
    <form
      class="stack answer"
      onSubmit={(event) => {
        event.preventDefault();
        onSubmit(text);
      }}
    >
      <label>
        {label}
        <textarea
          ref={focusOnce}
          class={initial ? "code" : ""}
          rows={Math.min(14, initial.split("\n").length + 1)}
          spellcheck={!initial}
          value={text}
          onInput={({ currentTarget }) => setText(currentTarget.value)}
        />
      </label>
      <div class="row">
        <button type="submit" class="primary" disabled={isBusy}>
          {submit}
        </button>
        {onCancel && (
          <button type="button" onClick={onCancel}>
            Back
          </button>
        )}
      </div>
    </form>
  );
}

function nonEmpty(text: string): string {
  if (text.trim()) return text;
  throw new Error("Write an answer first.");
}

function outcomeOf(decision: Decision): string {
  if (typeof decision === "string") return `You answered: ${decision}`;
  if (typeof decision === "object" && decision.arguments) return "You approved it, with your changes.";
  return decision === true ? "You approved it." : "You denied it.";
}
