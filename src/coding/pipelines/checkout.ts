import { mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { AgentLiteError, type Context, type Tool, toolError, toolOk } from "../../index.ts";
import { errorMessage, ToolResult } from "../../core/internal.ts";
import { record, text } from "../../util/index.ts";
import { earlierStepResults } from "../../runs/internal.ts";
import { type SandboxOptions, workspaceTools } from "../../workspace/index.ts";
import {
  type Command,
  type CommandOptions,
  type CommandResult,
  Jobs,
  type Repository,
  runCommand,
  shellTools,
  Worktree,
} from "../../workspace/internal.ts";
import type { Job } from "./job.ts";
import { Packages } from "./packages.ts";
import { RERUN } from "./stage.ts";

const MAX_BUNDLE_BYTES = 10_000_000;
/** The key of the step that holds a call's result together with the bundle of what it changed. */
const CHECKPOINT = "checkpoint";

interface Checkpoint {
  readonly output: string;
  readonly isError: boolean;
  readonly summary?: string;
  readonly commit?: string;
  /** In base64. */
  readonly bundle?: string;
  readonly round?: number;
}

/** Where a round of revision begins. */
export interface RoundStart {
  /** Tells it from the run's other rounds. */
  readonly id: number;
  readonly branch: string;
  /** The pull request's last commit. */
  readonly tip: string;
}

/**
 * A run's files. Each call that changes them journals a git bundle with its result, so any process can rebuild them as
 * they were after the last finished call, and an interrupted call is safe to repeat.
 */
export class Checkout {
  readonly repository: Repository;
  readonly worktree: Worktree;
  readonly packages: Packages;
  /** The commit of the base. */
  readonly start: string;
  /** What there was before this work: the base, or in a round the pull request merged with it, as one commit on `start`. */
  readonly inherited: string;
  readonly round: number | undefined;
  /** The work so far. */
  head: string;
  readonly #job: Job;
  readonly #jobs = new Jobs();

  private constructor(
    job: Job,
    parts: Pick<Checkout, "repository" | "worktree" | "start" | "inherited" | "round" | "head">,
  ) {
    this.#job = job;
    this.repository = parts.repository;
    this.worktree = parts.worktree;
    this.start = parts.start;
    this.inherited = parts.inherited;
    this.round = parts.round;
    this.head = parts.head;
    this.packages = new Packages(job, this);
  }

  /** `context` is a stage's. */
  static async open(
    job: Job,
    { start, round }: { start: string; round?: RoundStart },
    context: Context,
  ): Promise<Checkout> {
    const repository = await job.repository(context);
    for (const commit of round ? [start, round.tip] : [start]) {
      if (round || !(await repository.has(commit)))
        await repository.fetch(commit, { withHistory: round !== undefined });
    }
    const merged = round && (await repository.merge(round.tip, start));
    const inherited = merged ? await repository.commit(merged.tree, { parent: start }) : start;
    const branch = round?.branch ?? job.branch;
    const worktree = await Worktree.create(join(job.folder, "tree"), {
      repository,
      commit: start,
      branch,
      hooksFrom: job.clone,
    });
    let head = inherited;
    for (const [key, value] of earlierStepResults(context)) {
      const { commit, bundle, round: itsRound } = record(value);
      if (!key.endsWith(`/${CHECKPOINT}`) || !bundle || itsRound !== round?.id) continue;
      await repository.unbundle(Buffer.from(text(bundle), "base64"));
      head = text(commit);
    }
    await worktree.restore(head);
    const checkout = new Checkout(job, { repository, worktree, start, inherited, round: round?.id, head });
    // What an earlier round's commands left there must not meet a setup that has the network.
    rmSync(checkout.home, { recursive: true, force: true });
    mkdirSync(checkout.home);
    return checkout;
  }

  /** The home folder of its commands. */
  get home(): string {
    return join(this.#job.folder, "home");
  }

  async hasChanges(): Promise<boolean> {
    return (await this.repository.treeOf(this.head)) !== (await this.repository.treeOf(this.inherited));
  }

  stopJobs(): Promise<void> {
    return this.#jobs.stopAll();
  }

  /** Does something on exactly the files of a commit and what setup made, and then puts the work's back. */
  async at<T>(commit: string, action: () => Promise<T>): Promise<T> {
    await this.worktree.restore(commit);
    await this.worktree.removeNewIgnored();
    try {
      return await action();
    } finally {
      await this.worktree.restore(this.head);
    }
  }

  /** Only a trusted command gets more than the short list of variables. */
  run(
    command: Command,
    how: { signal: AbortSignal; hasNetwork?: boolean; isTrusted?: boolean; writesGit?: boolean },
  ): Promise<CommandResult> {
    const { signal, hasNetwork, isTrusted, writesGit } = how;
    const { sandbox, secrets, timeoutMs, passEnv } = this.#commandOptions();
    return runCommand(command, {
      root: this.worktree.root,
      signal,
      timeoutMs,
      sandbox: sandbox && { ...sandbox, network: hasNetwork, writesGit },
      secrets: isTrusted ? this.#job.ownSecrets : secrets,
      passEnv,
      hasShortEnv: !isTrusted,
    });
  }

  readTools(): Tool[] {
    return workspaceTools({ root: this.worktree.root, tools: ["read", "glob", "grep"] });
  }

  allTools({ hasShell }: { hasShell: boolean }): Tool[] {
    const journaled = (each: Tool): Tool => ({
      ...each,
      onCrash: "rerun",
      run: (input, context) => this.change(context, (inner) => each.run(input, inner)),
    });
    return [...this.readTools(), ...this.#changingTools(hasShell).map(journaled)];
  }

  /** For a stage that goes on from one with all tools. The same list keeps the model's cache, but only reading works. */
  frozenTools({ hasShell }: { hasShell: boolean }): Tool[] {
    const refusal = toolError("Files can no longer be changed, nor commands run. Give your answer.");
    const frozen = (each: Tool): Tool => ({ ...each, readOnly: true, onCrash: "rerun", run: () => refusal });
    return [...this.readTools(), ...this.#changingTools(hasShell).map(frozen)];
  }

  #changingTools(hasShell: boolean): Tool[] {
    const options = { root: this.worktree.root, needsApproval: false };
    const forFiles = workspaceTools({ ...options, tools: ["write", "edit"] });
    if (!hasShell) return forFiles;
    return [...forFiles, ...shellTools({ ...options, ...this.#commandOptions() }, this.#jobs)];
  }

  /** Runs something that may change the files, and makes what it leaves the work. If it throws, it has changed nothing. */
  async change(context: Context, action: (context: Context) => unknown): Promise<ToolResult> {
    const checkpoint = async (inner: Context): Promise<Checkpoint> => {
      try {
        const value = await action(inner);
        const { output, isError, summary } = value instanceof ToolResult ? value : toolOk(value);
        const { note = "", ...saved } = await this.#save(inner.signal);
        return { output: text(output) + note, isError, summary, ...saved };
      } catch (error) {
        inner.signal.throwIfAborted();
        await this.worktree.restore(this.head);
        return { output: errorMessage(error), isError: true };
      }
    };
    const { output, isError, summary } = await context.step(CHECKPOINT, checkpoint, RERUN);
    return (isError ? toolError : toolOk)(output, summary);
  }

  /** Throws if `commit` adds a secret to `parent`. */
  async checkSecrets(parent: string, commit: string): Promise<void> {
    const added = (await this.repository.diff(parent, commit, { isAllText: true })).match(/(?<=^\+).*/gm)?.join("\n");
    if (!this.#job.secrets.some((secret) => added?.includes(secret))) return;
    throw new AgentLiteError("secret_in_change", "The change puts a key or a token in a file, so it was not kept.");
  }

  #commandOptions(): Omit<CommandOptions, "sandbox"> & { sandbox: SandboxOptions | false } {
    const { options, withheld: secrets } = this.#job;
    return {
      sandbox: options.sandbox !== false && { ownHome: this.home },
      timeoutMs: options.timeoutMs,
      secrets,
      passEnv: options.passEnv,
      hasShortEnv: true,
    };
  }

  async #save(signal: AbortSignal): Promise<Pick<Checkpoint, "commit" | "bundle" | "round"> & { note?: string }> {
    const { repository, worktree, packages } = this;
    let commit = await worktree.snapshot(this.head);
    if (commit === this.head) return {};
    await this.checkSecrets(this.head, commit);
    const installed = await packages.follow(commit, { signal });
    if (installed) {
      commit = await repository.commit(await repository.treeOf(installed), { parent: this.head });
      await worktree.restore(commit);
    }
    const bundle = await repository.bundle(commit);
    if (bundle.length > MAX_BUNDLE_BYTES)
      throw new Error("That added over 10 MB of files that git does not ignore, so it was undone.");
    this.head = commit;
    const note = installed && `\nA manifest has changed. ${packages.failure ?? "Its packages have been installed."}`;
    return { commit, bundle: bundle.toString("base64"), round: this.round, note };
  }
}
