import { ConfigError, type Context } from "../../index.ts";
import { didYouMean, digest, plural } from "../../util/index.ts";
import { splitLines, tryRead, Workspace } from "../../workspace/internal.ts";
import { closeBlocks, type Issue, parseRepository, repositoryUrl } from "../forge/internal.ts";
import { END } from "../../graph/index.ts";
import { readBase } from "./base.ts";
import { createForgePipeline, type ForgePipeline, type ForgeState, type OpenCheckout } from "./forge-pipeline.ts";
import { type Form, FORMS } from "./forms.ts";
import { BY_A_MODEL } from "./issue-endings.ts";
import type { ForgePipelineOptions, Job, SentPost } from "./job.ts";
import { RERUN, type Stage } from "./stage.ts";
import { builtInTemplate } from "./template.ts";

const USUAL_LABELS = { docs: "documentation", tests: "tests", refactor: "refactor" };
/** Two titles are one finding if they share this part of their words, and do not name different files. */
const SIMILAR = 0.75;
const MAX_FILES = 100;

export interface AuditInput {
  readonly kind: keyof typeof USUAL_LABELS;
  /** A URL or `owner/repo`. @default the clone's `origin` */
  readonly target?: string;
}

interface State extends ForgeState {
  readonly kind: AuditInput["kind"];
  readonly labels: readonly string[];
  readonly maxIssues: number;
  readonly openTitles: readonly string[];
  /** Those nearest the root. */
  readonly files: readonly string[];
  readonly audit: Form<"audit">;
}

/** Reads the default branch, and files what it finds as issues. */
export function auditPipeline(options: ForgePipelineOptions): ForgePipeline<AuditInput> {
  return createForgePipeline<AuditInput, State>(
    {
      name: "audit",
      locate(input, where) {
        const [kind, kinds] = [input?.kind, Object.keys(USUAL_LABELS)];
        if (!kinds.includes(kind)) {
          throw new ConfigError(
            "invalid_option",
            `An audit is of ${kinds.join(", ")}, not "${kind}".${didYouMean(String(kind), kinds)}`,
          );
        }
        const name = parseRepository(input.target, where);
        return { name, input: { kind, target: repositoryUrl(name) } };
      },
      stages,
    },
    options,
  );
}

function stages(job: Job, open: OpenCheckout): Record<string, Stage<State>> {
  return {
    prepare: { run: (state, context) => prepare(job, state, context), next: "audit" },
    audit: {
      template: builtInTemplate("audit"),
      tools: async ({ base }, context) => (await open(base.commit, context)).readTools(),
      maxTurns: 40,
      output: FORMS.audit,
      async after(state, context, conversation) {
        const workspace = new Workspace((await open(state.base.commit, context)).worktree.root);
        const hasLooked = conversation.some((each) => each.role === "tool" && !each.isError);
        const findings = state.audit.findings.filter(({ body }) => hasLooked && citesLines(body, workspace));
        const left = state.audit.findings.length - findings.length;
        if (left > 0)
          job.logger.warn(
            `${plural(left, "finding")} cited no line that the model could have seen, and were left out.`,
          );
        return file(job, { ...state, audit: { findings } }, context);
      },
      next: END,
    },
  };
}

async function prepare(job: Job, { kind }: State, context: Context): Promise<Partial<State>> {
  const [forge, repository] = [await job.forge(context), await job.repository(context)];
  const branch = await forge.defaultBranch();
  const base = await readBase(job, repository, { branch, commit: await repository.fetch(`refs/heads/${branch}`) });
  const { labels = [USUAL_LABELS[kind]], max_issues: maxIssues = 3 } = base.settings.audit ?? {};
  const openTitles = (await forge.issues())
    .filter(({ isOpen }) => isOpen)
    .slice(0, 100)
    .map(({ title }) => title);
  const depthOf = (path: string): number => path.split("/").length;
  const files = (await repository.paths(base.commit)).toSorted((a, b) => depthOf(a) - depthOf(b)).slice(0, MAX_FILES);
  return { base, labels, maxIssues, openTitles, files };
}

/** It cites at least one line as `path:line`, and none that a file of the repository lacks. */
function citesLines(body: string, workspace: Workspace): boolean {
  const cited = [...body.matchAll(/(?<![\w/:.-])([\p{L}\p{N}_@./-]+):(\d+)/gu)].flatMap(([, path = "", line]) => {
    const bytes = tryRead(workspace, path);
    if (!bytes) return /\/.*\.\w+$/.test(path) ? [false] : [];
    return Number(line) >= 1 && Number(line) <= splitLines(bytes.toString()).length;
  });
  return cited.length > 0 && cited.every(Boolean);
}

async function file(job: Job, state: State, context: Context): Promise<Partial<State>> {
  const findings = state.audit.findings.map(({ title, body, labels }) => ({
    title: job.safeTitle(title),
    body: `${closeBlocks(job.safe(body))}\n\n${BY_A_MODEL}`,
    labels: state.labels.filter((allowed) => labels.some((label) => label.toLowerCase() === allowed.toLowerCase())),
  }));
  const choose = async (): Promise<number[]> => select(findings, await (await job.forge(context)).issues(), state);
  const chosen = await context.step("select", choose, RERUN);
  if (chosen.length < findings.length)
    job.logger.info(`${findings.length - chosen.length} of ${findings.length} findings are known, or over the limit.`);
  const sent: SentPost[] = [];
  for (const index of chosen) {
    const finding = findings[index]!;
    const key = `audit-${state.kind}:${digest(finding.title)}`;
    sent.push(
      await job.send(context, `file-${index + 1}`, { kind: "issue", ...finding }, (forge) =>
        forge.file({ ...finding, key }),
      ),
    );
  }
  return { sent };
}

/** The limit counts the open issues of earlier audits, so that a schedule cannot pile them up. A closed one is not filed again. */
function select(
  findings: readonly { title: string }[],
  issues: readonly Issue[],
  { kind, maxIssues }: State,
): number[] {
  const room = maxIssues - issues.filter(({ isOpen, key }) => isOpen && key?.startsWith(`audit-${kind}:`)).length;
  const known = issues.map(({ title }) => wordsOf(title));
  const chosen: number[] = [];
  for (const [index, { title }] of findings.entries()) {
    const own = wordsOf(title);
    if (chosen.length >= room || own.size === 0 || known.some((other) => isSameFinding(own, other))) continue;
    known.push(own);
    chosen.push(index);
  }
  return chosen;
}

function wordsOf(title: string): Set<string> {
  return new Set(
    title
      .normalize("NFKC")
      .toLowerCase()
      .match(/[\p{L}\p{N}]+([./_][\p{L}\p{N}]+)*/gu),
  );
}

function isSameFinding(a: ReadonlySet<string>, b: ReadonlySet<string>): boolean {
  const namesOther = (one: ReadonlySet<string>, other: ReadonlySet<string>): boolean =>
    [...one].some((word) => /[./_]/.test(word) && !other.has(word));
  const shared = [...a].filter((word) => b.has(word)).length;
  return shared / (a.size + b.size - shared) >= SIMILAR && !(namesOther(a, b) && namesOther(b, a));
}
