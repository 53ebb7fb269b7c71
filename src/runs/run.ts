import { follow } from "../util/abort.ts";
import type { RunEvent } from "../core/event.ts";
import type { Outcome } from "../core/outcome.ts";
import { runIdFor } from "./drive.ts";
import type { RunOptions } from "./program.ts";
import { Broadcast } from "../util/queue.ts";

/** A run under way. Each reader gets all of its events, and leaving that loop early does not stop the run. */
export interface Run<Answer> extends AsyncIterable<RunEvent> {
  readonly id: string;
  /** Never rejects. */
  readonly outcome: Promise<Outcome<Answer>>;
  cancel(): void;
}

type Launch<Options, Answer> = (options: Options) => Promise<Outcome<Answer>>;

export function startRun<Options extends RunOptions, Answer>(
  options: Options,
  launch: Launch<Options, Answer>,
): Run<Answer> {
  const id = runIdFor(options);
  const events = new Broadcast<RunEvent>();
  const onEvent = (event: RunEvent): void => (events.push(event), options.onEvent?.(event));
  const { outcome, cancel } = cancellable({ ...options, runId: id, onEvent }, launch);
  return { id, outcome: outcome.finally(() => events.close()), cancel, [Symbol.asyncIterator]: () => events.read() };
}

export function cancellable<Options extends RunOptions, Answer>(
  options: Options,
  launch: Launch<Options, Answer>,
): { outcome: Promise<Outcome<Answer>>; cancel: () => void } {
  const controller = new AbortController();
  const unlink = options.signal && follow(controller, options.signal);
  const outcome = launch({ ...options, signal: controller.signal });
  return { outcome: unlink ? outcome.finally(unlink) : outcome, cancel: () => controller.abort() };
}
