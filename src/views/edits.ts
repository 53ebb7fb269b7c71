/** A tool drops a field that it does not know. So an edit with a mistyped name would run the call as it was. */
import { ConfigError } from "../core/errors.ts";
import type { Decision } from "../core/outcome.ts";
import { isRecord } from "../util/json.ts";
import { didYouMean } from "../util/text.ts";
import { list, record } from "../util/wire-values.ts";
import type { RunFold } from "./run-fold.ts";

export function checkEditedNames(fold: RunFold, waitId: string, decision: Decision): void {
  const { wait, isOpen } = fold.waits.get(waitId) ?? {};
  if (wait?.kind !== "approval" || !isOpen || !isRecord(decision) || decision.approved !== true) return;
  const fault = unknownIn(decision.arguments, { schema: fold.schemaFor(wait), asked: wait.arguments });
  if (fault) throw new ConfigError("invalid_decision", `"${wait.name}" has no ${fault} Nothing was approved.`);
}

function unknownIn(edited: unknown, { schema, asked }: { schema: unknown; asked: unknown }): string | undefined {
  const choices = [schema, ...list(record(schema).anyOf), ...list(record(schema).oneOf)].map(record);
  if (Array.isArray(edited)) {
    const items = choices.find((each) => each.items)?.items;
    return edited.map((each, index) => unknownIn(each, { schema: items, asked: list(asked)[index] })).find(Boolean);
  }
  if (!isRecord(edited)) return undefined;
  const fields: Record<string, unknown> = Object.assign({}, ...choices.map(({ properties }) => properties));
  const takesOthers = choices.some((each) => each.additionalProperties ?? each.patternProperties ?? each.allOf);
  const isClosed = Object.keys(fields).length > 0 && !takesOthers;
  for (const [name, value] of Object.entries(edited)) {
    if (isClosed && !Object.hasOwn(fields, name) && !Object.hasOwn(record(asked), name))
      return `field "${name}".${didYouMean(name, Object.keys(fields))}`;
    const inside = unknownIn(value, { schema: fields[name], asked: record(asked)[name] });
    if (inside) return inside;
  }
  return undefined;
}
