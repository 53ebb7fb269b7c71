import { extractText, type Message, type RunRecord } from "../../index.ts";
import { describeStop } from "../../core/internal.ts";
import type { Shape } from "../../graph/internal.ts";
import { addUsage, enclosing } from "../../runs/internal.ts";
import { describe } from "./describe.ts";
import { viewGraph } from "./graph-view.ts";
import { formatDuration, type Item, type Status } from "./model.ts";
import { problemIn } from "./problems.ts";
import { resultOf } from "./result.ts";
import { settleStatuses, statusOfEnd, statusOfWait } from "./status.ts";

type StepEnd = Extract<RunRecord, { type: "step_end" }>;

const STATUSES: Record<StepEnd["status"], Status> = {
  finished: "done",
  failed: "failed",
  suspended: "paused",
  interrupted: "interrupted",
};

const RESUMED_AFTER: Partial<Record<Status, string>> = { running: "a crash", paused: "a pause", failed: "a failure" };

/** Folds a run's records into a tree, in time linear in their number. `status` is the run's. */
export function buildTree(records: readonly RunRecord[], status: Status): Item {
  const tree = new Tree();
  let downMs = records[0]?.at ?? 0;
  let lastAt = downMs;
  for (const record of records) {
    const awayMs = record.type === "run_resume" ? record.at - lastAt : 0;
    downMs += awayMs;
    if (!isFromOutside(record)) lastAt = record.at;
    tree.add(record, Math.max(0, lastAt - downMs), awayMs);
  }
  return tree.finish(status, status === "running" ? Date.now() - downMs : undefined);
}

/** These may be written while no process has the run. */
function isFromOutside({ type }: RunRecord): boolean {
  return ["wait_end", "signal", "step_aside", "run_queued", "run_dropped", "notified", "feedback"].includes(type);
}

function keyOf(record: RunRecord): string {
  if (record.type === "wait") return record.wait.id;
  if (record.type === "wait_end") return record.id;
  if (record.type === "signal") return `:signal-${record.seq}`;
  if (record.type === "feedback") return `:feedback-${record.seq}`;
  if (record.type === "step_aside") return `:aside-${record.seq}`;
  if (record.type === "come_back") return `${record.turn}/:back-${record.seq}`;
  return "key" in record ? record.key : "";
}

function causeOf({ error, reason }: Pick<StepEnd, "error" | "reason">): string | undefined {
  return error?.message ?? (reason && describeStop(reason));
}

