import { type AgentRun, type Context, extractText, type Hooks, type Json, type JsonObject } from "../index.ts";
import { hasBegun } from "../agent/internal.ts";
import { describeStop } from "../core/internal.ts";
import { follow, list, MAX_DELAY_MS, onAbort, text } from "../util/index.ts";
import { Frame, type Halt, Scope, scopeOf, toError } from "../runs/internal.ts";
import { MAIL_FIRST, reminder } from "./prompts.ts";
import { type Child, type ChildEnd, ROOT, type SupervisorLimits } from "./supervisor.ts";
import { type Move, TeamState } from "./team-state.ts";

/** Starts a child's agent, nested in the scope. */
type Launch = (child: Child, scope: Scope, teamRun: TeamRun) => Pick<AgentRun<unknown>, "outcome" | "history">;

/** The run or the turn that a hook was called for. A team's keys are part of the stored format, and lie directly there. */
export function scopeAround(context: Context): Scope {
  return scopeOf(context)!.parent!;
}

interface Waiter {
  readonly member: string;
  readonly isReady: () => boolean;
  readonly settle: (isReady: boolean) => void;
}

/** A team while it runs: it records each move, starts and stops children to match the state, and wakes those who wait. */
export class TeamRun {
  readonly state = new TeamState();
  readonly #scope: Scope;
  readonly #launch: Launch;
  /** The results of the moves that an earlier process made, by key. */
  readonly #made = new Map<string, JsonObject>();
  readonly #running = new Map<string, { controller: AbortController; done: Promise<void> }>();
  readonly #waiters = new Set<Waiter>();
  readonly #abort = new AbortController();
  /** Pauses and limits that children have met. */
  readonly #halts = new Map<string, Halt>();
  #awaitsPerson = false;
  #rootState: "working" | "paused" | "gone" = "working";

  constructor(scope: Scope, launch: Launch) {
    this.#scope = scope;
    this.#launch = launch;
  }

