import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { AgentLiteError } from "../core/errors.ts";
import { digest } from "../core/text.ts";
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
    const depth = withHistory ? [] : ["--depth=1"];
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
    return (await this.#remote(["ls-remote"], `refs/heads/${branch}`)).includes(`\trefs/heads/${branch}\n`);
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
    { parent, message = "Work", author = NOBODY }: { parent: string; message?: string; author?: Author },
  ): Promise<string> {
    const fields = { NAME: author.name, EMAIL: author.email, DATE: `@${author.seconds} +0000` };
    const env = Object.fromEntries(
      ["AUTHOR", "COMMITTER"].flatMap((role) =>
        Object.entries(fields).map(([name, value]) => [`GIT_${role}_${name}`, value]),
      ),
    );
    return (await this.run(["commit-tree", "-p", parent, tree], { env, input: message })).trim();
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
    const tip = (await this.hasBranch(branch)) ? await this.fetch(ref) : "";
    if (tip) {
      const raw = await this.run(["cat-file", "commit", tip]);
      const [, tipTree = "", tipParent = ""] = /^tree (\w+)\nparent (\w+)\nauthor /.exec(raw) ?? [];
      if (tipTree === tree && tipParent === parent) return tip;
      if (!raw.includes(`\n${seal(tipTree, tipParent)}`)) {
        const next = "Merge, rename or delete that branch, then resume the run.";
        throw new AgentLiteError("branch_not_ours", `${branch} has commits that AgentLite did not make. ${next}`);
      }
    }
    const commit = await this.commit(tree, {
      parent,
      author,
      message: `${to.message.trim()}\n\n${seal(tree, parent)}\n`,
    });
    await this.#remote(
      ["push", "--no-verify", "--no-follow-tags", `--force-with-lease=${ref}:${tip}`],
      `${commit}:${ref}`,
    );
    return commit;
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
