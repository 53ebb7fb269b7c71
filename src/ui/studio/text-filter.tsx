import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { changeQuery, type Query } from "./place.ts";

const TYPING_MS = 250;

interface Props {
  readonly name: string;
  readonly label: string;
  readonly hint?: string;
  readonly query: Query;
}

export function TextFilter({ name, label, hint, query }: Props): VNode {
  const applied = query[name] ?? "";
  const [typed, setTyped] = useState(applied);
  useEffect(() => setTyped((before) => (before.trim() === applied ? before : applied)), [applied]);
  useEffect(() => {
    if (typed.trim() === applied) return undefined;
    const timer = setTimeout(() => changeQuery({ [name]: typed.trim(), after: undefined }), TYPING_MS);
    return () => clearTimeout(timer);
  }, [typed]);
  return (
    <label>
      {label}
      <input
        type="search"
        placeholder={hint ?? "any"}
        value={typed}
        onInput={({ currentTarget }) => setTyped(currentTarget.value)}
      />
    </label>
  );
}
