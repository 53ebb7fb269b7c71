/** The buttons and fields with which a person answers one wait. */
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { LiveAnswer } from "./answer-record.tsx";
import { Untaken } from "../runs/resume-button.tsx";
import { Steady } from "../steady.tsx";
import type { Decision, JsonObject, Wait } from "../../../index.ts";
import { isOwnApproval } from "../../../views/internal.ts";
import { ApiError, api, useAction } from "../api.ts";
import { useKept } from "../kept.ts";
import { parseJson } from "../parse-json.ts";
import { Problem } from "../states.tsx";

interface Props {
  readonly runId: string;
  readonly wait: Wait;
  /** Once it is not, the form gives way to what became of the wait. */
  readonly isOpen: boolean;
  readonly onAnswered: () => void;
}

/** The field that is open, and what has been typed in each. */
interface Typed {
  readonly mode?: "edit" | "deny";
  readonly texts?: Readonly<Record<string, string>>;
}

export function AnswerForm({ runId, wait, isOpen, onAnswered }: Props): VNode | null {
  const action = useAction();
  const [sent, setSent] = useState<"first" | "late">();
  const [typed, setTyped] = useKept<Typed>(`answer ${runId} ${wait.id}`, {});
  const { mode, texts } = typed;
  const setMode = (next: Typed["mode"]): void => setTyped({ ...typed, mode: next });
  const answer = (decide: () => Decision): void =>
    action.run(async () => {
      const path = `/runs/${encodeURIComponent(runId)}/answer`;
      const { isRepeat } = await api<{ isRepeat: boolean }>(path, {
        body: { waitId: wait.id, decision: decide() },
      }).catch((error: ApiError) => (error.code === "already_decided" ? { isRepeat: true } : Promise.reject(error)));
      setSent(isRepeat ? "late" : "first");
      if (!isRepeat) setTyped(undefined);
      onAnswered();
    });
  const field = (label: string, submit: string, decide: (text: string) => Decision, initial = ""): VNode => (
    <TextForm
      key={label}
      {...{ label, submit, initial }}
      text={texts?.[label] ?? initial}
      onInput={(text) => setTyped({ ...typed, texts: { ...texts, [label]: text } })}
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
  if (wait.kind === "timer" || wait.kind === "signal")
    return isOpen && (wait.deadline ?? Infinity) <= Date.now() ? (
      <Untaken runId={runId} onResumed={onAnswered} />
    ) : null;
  if (sent || !isOpen) {
    const unsent = Object.values(texts ?? {}).join("\n");
    return (
      <div class="stack">
        {sent === "late" && <p role="alert">Someone else was first, and their answer stands.</p>}
        <LiveAnswer runId={runId} waitId={wait.id} />
        {unsent && <pre class="quiet">You had written: {unsent}</pre>}
      </div>
    );
  }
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
      <Steady face={mode}>{controls}</Steady>
      <Problem error={action.error} />
    </div>
  );
}

interface TextFormProps {
  readonly label: string;
  readonly submit: string;
  readonly initial: string;
  readonly text: string;
  readonly isBusy: boolean;
  readonly onInput: (text: string) => void;
  readonly onSubmit: (text: string) => void;
  readonly onCancel: (() => void) | undefined;
}

function TextForm({ label, submit, initial, text, isBusy, onInput, onSubmit, onCancel }: TextFormProps): VNode {
  // The button that opened this form is gone, so the keyboard's focus comes here.
  const [focusOnce] = useState(
    () =>
      (element: HTMLElement | null): void =>
        onCancel ? element?.focus({ preventScroll: true }) : undefined,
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
          onInput={({ currentTarget }) => onInput(currentTarget.value)}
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
