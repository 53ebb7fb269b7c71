/** An edit that does not fit its tool would use the approval up, and the call would fail. So it is refused first. */
import type { Decision, Wait } from "../index.ts";
import { compileSchema } from "../core/internal.ts";
import { isRecord } from "../util/index.ts";
import type { RunFold } from "../views/internal.ts";
import { HttpError } from "./http-error.ts";

/** The schema is the one that the model was last given, so this needs no program. */
export async function checkEdit(fold: RunFold, wait: Wait, decision: Decision): Promise<void> {
  const edited = isRecord(decision) && decision.approved === true ? decision.arguments : undefined;
  if (wait.kind !== "approval" || edited === undefined) return;
  const parameters = fold.schemaFor(wait);
  const checked = await checkWith(parameters, edited);
  if (checked?.ok === false)
    throw new HttpError(400, "invalid_decision", `The arguments do not fit "${wait.name}":\n${checked.error}`);
}

/** A schema that cannot be used here is left to the tool's own check. */
async function checkWith(
  schema: unknown,
  value: unknown,
): Promise<{ ok: true } | { ok: false; error: string } | undefined> {
  try {
    return isRecord(schema) ? await compileSchema(schema, "The tool's input").check(value) : undefined;
  } catch {
    return undefined;
  }
}
