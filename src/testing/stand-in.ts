import { parseReply } from "../core/internal.ts";
import { reviveError, type Scope } from "../runs/internal.ts";
import type { RecordedStep } from "./recording.ts";

/** Runs a model step with its recorded reply in the provider's place, so that events and spend happen as they did. */
export function playModel({ value, error }: RecordedStep, scope: Scope, body: () => unknown): unknown {
  scope.standIn = () => {
    if (error && !error.fields?.reply) throw reviveError(error);
    return parseReply(error ? error.fields?.reply : value);
  };
  return body();
}
