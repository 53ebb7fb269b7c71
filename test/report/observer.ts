import { AsyncLocalStorage } from "node:async_hooks";
import type { RunEvent } from "agentlite";
import type { MockCall } from "agentlite/testing";
import type { Interceptor, Scope } from "../../src/journal/scope.ts";
import { Store } from "../../src/runs/store.ts";
import { watchWrites } from "../../src/testing/watch-writes.ts";

/** Watches a run from inside its processes, and so knows what happened without reading the journal. */
export class Observer {
  readonly statuses = new Map<string, string>();
  readonly requests = new Map<string, MockCall>();
  /** The earlier status of each nested run that was entered again, until something new is stored in it. */
  readonly beforeEntry = new Map<string, string>();
  isDead = false;
  /** How the bodies of steps have ended. That counts once the process has lived to store it. */
  readonly #unstored = new Map<string, string>();
  readonly #step = new AsyncLocalStorage<string>();

  /** The store as a process sees it, which dies just before the write with this number. */
  newProcess(store: Store, deathAt?: number | null): Store {
    let writes = 0;
    this.isDead = false;
    this.#unstored.clear();
    const backend = watchWrites(store.backend, (write, label) => {
      if ((this.isDead ||= ++writes === deathAt)) throw new Error("died");
      const [type = "", key = ""] = label.split(" ");
      for (const path of this.beforeEntry.keys()) if (`${key}/`.startsWith(`${path}/`)) this.beforeEntry.delete(path);
      if (type === "started") this.statuses.set(key, "crashed");
      if (type === "started") this.requests.delete(key);
      // Another branch may die between this write and the event of the run's start.
      if (type === "nested" && !this.statuses.has(key)) this.statuses.set(key, "crashed");
      if (type === "waiting") this.statuses.set(key, "paused");
      // A call that is given a result without being entered is reported to the model as an error.
      if (/^(finished|failed|suspended|interrupted|nested_ended)$/.test(type)) {
        this.statuses.set(key, this.#unstored.get(key) ?? "failed");
      }
      return write();
    });
    return new Store(backend, () => this.#intercept);
  }

  /** Gives the key of the step that has made the request. */
  sawRequest(call: MockCall): string {
    const key = this.#step.getStore()!;
    if (!this.isDead) this.requests.set(key, call);
    return key;
  }

  readonly onEvent = (event: RunEvent): void => {
    if (this.isDead || event.path === "") return;
    // A paused or stopped run that is entered again is under way, until it ends anew.
    const earlier = this.statuses.get(event.path);
    const isUnderWay = [undefined, "paused", "stopped"].includes(earlier);
    if ((event.type === "run_start" || event.type === "run_resume") && isUnderWay) {
      this.statuses.set(event.path, "crashed");
      if (earlier) this.beforeEntry.set(event.path, earlier);
    }
    if (event.type !== "run_end") return;
    this.beforeEntry.delete(event.path);
    const status = event.code === "cancelled" ? "cancelled" : event.status;
    this.#unstored.set(event.path, status);
    this.statuses.set(event.path, status);
  };

  readonly #intercept: Interceptor = async (step, scope, body) => {
    if (step.kind === "wait") return undefined;
    try {
      const value = await this.#step.run(scope.path, body);
      const isError = step.kind === "tool" && Reflect.get(Object(value), "isError") === true;
      const isCutShort = scope.signal.aborted && (scope.frame.interrupted || step.kind === "node");
      this.#ended(scope, isCutShort ? "interrupted" : isError ? "failed" : "done");
      return value;
    } catch (error) {
      this.#ended(scope, scope.signal.aborted ? "interrupted" : "failed");
      throw error;
    }
  };

  #ended({ path, frame }: Scope, status: string): void {
    this.#unstored.set(path, frame.halt?.status ?? status);
  }
}