class Tree {
  readonly #root: Item = {
    key: "",
    kind: "run",
    label: "",
    summary: "",
    status: "running",
    start: 0,
    end: 0,
    children: [],
  };
  readonly #items = new Map([["", this.#root]]);
  readonly #open = new Set<Item>();
  readonly #shapes = new Map<Item, Shape>();
  /** The nested runs whose ending is recorded, and which have done nothing since. */
  readonly #ended = new Set<Item>();

  add(record: RunRecord, now: number, awayMs: number): void {
    const key = keyOf(record);
    const item = this.#at(key, now);
    for (const path of isFromOutside(record) ? [] : [...enclosing(key), key]) {
      const active = this.#at(path, now);
      active.end = now;
      if (this.#ended.delete(active)) active.error = undefined;
    }
    switch (record.type) {
      case "run_start":
      case "nested_run":
        // A graph wrote the shape.
        if (record.shape) this.#shapes.set(item, record.shape as Shape);
        return void Object.assign(item, { kind: "run", label: record.name, input: record.input });
      case "run_resume": {
        const summary = `${formatDuration(awayMs)} after ${RESUMED_AFTER[item.status] ?? "a stop"}`;
        this.#closeAll("crashed");
        item.status = "running";
        item.error = undefined;
        return void Object.assign(this.#at(`:resumed-${record.seq}`, now), {
          kind: "resume",
          label: "resumed",
          summary,
        });
      }
      case "run_end":
        return void Object.assign(item, { status: record.status, value: record.answer, error: record.error?.message });
      case "nested_end":
        this.#ended.add(item);
        return void Object.assign(item, { status: statusOfEnd(record), error: causeOf(record) });
      case "step_start":
        (item.attempts ??= []).push({ start: now, end: now, status: "running" });
        this.#open.add(item);
        return void Object.assign(item, {
          kind: record.kind,
          label: record.name ?? item.label,
          input: record.input,
          status: "running",
          error: undefined,
          reply: undefined,
          sent: record.sent,
          isHooked: record.hooked,
        });
      case "step_end":
        return this.#endStep(item, record, now);
      case "note":
        return void Object.assign(item, { kind: "note", value: record.value });
      case "progress":
        return void Object.assign(item, { kind: "note", label: record.name, value: record.data });
      case "signal":
        return void Object.assign(item, { kind: "note", label: `signal ${record.channel}`, value: record.value });
      case "step_aside":
        return void Object.assign(item, {
          kind: "note",
          label: "stepped aside",
          value: "A later message took the session.",
        });
      case "come_back":
        return void Object.assign(item, {
          kind: "note",
          label: "came back",
          value: record.messages.map(extractText).join("\n"),
          returned: record,
        });
      case "feedback":
        return void Object.assign(item, {
          kind: "note",
          label: `rated ${record.rating}`,
          value: record.comment,
          given: { by: record.by, at: record.at },
        });
      case "notified":
      case "run_queued":
      case "run_dropped":
      case "answer_refused":
        return;
      case "wait":
        return void Object.assign(item, { kind: "wait", input: record.wait, status: "paused" });
      case "wait_end":
        return void Object.assign(item, {
          value: record.decision ?? (record.hasSignal ? "received" : "expired"),
          status: statusOfWait(item, record.decision),
          given: record.decision === undefined ? undefined : { by: record.by, at: record.at },
        });
    }
  }

  /** `now` is given for a run that is still going. */
  finish(status: Status, now: number | undefined): Item {
    if (now !== undefined)
      for (const { key } of [this.#root, ...this.#open])
        for (const path of enclosing(key)) this.#at(path, now).end = now;
    this.#closeAll(status === "running" ? "running" : "crashed");
    this.#root.status = status;
    settleStatuses(this.#root, { ended: this.#ended, shapes: this.#shapes });
    // Children come after their parents, so each is complete when its parent looks at it.
    for (const item of [...this.#items.values()].reverse()) {
      if (item.attempts?.length === 1) delete item.attempts;
      Object.assign(item, describe(item));
      item.problem = problemIn(item);
      if (item.kind !== "run") continue;
      item.graph = viewGraph(item, this.#shapes.get(item));
      Object.assign(item, resultOf(item));
    }
    return this.#root;
  }

  #endStep(item: Item, end: StepEnd, now: number): void {
    const { error, reason, value, route, retries, usage } = end;
    const status = error ? "failed" : reason ? "stopped" : STATUSES[end.status];
    const ending = { status, end: now, error: causeOf(end) };
    // A step that a crash cut short may be given a result without another attempt.
    if (this.#open.has(item)) Object.assign(item.attempts?.at(-1) ?? {}, ending);
    Object.assign(item, ending, { value, route });
    // These errors are stored with the reply that was cut off, and with the places of what was refused.
    item.reply = error?.code === "reply_unfinished" ? (error.fields?.reply as Message | undefined) : undefined;
    item.isWithheld = end.facts?.isWithheld;
    item.refusedParts = error?.code === "content_refused" ? (error.fields?.places as Item["refusedParts"]) : undefined;
    if (retries) item.retries = [...(item.retries ?? []), ...retries];
    this.#open.delete(item);
    if (!usage) return;
    for (const path of [...enclosing(item.key), item.key]) {
      const outer = this.#at(path, now);
      outer.usage = outer.usage ? addUsage(outer.usage, usage) : usage;
    }
  }

  #closeAll(status: Status): void {
    for (const item of this.#open) {
      item.end = this.#root.end;
      Object.assign(item.attempts?.at(-1) ?? {}, { status, end: item.end });
      item.status = status;
    }
    this.#open.clear();
  }

  #at(key: string, now: number): Item {
    const known = this.#items.get(key);
    if (known) return known;
    const parent = this.#at(enclosing(key).at(-1)!, now);
    const label = key.slice(key.lastIndexOf("/") + 1).replace(/%(25|2F|3A)/g, decodeURIComponent);
    const item: Item = { key, kind: "group", label, summary: "", status: "done", start: now, end: now, children: [] };
    parent.children.push(item);
    this.#items.set(key, item);
    return item;
  }
}
