import type { AgentOptions, Wait } from "agentlite";
import type { AgentPlan, StepPlan, ToolPlan } from "./random-program.ts";

/** A part's id, from the name that it has now or had before. */
export const idOf = (name: string) => name.replace(/(\d)_.*$/, "$1");

/** The world outside the store. It sees what really happens over a run's processes, and notes each broken promise. */
export class Witness {
  readonly faults: string[] = [];
  /** The ids of the parts that were called or entered, in order. */
  readonly activity: string[] = [];
  /** The calls that a person approved, and of which the model has heard nothing since. */
  readonly approvedUnheard = new Set<string>();
  readonly refused = new Set<string>();
  /** From a kill until the next process starts. Code that is still unwinding then reaches nothing. */
  isDead = false;
  /** Whether steps come after their races, errors, signals and timers. */
  takesDetours = false;
  /** Options that replace those which an agent has by its plan. */
  optionsFor?: (plan: AgentPlan) => Pick<AgentOptions, "provider" | "toolMode" | "maxHistory" | "use">;
  readonly #entered = new Set<string>();
  readonly #happened = new Set<string>();
  readonly #approved = new Set<string>();
  readonly #repeatsAllowed = new Map<string, number>();

  decided(wait: Wait, isApproved: boolean): void {
    if (wait.kind === "question") return;
    const id = idOf(wait.name);
    this.activity.push(id);
    (isApproved ? this.#approved : this.refused).add(id);
    if (!isApproved) return;
    if (wait.kind === "approval") this.approvedUnheard.add(id);
    else this.#repeatsAllowed.set(id, (this.#repeatsAllowed.get(id) ?? 0) + 1);
  }

  /** `rival` is the node on the other side of a route. */
  entered(id: string, { needsApproval = false, rival = "" } = {}): void {
    if (this.isDead) return;
    if (this.refused.has(id)) this.faults.push(`a person refused it, and it ran: ${id}`);
    if (needsApproval && !this.#approved.has(id)) this.faults.push(`it ran without approval: ${id}`);
    if (this.#entered.has(rival)) this.faults.push(`both sides of a route ran: ${id}`);
    this.#entered.add(id);
    this.activity.push(id);
  }

  effect({ id, onCrash }: StepPlan | ToolPlan): void {
    if (this.isDead) return;
    if (this.#happened.has(id) && onCrash !== "rerun") {
      const allowed = this.#repeatsAllowed.get(id) ?? 0;
      if (allowed <= 0) this.faults.push(`an effect happened twice: ${id}`);
      this.#repeatsAllowed.set(id, allowed - 1);
    }
    this.#happened.add(id);
    this.activity.push(id);
  }

  modelHeard(id: string, result: string): void {
    if (this.isDead) return;
    this.approvedUnheard.delete(id);
    const saysNotRun = /did not run|Unknown tool|has not approved/.test(result);
    if (saysNotRun && this.#entered.has(id)) this.faults.push(`the model was told that it did not run: ${id}`);
  }
}
