/** Our own tools that change nothing outside the run, so that a fork need not ask before them. */
const HARMLESS = new WeakSet<object>();

/** Marks a tool's `run`. The tools and steps inside it still count for themselves. */
export function cannotAct<Body extends object>(body: Body): Body {
  HARMLESS.add(body);
  return body;
}

function canAct(body: object): boolean {
  return !HARMLESS.has(body);
}

export function toolCanAct({ readOnly, run }: { readonly readOnly?: boolean; readonly run: object }): boolean {
  return readOnly !== true && canAct(run);
}
