import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { AgentLiteError, ConfigError, errorMessage } from "../core/errors.ts";
import { digest } from "../util/text.ts";
import { git, type GitOptions } from "./git.ts";

export interface Remote {
  readonly url: string;
  readonly token: () => Promise<string | undefined>;
}

export interface Change {
  readonly path: string;
  readonly status: "added" | "modified" | "deleted";
}

export interface Author {
  readonly name: string;
  readonly email: string;
  /** Since 1970. */
  readonly seconds: number;
}

export interface RepositoryOptions {
  readonly remote: Remote;
  readonly signal: AbortSignal;
  readonly secrets: () => readonly string[];
}

const NOBODY: Author = { name: "AgentLite", email: "agentlite@localhost", seconds: 946_684_800 };
const SEAL = "AgentLite-Seal";

/** A bare repository that only our own code writes to, so that nothing in its config or hooks can be a model's. */
export class Repository {
  readonly folder: string;
  readonly #options: RepositoryOptions;

  private constructor(folder: string, options: RepositoryOptions) {
    this.folder = folder;
    this.#options = options;
  }

  /** Always empty: what a process that died left there may be half written. */
  static async create(folder: string, options: RepositoryOptions): Promise<Repository> {
    rmSync(folder, { recursive: true, force: true });
    mkdirSync(folder, { recursive: true });
    const repository = new Repository(folder, options);
    await repository.run(["init", "--bare", "--template="]);
    return repository;
  }

  get secrets(): readonly string[] {
    return this.#options.secrets();
  }

  async run(args: readonly string[], options: Partial<GitOptions> = {}): Promise<string> {
    return (await this.#git(args, options)).toString();
  }

  /** Gives the commit. `ref` is a full name or a commit. */
  async fetch(ref: string, { withHistory = false } = {}): Promise<string> {
    const isShallow = existsSync(join(this.folder, "shallow"));
    const depth = !withHistory ? ["--depth=1"] : isShallow ? ["--unshallow"] : [];
    await this.#remote(
      ["fetch", "--no-tags", "--no-recurse-submodules", ...depth],
      `+${ref}:refs/fetched/${digest(ref)}`,
    );
    return (await this.run(["rev-parse", `refs/fetched/${digest(ref)}`])).trim();
  }

  async has(commit: string): Promise<boolean> {
    return !(await this.run(["cat-file", "--batch-check"], { input: commit })).includes("missing");
  }

  async paths(commit: string): Promise<string[]> {
    return (await this.run(["ls-tree", "-r", "-z", "--name-only", commit])).split("\0").slice(0, -1);
  }

  /** Follows links that stay inside the repository. What is not a file is empty. */
  async read(commit: string, path: string): Promise<Buffer> {
    const output = await this.#git(["cat-file", "--batch", "--follow-symlinks"], { input: `${commit}:${path}\n` });
    const end = output.indexOf("\n");
    return / blob \d+$/.test(output.subarray(0, end).toString()) ? output.subarray(end + 1, -1) : Buffer.alloc(0);
  }

  async hasBranch(branch: string): Promise<boolean> {
    return (await this.tipOf(branch)) !== undefined;
  }

