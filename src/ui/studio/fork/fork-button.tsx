/** Tries a run again from one step, with another result or another model. */
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { actsAfter, editableResult, type Item } from "../../report/page/index.ts";
import { api, useAction } from "../api.ts";
import { Dialog } from "../dialog.tsx";
import { useKept } from "../kept.ts";
import { parseJson } from "../parse-json.ts";
import { goTo } from "../place.ts";
import type { LiveRun } from "../runs/use-run.ts";
import { Problem } from "../states.tsx";

const STEP_KINDS: readonly Item["kind"][] = ["model", "tool", "node", "step"];

interface Props {
  readonly live: LiveRun;
  readonly item: Item;
  readonly models: readonly string[];
}

export function ForkButton(props: Props): VNode | null {
  const { live, item } = props;
  const [isOpen, setOpen] = useState(false);
  const isStep = live.records.some((record) => record.type === "step_start" && record.key === item.key);
  if (!isStep || !STEP_KINDS.includes(item.kind)) return null;
  return (
    <>
      <button type="button" onClick={() => setOpen(true)}>
        Fork here…
      </button>
      {isOpen && (
        <Dialog title={`Fork at ${item.key}`} onClose={() => setOpen(false)}>
          {live.cannotRun ? <p class="notice">{live.cannotRun}</p> : <ForkForm {...props} />}
        </Dialog>
      )}
    </>
  );
}

function ForkForm({ live, item, models }: Props): VNode {
  const before = editableResult(item);
  const isText = typeof before === "string";
  const [isChanged, setChanged] = useKept(`fork changes ${live.run.id} ${item.key}`, false);
  const [text, setText] = useKept(`fork ${live.run.id} ${item.key}`, isText ? before : JSON.stringify(before, null, 2));
  const [model, setModel] = useState("");
  const [asksFirst, setAsksFirst] = useState(true);
  const action = useAction();
  const start = async (): Promise<void> => {
    const value = isChanged ? (isText ? text : parseJson(text)) : undefined;
    const body = { at: item.key, value, model: model || undefined, asksFirst };
    const { id } = await api<{ id: string }>(`/runs/${encodeURIComponent(live.run.id)}/fork`, { body });
    goTo(["compare", id]);
  };
  return (
    <form
      class="stack fork-form"
      onSubmit={(event) => {
        event.preventDefault();
        action.run(start);
      }}
    >
      <p class="quiet">
        A new run begins at this step. No step that had ended before it runs again, and the original stays as it is.
      </p>
      <label class="choice">
        <input type="radio" name="how" checked={!isChanged} onChange={() => setChanged(false)} /> Do this step again
      </label>
      <label class="choice">
        <input type="radio" name="how" checked={isChanged} onChange={() => setChanged(true)} /> Change its result
      </label>
      {isChanged && (
        <label>
          {isText ? "Result" : "Result, as JSON"}
          <textarea class="code" rows={6} value={text} onInput={({ currentTarget }) => setText(currentTarget.value)} />
        </label>
      )}
      <label>
        Model
        <select value={model} onChange={({ currentTarget }) => setModel(currentTarget.value)}>
          <option value="">As in the original</option>
          {models.map((name) => (
            <option key={name}>{name}</option>
          ))}
        </select>
      </label>
      <Warning {...actsAfter(live.records, item.key, { isRedone: !isChanged })} />
      <label class="choice">
        <input type="checkbox" checked={asksFirst} onChange={() => setAsksFirst(!asksFirst)} /> Ask me before each one
        acts
      </label>
      <Problem error={action.error} />
      <div class="row">
        <button type="submit" class="primary" disabled={action.isBusy}>
          Start the fork
        </button>
      </div>
    </form>
  );
}

function Warning({ again, others, nodes }: ReturnType<typeof actsAfter>): VNode {
  return (
    <div class="notice stack" role="note">
      {again.length > 0 ? (
        <p>
          These ran from here on, and could act again: <b>{again.join(", ")}</b>.
        </p>
      ) : (
        <p>No tool ran from here on in the original.</p>
      )}
      {others.length > 0 && <p>The model could also call: {others.join(", ")}.</p>}
      {nodes.length > 0 && <p>These nodes could run again: {nodes.join(", ")}.</p>}
    </div>
  );
}
