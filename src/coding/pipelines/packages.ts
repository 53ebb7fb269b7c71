/** Installs a checkout's packages: those of the base, and then what the work's manifests add. */
import { mkdirSync, rmSync } from "node:fs";
import { AgentLiteError } from "../../index.ts";
import { clipMiddle, decodeText, record, tryParseJson } from "../../util/index.ts";
import { Workspace } from "../../workspace/internal.ts";
import type { Base } from "./base.ts";
import type { Checkout } from "./checkout.ts";
import type { Job } from "./job.ts";

const LOCK_FILE = /(^|\/)(package-lock\.json|npm-shrinkwrap\.json|pnpm-lock\.yaml|(yarn|uv|Cargo)\.lock|go\.sum)$/;
const MANIFEST = /(^|\/)(package\.json|pyproject\.toml|[\w-]*requirements[\w-]*\.txt|go\.mod|Cargo\.toml)$/;
/** A new file below the root may belong to a local package. One at the root, or with a dot, may configure the installer. */
const LOCAL_PACKAGE_FILE = /^([^./][^/]*\/)+[^./][^/]*$/;
const NO_SCRIPTS =
  "export npm_config_ignore_scripts=true YARN_IGNORE_SCRIPTS=true YARN_ENABLE_SCRIPTS=false PIP_ONLY_BINARY=:all:; ";

export class Packages {
  readonly #job: Job;
  readonly #checkout: Checkout;
  #commands: Pick<Base, "setup" | "update"> | undefined;
  /** The tree of the base with the manifests that were last installed, and why that failed if it did. */
  #installed: { readonly tree: string; readonly failure?: string } | undefined;

  constructor(job: Job, checkout: Checkout) {
    this.#job = job;
    this.#checkout = checkout;
  }

  /** Why the packages that the work asks for are not there. */
  get failure(): string | undefined {
    return this.#installed?.failure;
  }

  /** Does it once. */
  async setUp(base: Base, signal: AbortSignal): Promise<void> {
    if (this.#commands) return;
    const commands = { setup: base.setup ?? (base.settings.setup || undefined), update: base.update };
    const checkout = this.#checkout;
    await this.#installBase(commands.setup, signal);
    this.#commands = commands;
    this.#installed = { tree: await checkout.repository.treeOf(checkout.start) };
    await this.follow(checkout.head, { signal, isUntouched: true });
    await checkout.worktree.restore(checkout.head);
  }

  /**
   * Installs again if the manifests of `commit` are not those that were installed, and then gives that commit with its
   * lock files brought up to date. The caller must restore the worktree's files.
   */
  async follow(
    commit: string,
    { signal, isUntouched }: { signal: AbortSignal; isUntouched?: boolean },
  ): Promise<string | undefined> {
    const { setup, update } = this.#commands ?? {};
    if (!update || (await this.#manifestsOf(commit)) === this.#installed?.tree) return undefined;
    const checkout = this.#checkout;
    const { repository, worktree, start } = checkout;
    if (!isUntouched) {
      // The next commands have the network, so nothing that the model's commands have left or started may be there.
      await checkout.stopJobs();
      await worktree.restore(start);
      await worktree.removeAllIgnored();
      await worktree.renewGitFolder();
      rmSync(checkout.home, { recursive: true, force: true });
      mkdirSync(checkout.home);
      await this.#installBase(setup, signal);
    }

    this.#job.logger.info(`Setting up again, as a manifest has changed: ${update}`);
    const changes = await repository.changes(start, commit);
    const paths = changes
      .filter(({ path, status }) => isManifest(path) || (status === "added" && LOCAL_PACKAGE_FILE.test(path)))
      .map(({ path }) => path);
    const input = await repository.mix(start, { source: commit, paths });
    await worktree.restore(input);
    await this.#keepBaseScripts(paths);
    const { exitCode, output } = await checkout.run(NO_SCRIPTS + update, { signal, hasNetwork: true });
    await worktree.ignoreNewFiles(input);
    const lockFiles = exitCode === 0 ? (await repository.paths(commit)).filter((path) => LOCK_FILE.test(path)) : [];
    const updated = await repository.mix(commit, { source: await worktree.snapshot(input), paths: lockFiles });
    const failure = exitCode === 0 ? undefined : `\`${update}\` failed:\n${clipMiddle(output.trim(), 2000)}`;
    this.#installed = { tree: await this.#manifestsOf(updated), failure };
    return updated;
  }

  /** On the base's files, never a model's, as it has the network and the project's own secrets. */
  async #installBase(command: string | undefined, signal: AbortSignal): Promise<void> {
    if (!command) return;
    const checkout = this.#checkout;
    this.#job.logger.info(`Setting up: ${command}`);
    await checkout.at(checkout.start, async () => {
      const { exitCode, output } = await checkout.run(command, {
        signal,
        hasNetwork: true,
        isTrusted: true,
        writesGit: true,
      });
      if (exitCode === 0) return checkout.worktree.ignoreNewFiles(checkout.start);
      const next = "Resume the run to try it again, or set pipelines.setup and start a new run.";
      const said = this.#job.safe(clipMiddle(output, 2000));
      throw new AgentLiteError("setup_failed", `The setup command failed: ${command}. ${next}\n${said}`);
    });
  }

  async #manifestsOf(commit: string): Promise<string> {
    const { repository, start } = this.#checkout;
    const paths = (await repository.changes(start, commit)).map(({ path }) => path).filter(isManifest);
    return repository.treeOf(paths.length > 0 ? await repository.mix(start, { source: commit, paths }) : start);
  }

  /** A setup command may run a package's scripts, which must not be the model's. */
  async #keepBaseScripts(paths: readonly string[]): Promise<void> {
    const { repository, worktree, start } = this.#checkout;
    const files = new Workspace(worktree.root);
    for (const path of paths.filter((each) => /(^|\/)package\.json$/.test(each))) {
      const [now, before] = [files.read(path), await repository.read(start, path)].map(
        (bytes) => bytes && tryParseJson(decodeText(bytes)),
      );
      if (!now) continue;
      const { scripts, packageManager } = record(before);
      files.write(path, Buffer.from(`${JSON.stringify({ ...record(now), scripts, packageManager }, null, 2)}\n`));
    }
  }
}

function isManifest(path: string): boolean {
  return MANIFEST.test(path) || LOCK_FILE.test(path);
}
