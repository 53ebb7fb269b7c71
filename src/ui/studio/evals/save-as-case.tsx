/** Turns a run into a line for a file of cases. The server writes no file. */
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Case } from "../../../evals/index.ts";
import { text } from "../../../util/index.ts";
import { useAction, useApi } from "../api.ts";
import { Dialog } from "../dialog.tsx";
import { useKept } from "../kept.ts";
import { Problem, WhenLoaded } from "../states.tsx";

export function SaveAsCase({ runId }: { readonly runId: string }): VNode {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <button type="button" onClick={() => setOpen(true)}>
        Save as a case
      </button>
      {isOpen && <CaseDialog runId={runId} onClose={() => setOpen(false)} />}
    </>
  );
}

function CaseDialog({ runId, onClose }: { runId: string; onClose: () => void }): VNode {
  const loaded = useApi<Case>(`/studio/api/runs/${encodeURIComponent(runId)}/case`);
  return (
    <Dialog title="Save as a case" onClose={onClose}>
      <div class="save-as-case stack">
        <WhenLoaded loaded={loaded}>{(made) => <CaseForm made={made} />}</WhenLoaded>
      </div>
    </Dialog>
  );
}

function CaseForm({ made }: { made: Case }): VNode {
  const [name, setName] = useKept(`case name ${made.id}`, made.id);
  const wasText = made.expected === undefined || typeof made.expected === "string";
  const [typed, setTyped] = useKept(`case ${made.id}`, wasText ? text(made.expected) : JSON.stringify(made.expected));
  const [isJson, setIsJson] = useKept(`case as JSON ${made.id}`, !wasText);
  const [copied, setCopied] = useState<string>();
  const copying = useAction();
  const id = name.trim() || made.id;
  const { expected, error } = expectedOf(typed, isJson);
  const { id: _runId, expected: _expected, input, ...rest } = made;
  const line = `${JSON.stringify({ id, input, expected, ...rest })}\n`;
  const copy = async (): Promise<void> => {
    // A page that is not served securely has no clipboard.
    await Promise.resolve()
      .then(() => navigator.clipboard.writeText(line))
      .catch(() =>
        Promise.reject(new Error("The browser does not allow copying here. Select the line, or download it.")),
      );
    setCopied(line);
  };
  return (
    <>
      <label class="field">
        Name
        <input value={name} onInput={({ currentTarget }) => setName(currentTarget.value)} />
      </label>
      <label class="field">
        Expected answer
        <textarea rows={3} value={typed} onInput={({ currentTarget }) => setTyped(currentTarget.value)} />
      </label>
      <label class="row">
        <input type="checkbox" checked={isJson} onChange={() => setIsJson(!isJson)} />
        Read it as JSON
      </label>
      <label class="field">
        Line for your file of cases
        <textarea class="line" rows={6} readOnly value={error ? "" : line} />
      </label>
      <p class="quiet">Known secrets are taken out. Read the line for anything else that is private.</p>
      <Problem error={error ?? copying.error} />
      <div class="row">
        <button type="button" class="primary" disabled={Boolean(error)} onClick={() => copying.run(copy)}>
          Copy
        </button>
        <button type="button" disabled={Boolean(error)} onClick={() => download(`${id}.jsonl`, line)}>
          Download .jsonl
        </button>
        <span class="quiet" role="status">
          {copied === line && "Copied."}
        </span>
      </div>
    </>
  );
}

function expectedOf(typed: string, isJson: boolean): { expected?: unknown; error?: Error } {
  if (typed.trim() === "") return {};
  try {
    return { expected: isJson ? JSON.parse(typed) : typed };
  } catch {
    return { error: new Error("The expected answer is not valid JSON.") };
  }
}

export function download(name: string, content: string): void {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([content], { type: "application/jsonl" }));
  link.download = name;
  link.click();
}