  /** Where a branch of the remote is now. Nothing is fetched. */
  async tipOf(branch: string): Promise<string | undefined> {
    const lines = (await this.#remote(["ls-remote"], `refs/heads/${branch}`)).split("\n");
    return lines.find((line) => line.endsWith(`\trefs/heads/${branch}`))?.split("\t")[0];
  }

  /** Both need their history. */
  async mergeBase(one: string, other: string): Promise<string> {
    return (await this.run(["merge-base", one, other])).trim();
  }

  /** The files of a merge, with markers in those that conflict. Both commits need their history. */
  async merge(ours: string, theirs: string): Promise<{ tree: string; conflicts: string[] }> {
    const args = ["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, theirs];
    const output = await this.run(args, { allowedExit: 1 }).catch((error: unknown) => {
      if (!/usage: git merge-tree|unknown rev/.test(errorMessage(error))) throw error;
      throw new ConfigError("git_too_old", "Merging without a checkout needs git 2.38 or later. Update git.");
    });
    const [tree = "", ...conflicts] = output.split("\0").filter(Boolean);
    if (!tree) throw new AgentLiteError("git_failed", `git could not merge ${theirs} into ${ours}.`);
    return { tree, conflicts: [...new Set(conflicts)] };
  }

  /** The files from which a change takes a line away, and binary ones that it changes. */
  async shortened(from: string, to: string): Promise<string[]> {
    const lines = (await this.run(["diff-tree", "-r", "-z", "--numstat", from, to])).split("\0");
    return lines.flatMap((line) => /^\S+\t(?!0\t)\S+\t(.*)/s.exec(line)?.[1] ?? []);
  }

  async changes(from: string, to: string): Promise<Change[]> {
    const listed = await this.run(["diff-tree", "-r", "-z", "--name-status", from, to]);
    return Array.from(listed.matchAll(/(\w)\0([^\0]+)\0/g), ([, letter, path = ""]) => ({
      path,
      status: letter === "A" ? "added" : letter === "D" ? "deleted" : "modified",
    }));
  }

  /** `isAllText` also shows the content of binary files. */
  diff(from: string, to: string, { isAllText = false } = {}): Promise<string> {
    return this.run(["diff-tree", "-p", "-M", ...(isAllText ? ["--text"] : []), from, to]);
  }

  /** A commit like `commit`, but with these paths as they are in `source`. */
  async mix(commit: string, { source, paths }: { source: string; paths: readonly string[] }): Promise<string> {
    const options = { env: { GIT_INDEX_FILE: join(this.folder, "mixed") } };
    const entries = (await this.run(["diff-tree", "-r", "-z", commit, source])).matchAll(
      /:\d+ (\d+) \w+ (\w+) \w\0([^\0]+)\0/g,
    );
    const wanted = new Set(paths);
    const input = [...entries]
      .map(([, mode, id, path = ""]) => (wanted.has(path) ? `${mode} ${id}\t${path}\0` : ""))
      .join("");
    await this.run(["read-tree", commit], options);
    await this.run(["update-index", "-z", "--index-info"], { ...options, input });
    return this.commit((await this.run(["write-tree"], options)).trim(), { parent: commit });
  }

  /** The same arguments give the same commit. */
  async commit(
    tree: string,
    {
      parent,
      merged,
      message = "Work",
      author = NOBODY,
    }: { parent: string; merged?: string; message?: string; author?: Author },
  ): Promise<string> {
    const fields = { NAME: author.name, EMAIL: author.email, DATE: `@${author.seconds} +0000` };
    const env = Object.fromEntries(
      ["AUTHOR", "COMMITTER"].flatMap((role) =>
        Object.entries(fields).map(([name, value]) => [`GIT_${role}_${name}`, value]),
      ),
    );
    const parents = [parent, ...(merged ? [merged] : [])].flatMap((each) => ["-p", each]);
    return (await this.run(["commit-tree", ...parents, tree], { env, input: message })).trim();
  }

  async treeOf(commit: string): Promise<string> {
    return (await this.run(["rev-parse", `${commit}^{tree}`])).trim();
  }

  /** What `commit` adds to its parent. */
  async bundle(commit: string): Promise<Buffer> {
    const file = join(this.folder, "bundle");
    await this.run(["update-ref", "refs/work", commit]);
    await this.run(["bundle", "create", "--quiet", file, `${commit}^..refs/work`]);
    return readFileSync(file);
  }

  async unbundle(bundle: Buffer): Promise<void> {
    writeFileSync(join(this.folder, "bundle"), bundle);
    await this.run(["bundle", "unbundle", join(this.folder, "bundle")]);
  }

  /**
   * Makes a branch of the remote hold the files of `source`, as one commit on `parent`, which it gives.
   * The commit is sealed with its tree and parent, so one that a person added, amended or rebased is never replaced.
   */
  async push(source: string, to: { branch: string; parent: string; message: string; author: Author }): Promise<string> {
    const { branch, parent, author } = to;
    const [ref, tree] = [`refs/heads/${branch}`, await this.treeOf(source)];
    const tip = await this.replaceableTip(branch);
    if (tip?.tree === tree && tip.parent === parent) return tip.commit;
    const commit = await this.commit(tree, {
      parent,
      author,
      message: `${to.message.trim()}\n\n${seal(tree, parent)}\n`,
    });
    await this.#remote(
      ["push", "--no-verify", "--no-follow-tags", `--force-with-lease=${ref}:${tip?.commit ?? ""}`],
      `${commit}:${ref}`,
    );
    return commit;
  }

  /** The commit that `push` would replace, if the branch exists. It throws unless that is one of ours, untouched. */
  async replaceableTip(branch: string): Promise<{ commit: string; tree: string; parent: string } | undefined> {
    if (!(await this.hasBranch(branch))) return undefined;
    const commit = await this.fetch(`refs/heads/${branch}`);
    const raw = await this.run(["cat-file", "commit", commit]);
    const [, tree = "", parent = ""] = /^tree (\w+)\nparent (\w+)\nauthor /.exec(raw) ?? [];
    if (raw.includes(`\n${seal(tree, parent)}`)) return { commit, tree, parent };
    const next = "Open a pull request from that branch to have it built on, or rename or delete it.";
    throw new AgentLiteError("branch_not_ours", `${branch} has commits that AgentLite may not replace. ${next}`);
  }

  /** Moves a branch of the remote forward to `commit`. Git refuses if that would lose anything. */
  async pushOnTop(commit: string, branch: string): Promise<void> {
    await this.#remote(["push", "--no-verify", "--no-follow-tags"], `${commit}:refs/heads/${branch}`);
  }

  async #remote(command: readonly string[], ref: string): Promise<string> {
    const { url, token } = this.#options.remote;
    return this.run([...command, "--", url, ref], {
      credential: { origin: new URL(url).origin, token: await token() },
    });
  }

  #git(args: readonly string[], options: Partial<GitOptions> = {}): Promise<Buffer> {
    const [{ signal }, { secrets }] = [this.#options, this];
    return git([`--git-dir=${this.folder}`, ...args], { cwd: this.folder, signal, secrets, ...options });
  }
}

function seal(tree: string, parent: string): string {
  return `${SEAL}: ${digest(tree + parent)}`;
}
