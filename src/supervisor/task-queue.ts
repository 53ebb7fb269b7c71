import { refusal, unknown } from "./refusal.ts";

export interface NewTask {
  readonly subject: string;
  readonly description?: string;
  readonly blockedBy?: readonly string[];
  /** The agent that it is dispatched to, with `prompt`. */
  readonly agent?: string;
  readonly prompt?: string;
}

export interface Task extends NewTask {
  readonly id: string;
  readonly status: "pending" | "blocked" | "in_progress" | "completed" | "failed";
  readonly blockedBy: readonly string[];
  readonly result?: string;
}

/** Tasks that wait for each other. A task is a snapshot; ask again for its new state. */
export class TaskQueue {
  readonly #tasks = new Map<string, Task>();
  readonly #dependents = new Map<string, Set<string>>();
  /** How many of each task's dependencies are not completed. */
  readonly #open = new Map<string, number>();

  /** Ids count up from "1". */
  create(task: NewTask): Task {
    const id = String(this.#tasks.size + 1);
    if (!task.subject?.trim()) throw refusal("A task needs a subject.");
    if (task.agent !== undefined && !task.prompt?.trim()) throw refusal("A task with an agent needs a prompt.");
    const blockedBy = [...new Set(task.blockedBy)];
    for (const other of blockedBy) this.#checkDependency(id, other);
    this.#tasks.set(id, { ...task, id, status: "pending", blockedBy });
    for (const other of blockedBy) this.#link(id, other);
    return this.#known(id);
  }

  /** Makes a task that has not begun wait for another. */
  addDependency(id: string, other: string): void {
    const { status, blockedBy } = this.#known(id);
    if (status !== "pending" && status !== "blocked") throw refusal(`Task ${id} is already ${status}.`);
    this.#checkDependency(id, other);
    if (this.#allDependents(id).includes(other))
      throw refusal(`Task ${other} already waits for task ${id}, so that would be a cycle.`);
    if (blockedBy.includes(other)) return;
    this.#update(id, { blockedBy: [...blockedBy, other] });
    this.#link(id, other);
  }

  get(id: string): Task | undefined {
    return this.#tasks.get(id);
  }

  /** In numeric order. */
  list(): Task[] {
    return [...this.#tasks.values()];
  }

  /** Nothing, unless the task is runnable and nobody has claimed it. */
  claim(id: string): Task | undefined {
    return this.get(id)?.status === "pending" ? this.#update(id, { status: "in_progress" }) : undefined;
  }

  /** Gives the ids that this makes runnable. */
  complete(id: string, result?: string): string[] {
    if (!this.#end(id, "completed", result)) return [];
    const freed = [...(this.#dependents.get(id) ?? [])].filter((each) => {
      this.#open.set(each, this.#open.get(each)! - 1);
      return (
        this.#open.get(each) === 0 &&
        this.#known(each).status === "blocked" &&
        this.#update(each, { status: "pending" })
      );
    });
    return freed.sort(byNumber);
  }

  /** Gives the ids that stay blocked because of it. */
  fail(id: string, reason?: string): string[] {
    return this.#end(id, "failed", reason)
      ? this.#allDependents(id).filter((each) => this.#known(each).status === "blocked")
      : [];
  }

  #end(id: string, status: "completed" | "failed", result: string | undefined): boolean {
    const now = this.get(id)?.status;
    if (now === "completed" || now === "failed" || (now === "blocked" && status === "completed"))
      throw refusal(`Task ${id} is ${now}.`);
    return now !== undefined && Boolean(this.#update(id, { status, result }));
  }

  #checkDependency(id: string, other: string): void {
    if (other === id) throw refusal(`Task ${id} cannot wait for itself.`);
    this.#known(other);
  }

  #link(id: string, other: string): void {
    if (this.#known(other).status === "completed") return;
    this.#dependents.set(other, (this.#dependents.get(other) ?? new Set<string>()).add(id));
    this.#open.set(id, (this.#open.get(id) ?? 0) + 1);
    this.#update(id, { status: "blocked" });
  }

  #allDependents(id: string): string[] {
    const found = new Set(this.#dependents.get(id));
    for (const each of found) for (const next of this.#dependents.get(each) ?? []) found.add(next);
    return [...found].sort(byNumber);
  }

  #known(id: string): Task {
    const task = this.get(id);
    if (task) return task;
    throw unknown("task", id, [...this.#tasks.keys()]);
  }

  #update(id: string, change: Partial<Task>): Task {
    const task = { ...this.#known(id), ...change };
    this.#tasks.set(id, task);
    return task;
  }
}

function byNumber(a: string, b: string): number {
  return Number(a) - Number(b);
}
