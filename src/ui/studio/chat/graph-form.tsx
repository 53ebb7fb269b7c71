/** Starts a graph. Its state has no schema, so the fields are those of its last run. */
import type { VNode } from "preact";
import type { JsonObject } from "../../../index.ts";
import type { GraphPage } from "../../../server/internal.ts";
import { api, useAction, useApi } from "../api.ts";
import { useKept } from "../kept.ts";
import { goTo } from "../place.ts";
import { Problem, WhenLoaded } from "../states.tsx";
import { type Field, fieldsOf, isState, parseState, stateOf } from "./first-state.ts";
import { useSendOnce } from "./ids.ts";
import type { Program } from "./sidebar.tsx";

export function GraphForm({ program: { name, description } }: { readonly program: Program }): VNode {
  const graph = useApi<GraphPage>(`/studio/api/graphs/${encodeURIComponent(name)}`);
  return (
    <section class="chat-main chat-graph" aria-label="Form">
      <div class="stack">
        <h1>Start {name}</h1>
        {description && <p>{description}</p>}
        <WhenLoaded loaded={graph}>
          {({ lastInput }) => <StateForm name={name} last={isState(lastInput) ? lastInput : {}} />}
        </WhenLoaded>
      </div>
    </section>
  );
}

function StateForm({ name, last }: { name: string; last: JsonObject }): VNode {
  // The state is being written either in fields, or as one JSON text.
  const [written, setWritten] = useKept<Field[] | string>(
    `state ${name}`,
    Object.keys(last).length > 0 ? fieldsOf(last) : "{}",
  );
  const action = useAction();
  const sendOnce = useSendOnce();
  const isJson = typeof written === "string";
  const start = async (): Promise<void> => {
    const input = isJson ? parseState(written) : stateOf(written);
    const run = await sendOnce(JSON.stringify(input), (id) =>
      api<{ id: string }>(`/agents/${encodeURIComponent(name)}/runs`, { body: { id, input } }),
    );
    setWritten(undefined);
    goTo(["run", run.id]);
  };
  const changeForm = async (): Promise<void> => {
    if (!isJson) return setWritten(JSON.stringify(stateOf(written), null, 2));
    const fields = fieldsOf(parseState(written));
    if (fields.length === 0) throw new Error("The state has no keys yet, so there are no fields to show.");
    setWritten(fields);
  };
  return (
    <form
      class="stack"
      onSubmit={(event) => {
        event.preventDefault();
        action.run(start);
      }}
    >
      <p class="quiet">
        {Object.keys(last).length > 0
          ? "This is the graph's first state, filled in from its last run."
          : "Write the graph's first state. Next time, there will be a field for each of its keys."}
      </p>
      {isJson ? (
        <FieldInput field={{ name: "First state", kind: "json", text: written }} onInput={setWritten} />
      ) : (
        written.map((field, index) => (
          <FieldInput
            key={field.name}
            field={field}
            onInput={(text) => setWritten(written.with(index, { ...field, text }))}
          />
        ))
      )}
      <Problem error={action.error} />
      <div class="row">
        <button type="submit" class="primary" disabled={action.isBusy}>
          Start
        </button>
        <button type="button" onClick={() => action.run(changeForm)}>
          {isJson ? "Edit as fields" : "Edit as JSON"}
        </button>
      </div>
    </form>
  );
}

function FieldInput({ field, onInput }: { field: Field; onInput: (text: string) => void }): VNode {
  const { name, kind, text } = field;
  if (kind === "boolean") {
    return (
      <label class="row">
        <input
          type="checkbox"
          checked={text === "true"}
          onChange={({ currentTarget }) => onInput(String(currentTarget.checked))}
        />
        {name}
      </label>
    );
  }
  return (
    <label class="chat-field">
      <span>
        {name} <small class="quiet">{kind === "json" ? "JSON" : kind}</small>
      </span>
      {kind === "number" ? (
        <input value={text} onInput={({ currentTarget }) => onInput(currentTarget.value)} />
      ) : (
        <textarea
          class={kind === "json" ? "code" : ""}
          spellcheck={kind === "text"}
          value={text}
          onInput={({ currentTarget }) => onInput(currentTarget.value)}
        />
      )}
    </label>
  );
}