  /** Runs the root's loop, and returns once no child is running. */
  async lead<T>(limits: SupervisorLimits, loop: () => Promise<T>): Promise<T> {
    const scope = this.#scope;
    const { journal } = scope.env.run;
    // Each value under this path was written by `move`.
    for (const note of journal?.past.notes.get(scope.path) ?? [])
      this.#made.set(note.key, this.state.apply(journal?.masking.reveal(note).value as Move));
    const unlink = follow(this.#abort, scope.signal);
    try {
      // The limits are the run's, so that its moves add up the same under later code.
      await this.move(scope, "team", { type: "begin", by: ROOT, limits });
      this.#reconcile();
      return await loop();
    } finally {
      // A pause lets the children go on as far as they can. Any other end stops them, and a resume starts them again.
      this.#rootState = scope.frame.halt?.status === "paused" ? "paused" : "gone";
      if (this.#rootState === "gone") this.#abort.abort();
      this.#wake();
      while (this.#running.size > 0) await Promise.all(Array.from(this.#running.values(), ({ done }) => done));
      unlink();
      for (const halt of this.#halts.values())
        if (this.#rootState === "paused" || halt.status === "failed") scope.frame.raise(halt);
    }
  }

  /** Decides and records in one go, so the journal has the moves in the order in which they were decided. */
  async move(scope: Scope, name: string, move: Move): Promise<JsonObject> {
    const key = scope.claim(name);
    const made = this.#made.get(key);
    if (made) return made;
    scope.checkLive(key);
    const result = this.state.apply(move);
    // A move is plain JSON.
    const written = scope.env.run.journal?.append({ type: "noted", key, owner: this.#scope.path, value: move as Json });
    this.#reconcile();
    await written;
    return result;
  }

  hasMade(scope: Scope, name: string): boolean {
    return this.#made.has(scope.keyOf(name));
  }

  /** Waits for the state, or until the time `wakeAt`. If the whole team is waiting on a pause, it pauses too. */
  async until(scope: Scope, { member, isReady, wakeAt }: Omit<Waiter, "settle"> & { wakeAt?: number }): Promise<void> {
    if (isReady()) return;
    scope.checkLive(scope.path);
    const wasReady = await new Promise<boolean>((resolve) => {
      const settle = (value: boolean): void => (
        this.#waiters.delete(waiter), clearTimeout(timer), unsubscribe(), resolve(value)
      );
      const waiter = { member, isReady, settle };
      const timer =
        wakeAt === undefined ? undefined : setTimeout(settle, Math.min(wakeAt - Date.now(), MAX_DELAY_MS), true);
      const unsubscribe = onAbort(scope.signal, () => settle(true));
      this.#waiters.add(waiter);
      this.#wake();
    });
    if (!wasReady) throw scope.raise({ status: "paused", waits: [] });
    scope.checkLive(scope.path);
  }

  /** One of the root's calls has paused, though others of that turn may still be waiting for children. */
  awaitPerson(): void {
    this.#awaitsPerson = true;
    this.#wake();
  }

  hooksFor(by: string): Pick<Hooks, "beforeTurn" | "beforeFinish"> {
    return {
      beforeTurn: async (context) => {
        const turn = scopeAround(context);
        // A turn that has already begun without mail stays without.
        if (!this.hasMade(turn, "mail") && (hasBegun(turn) || !this.state.hasNews(by))) return undefined;
        const news = await this.move(turn, "mail", { type: "drain", by });
        return { text: text(news.text), isLast: news.isLast === true };
      },
      beforeFinish: async (context) => {
        const { running, hasNews } = await this.move(scopeAround(context), "leave", { type: "leave", by });
        return running ? reminder(list(running).map(text)) : hasNews ? MAIL_FIRST : undefined;
      },
    };
  }

  #reconcile(): void {
    for (const child of new Set(this.state.changed.splice(0))) {
      const { id, parent, name: agent, end } = child;
      const running = this.#running.get(id);
      if (end && this.#halts.get(id)?.status !== "failed") this.#halts.delete(id);
      // This comes before the child's own events.
      if (running || !end) this.#scope.emit({ type: "child", id, parent, agent, status: end?.status ?? "running" });
      if (end) running?.controller.abort();
      else if (!running) this.#start(child);
    }
    this.#wake();
  }

  #start(child: Child): void {
    const controller = new AbortController();
    const unlink = follow(controller, this.#abort.signal);
    const { env } = this.#scope;
    const place = { path: this.#scope.keyOf(`child-${child.id}`), frame: new Frame() };
    const scope = new Scope({ ...env, signal: controller.signal, depth: env.depth + child.depth - 1 }, place);
    const done = this.#follow(child, scope)
      // The store has failed, or the agent is no longer defined.
      .catch((error: unknown) => void this.#halts.set(child.id, { status: "failed", error: toError(error) }))
      .finally(() => (unlink(), this.#running.delete(child.id), this.#wake()));
    this.#running.set(child.id, { controller, done });
  }

  async #follow(child: Child, scope: Scope): Promise<void> {
    const run = this.#launch(child, scope, this);
    const outcome = await run.outcome;
    if (child.end || scope.signal.aborted) return;
    if (scope.frame.halt) return void this.#halts.set(child.id, scope.frame.halt);
    let end: ChildEnd;
    if (outcome.status === "done") {
      end = {
        status: "completed",
        answer: typeof outcome.answer === "string" ? outcome.answer : JSON.stringify(outcome.answer),
      };
    } else {
      const error =
        outcome.status === "failed"
          ? outcome.error.message
          : outcome.status === "stopped"
            ? describeStop(outcome.reason)
            : "It paused.";
      end = {
        status: "failed",
        error,
        partial: run.history
          .filter(({ role }) => role === "assistant")
          .map(extractText)
          .filter(Boolean)
          .join("\n"),
      };
    }
    await this.move(scope, "end", { type: "end", by: child.id, end });
  }

  #wake(): void {
    for (const waiter of this.#waiters) if (waiter.isReady()) waiter.settle(true);
    if (this.#halts.size === 0 && !this.#awaitsPerson && this.#rootState !== "paused") return;
    const waiting = new Set(Array.from(this.#waiters, ({ member }) => member));
    const isWorking =
      (this.#rootState === "working" && !waiting.has(ROOT)) || [...this.#running.keys()].some((id) => !waiting.has(id));
    if (!isWorking) for (const waiter of this.#waiters) waiter.settle(false);
  }
}
