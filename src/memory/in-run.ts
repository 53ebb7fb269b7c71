/** What memory and documents need of the run that they are used in. */
import { redactText } from "../core/internal.ts";
import { type Context, extractText, type ThisRun } from "../index.ts";
import { Masking, scopeOf } from "../runs/internal.ts";

/** The text as it may be stored: redacted, and with the providers' keys masked. */
export function storable(context: Context, text: string): string {
  const { redactors = [], run } = scopeOf(context)?.env ?? {};
  return (run?.journal?.masking ?? new Masking()).mask({ text: redactText(redactors, text) }).text;
}

export function warn(context: Context, text: string): void {
  scopeOf(context)?.emit({ type: "warning", text });
}

/** A fork, an eval's trial and a replay are experiments, which must leave an owner's memory as it is. */
export function isExperiment(context: Context): boolean {
  const { journal } = scopeOf(context)?.env.run ?? {};
  const { forkedFrom, origins = [] } = journal?.past.header ?? {};
  return journal?.isReadOnly === true || forkedFrom !== undefined || origins.length > 0;
}

export function nowIn(context: Context): number {
  return scopeOf(context)?.env.run.clock.now() ?? Date.now();
}

/** Gives a function that returns the prompts that have come since it was last called. */
export function newPromptsOf({ prompts }: ThisRun): () => { id: string; text: string }[] {
  let seen = 0;
  return () => {
    const fresh = prompts.slice(seen);
    seen = prompts.length;
    return fresh.map(({ id, message }) => ({ id, text: extractText(message) }));
  };
}

/**
 * Looks something up as a step, before a turn. It gives nothing for a turn that an earlier process took without that
 * step, as the extension has been added since.
 */
export async function lookUpFor<T>(turn: Context, key: string, lookUp: () => Promise<T>): Promise<T | undefined> {
  const scope = scopeOf(turn);
  const steps = scope?.env.run.journal?.past.steps;
  const wasTaken = scope && steps?.has(scope.path.replace(/[^/]+$/, "model")) && !scope.has(key);
  return wasTaken ? undefined : turn.step<T>(key, lookUp, { readOnly: true });
}
