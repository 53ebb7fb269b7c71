import type { VNode } from "preact";
import { changeQuery, type Query } from "./place.ts";

interface Props {
  readonly name: string;
  readonly label: string;
  readonly choices: readonly string[];
  readonly query: Query;
  /** What no choice is called. */
  readonly none?: string;
}

export function Choice({ name, label, choices, query, none = "any" }: Props): VNode {
  const chosen = query[name] ?? "";
  return (
    <label>
      {label}
      <select
        value={chosen}
        onChange={({ currentTarget }) => changeQuery({ [name]: currentTarget.value, after: undefined })}
      >
        <option value="">{none}</option>
        {[...new Set([...choices, chosen])].filter(Boolean).map((choice) => (
          <option key={choice}>{choice}</option>
        ))}
      </select>
    </label>
  );
}
