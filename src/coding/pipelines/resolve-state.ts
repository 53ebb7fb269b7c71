/** What the stages of `resolve` and `revise` share. */
import type { Context, Tool } from "../../index.ts";
import type { Checkout } from "./checkout.ts";
import type { ForgeState, OpenCheckout } from "./forge-pipeline.ts";
import type { Form } from "./forms.ts";
import type { BaseRun, GateReport } from "./run-checks.ts";
import type { Job } from "./job.ts";
import type { Round } from "./watch-pull.ts";
import { namedFiles, type ShownFile } from "./named-files.ts";
import type { AgentStage } from "./stage.ts";
import type { Thread } from "./thread.ts";

export const MAX_GATE_FAILURES = 3;

/** A stage reads only the outputs of those before it. */
export interface State extends ForgeState {
  /** What the person who started the run asks for, or "". */
  readonly instruction: string;
  readonly follow: boolean;
  readonly baseBranch?: string;
  /** Of `revise` on a pull request that is for no issue of ours, that pull request. */
  readonly issue: Thread;
  /** As `data:` URLs. */
  readonly screenshots: readonly string[];
  /** Those that the issue, the plan or the feedback names. */
  readonly files: readonly ShownFile[];
  readonly pullTemplate: string;
  /** The names of the checks that fail on the base. */
  readonly failOnBase?: readonly string[];
  readonly baseCounts?: BaseRun["baseCounts"];
  /** For a small model and an issue that names no file: what fails, and which files there are. */
  readonly overview: string;
  /** The points that asked for nothing. No post records them, so only this run knows. */
  readonly passedOver: readonly string[];
  /** Our comment answers the thread as it stands: the same thread gets the same comment, updated. */
  readonly commentKey: string;
  /** In a run of the first release, the open pull request that it was going to replace. */
  readonly earlier: "none" | "change" | "decision";
  /** What a hook said when it refused the commit, or "". */
  readonly refusal: string;
  readonly triage: Form<"triage">;
  readonly implementation: Form<"implementation">;
  readonly hasChanges: boolean;
  readonly quality_gate: GateReport;
  readonly evaluation: Form<"evaluation">;
  readonly craft_pr: Form<"pull">;
  readonly craft_draft_pr: Form<"pull">;
  readonly comment: Form<"comment">;
  readonly record_decision: Form<"decision">;

  /** The number of the pull request that is revised, if it was open when the run began. */
  readonly pullNumber?: number;
  readonly round: Round | null;
  /** Told of the issue and the diff too, a small model answers those and not the feedback. So a round shows it less. */
  readonly isSmallModel: boolean;
  /** How long the run has slept between its looks. */
  readonly sleptMs: number;
  /** These two are of the round that is under way. */
  readonly revision: (Form<"revision"> & { readonly isCutOff?: true }) | null;
  readonly revision_gate: GateReport | null;
  /** Someone pushed during the round, so it is begun again. */
  readonly wasOvertaken: boolean;
}

export const DEFAULTS: Partial<State> = {
  instruction: "",
  follow: false,
  screenshots: [],
  files: [],
  pullTemplate: "",
  earlier: "none",
  refusal: "",
  round: null,
  sleptMs: 0,
  overview: "",
  passedOver: [],
};

/** Gives the stages their files and tools. */
export class Workshop {
  readonly job: Job;
  readonly #open: OpenCheckout;

  constructor(job: Job, open: OpenCheckout) {
    this.job = job;
    this.#open = open;
  }

  checkout({ base, round }: Pick<State, "base" | "round">, context: Context): Promise<Checkout> {
    return this.#open(base.commit, context, round ?? undefined);
  }

  /** With its packages installed. */
  async ready(state: Pick<State, "base" | "round">, context: Context): Promise<Checkout> {
    const checkout = await this.checkout(state, context);
    await checkout.packages.setUp(state.base, context.signal);
    return checkout;
  }

  readonly readTools = async (state: State, context: Context): Promise<Tool[]> =>
    (await this.checkout(state, context)).readTools();

  /** For a stage that gives a verdict. A small model that has been shown the files does better with no tools. */
  readonly judgingTools = async (state: State, context: Context): Promise<Tool[]> =>
    this.job.isSmallModel && state.files.length > 0 ? [] : this.readTools(state, context);

  readonly allTools = async (state: State, context: Context): Promise<Tool[]> =>
    (await this.ready(state, context)).allTools({ hasShell: this.#hasShell });

  /** With the files in its prompt, a small model that could read would do that in place of an edit. */
  readonly revisingTools = async (state: State, context: Context): Promise<Tool[]> => {
    const tools = await this.allTools(state, context);
    const isEditEnough = this.job.isSmallModel && state.files.length > 0;
    return isEditEnough ? tools.filter(({ name }) => name === "edit") : tools;
  };

  readonly frozenTools = async (state: State, context: Context): Promise<Tool[]> => {
    const checkout = await this.checkout(state, context);
    return checkout.frozenTools({ hasShell: this.#hasShell });
  };

  /** What every stage that changes files has. Left to itself, a small model only says that it has changed them. */
  get changing(): Pick<AgentStage<State>, "tools" | "maxTurns" | "settings"> {
    const settings = this.job.isSmallModel ? ({ toolChoice: "required" } as const) : undefined;
    return { tools: this.allTools, maxTurns: 60, settings };
  }

  filesNamedIn(words: string, { worktree }: Checkout): ShownFile[] {
    return namedFiles(worktree.root, words, this.job.isSmallModel ? 6000 : 40_000);
  }

  /** A small model does better with fewer tools, and the gate runs the tests for it. */
  get #hasShell(): boolean {
    return !this.job.isSmallModel;
  }
}
