import { mkdirSync, mkdtempSync, readdirSync, realpathSync, rmSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { type ChatProvider, ConfigError, type Context } from "../../index.ts";
import type { PipelineSettings } from "../../config/internal.ts";
import { secretsIn, secretsOf } from "../../core/internal.ts";
import { digest } from "../../util/index.ts";
import {
  findAccess,
  Forge,
  type ForgeOptions,
  postable,
  type RepositoryName,
  repositoryUrl,
  secretsOfForges,
} from "../forge/internal.ts";
import { keepOutOfJournal } from "../../runs/internal.ts";
import { Repository } from "../../workspace/internal.ts";
import { DEFAULT_LOGGER, type PipelineLogger, RERUN } from "./stage.ts";

export interface ForgePipelineOptions {
  readonly provider: ChatProvider;
  /** The models that the settings may give to a stage, by name. */
  readonly models?: Readonly<Record<string, ChatProvider>>;
  /** GitHub needs no entry if its token is in the usual variables, or the GitHub CLI has one. */
  readonly forges?: readonly ForgeOptions[];
  /** In place of the `pipelines` section of the base branch's config. */
  readonly settings?: PipelineSettings;
  /** Sends nothing. The result says what would have been sent. */
  readonly dryRun?: boolean;
  /** With `false`, a model's commands run with all your rights. @default true */
  readonly sandbox?: boolean;
  /** For each command. @default 300000 */
  readonly timeoutMs?: number;
  /** A clone, which completes short targets and lends its commit hooks. It is only read. @default the current folder */
  readonly cwd?: string;
  /** Where worktrees are made. @default agentlite/work in the cache folder */
  readonly workDir?: string;
  /** More values to keep from commands, posts and the journal. */
  readonly secrets?: readonly string[];
  /** The variables that the checks and the model's commands get, beside those that programs need to run. */
  readonly passEnv?: readonly string[];
  readonly logger?: PipelineLogger;
}

/** Something that was posted, or on a dry run would have been. */
export interface SentPost {
  readonly kind: "pull_request" | "draft_pull_request" | "comment" | "review" | "issue";
  readonly title?: string;
  readonly body: string;
  readonly labels?: readonly string[];
  readonly comments?: readonly { readonly path: string; readonly line: number; readonly body: string }[];
  readonly branch?: string;
  readonly diff?: string;
  /** Absent on a dry run. */
  readonly url?: string;
}

/** What one process holds for one run on a repository. Nothing is contacted or written before it is asked for. @internal */
export class Job {
  readonly options: ForgePipelineOptions;
  readonly logger: PipelineLogger;
  readonly name: RepositoryName;
  /** The clone that we are in, if it is one of this repository. */
  readonly clone: string | undefined;
  /** What hooks and commands see as checked out. */
  readonly branch: string;
  /** It is the embedded one, whose stages are made easier. */
  readonly isSmallModel: boolean;
  readonly #signal: AbortSignal;
  readonly #secrets: Set<string>;
  readonly #workDir: string;
  readonly #prefix: string;
  #context: Context | undefined;
  #folder: string | undefined;
  #forge: Forge | undefined;
  #repository: Repository | undefined;
  /** The pull request whose progress comment says that we are at work. */
  #workingOn: number | undefined;

  constructor(
    options: ForgePipelineOptions,
    run: { id: string; name: RepositoryName; clone?: string; branch?: string; signal: AbortSignal },
  ) {
    const { provider, models = {}, forges = [], secrets = [] } = options;
    this.options = options;
    this.logger = options.logger ?? DEFAULT_LOGGER;
    this.name = run.name;
    this.clone = run.clone;
    this.branch = run.branch ?? "agentlite/work";
    this.isSmallModel = /^local(\/|$)/.test(provider.model);
    this.#signal = run.signal;
    this.#secrets = new Set([
      ...secrets.filter(Boolean),
      ...[provider, ...Object.values(models)].flatMap(secretsOf),
      ...secretsOfForges(forges),
    ]);
    this.#workDir = options.workDir ?? join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "agentlite/work");
    this.#prefix = `${run.name.repo}-${digest(run.id)}-`;
  }

  /** Ours, and not the project's own, which its setup command may need. */
  get ownSecrets(): string[] {
    return [...this.#secrets];
  }

  /** To be masked. A short value may well be an ordinary word. */
  get secrets(): string[] {
    return [...this.#secrets, ...secretsIn(process.env).filter(({ length }) => length >= 12)];
  }

  /** To be kept from commands. */
  get withheld(): string[] {
    return [...this.#secrets, ...secretsIn(process.env)];
  }

  /** Each process gets its own, so a resume leaves failed work where it is. */
  get folder(): string {
    if (!this.#folder) mkdirSync(this.#workDir, { recursive: true, mode: 0o700 });
    return (this.#folder ??= realpathSync(mkdtempSync(join(this.#workDir, this.#prefix))));
  }

  async forge(context: Context): Promise<Forge> {
    this.#context = context;
    for (const secret of this.secrets) keepOutOfJournal(context, secret);
    if (this.#forge) return this.#forge;
    const access = await findAccess(this.name.forgeUrl, this.options.forges ?? []);
    if (!access.token && !access.app && !this.options.dryRun) {
      const how = "Set GITHUB_TOKEN, run `gh auth login`, or give it a `token` under `forges` in agentlite.yaml.";
      throw new ConfigError("token_missing", `There is no token for ${access.url}. ${how}`);
    }
    const forge = new Forge(access, this.name, {
      signal: this.#signal,
      onWait: (message) => this.logger.warn(message),
      onSecret: (secret) => (this.#secrets.add(secret), keepOutOfJournal(this.#context!, secret)),
    });
    // A token that lacks a scope is refused now, and not after the model's work.
    if (!access.isGitHub) await forge.people.login();
    return (this.#forge = forge);
  }

  async repository(context: Context): Promise<Repository> {
    const forge = await this.forge(context);
    const remote = { url: `${repositoryUrl(this.name)}.git`, token: () => forge.token() };
    const options = { remote, signal: this.#signal, secrets: () => this.secrets };
    return (this.#repository ??= await Repository.create(join(this.folder, "git"), options));
  }

  /** A model's or a command's text, fit to be posted. */
  safe(text: string): string {
    return postable(text, this.secrets);
  }

  /** The same, for a commit. */
  safeMessage(text: string): string {
    return postable(text, this.secrets, { isMarkdown: false });
  }

  /** The same, on one line. */
  safeTitle(text: string): string {
    return this.safeMessage(text.replace(/\s+/g, " ")).slice(0, 200).toWellFormed();
  }

  /** The one way out to the forge. `post` must be safe to repeat, and gives the URL. */
  async send(
    context: Context,
    key: string,
    sent: SentPost,
    post: (forge: Forge) => Promise<string>,
  ): Promise<SentPost> {
    const url = await context.step(
      key,
      async () => (this.options.dryRun ? undefined : post(await this.forge(context))),
      RERUN,
    );
    return { ...sent, url };
  }

  /** Keeps a pull request's one progress comment up to date. `text` must be fit to be posted. */
  async showProgress(
    context: Context,
    { pull, text, isWorking }: { pull: number; text: string; isWorking?: boolean },
  ): Promise<void> {
    this.logger.info(text.split("\n")[0]!);
    if (this.options.dryRun) return;
    const post = async (): Promise<string> => {
      const url = await (await this.forge(context)).comment(pull, progressComment(text));
      // If the store fails just now, the comment is true all the same, and a resume may not post it again.
      if (!isWorking) this.#workingOn = undefined;
      return url;
    };
    await context.step(isWorking ? "progress-working" : "progress", post, RERUN);
    this.#workingOn = isWorking ? pull : undefined;
  }

  /** A run that has failed must not leave its progress comment saying that it works. The error is only for its owner. */
  async reportStop(): Promise<void> {
    if (this.#workingOn === undefined || this.#signal.aborted) return;
    const post = progressComment("It stopped before the end of this round. Its log says why, and how to resume it.");
    await this.#forge
      ?.comment(this.#workingOn, post)
      .catch(() => this.logger.warn("The progress comment is out of date."));
  }

  /** Removes this process's folder, and with `isDone` those that earlier ones left for the same run. */
  cleanUp({ isDone }: { isDone: boolean }): void {
    if (!this.#folder) return;
    const earlier = isDone ? readdirSync(this.#workDir).filter((name) => name.startsWith(this.#prefix)) : [];
    for (const folder of [this.#folder, ...earlier.map((name) => join(this.#workDir, name))]) {
      try {
        rmSync(folder, { recursive: true, force: true });
      } catch {
        this.logger.warn(`${folder} could not be removed. It is no longer needed.`);
      }
    }
  }
}

function progressComment(text: string): { key: string; body: string } {
  return { key: "progress", body: `**AgentLite:** ${text}` };
}
