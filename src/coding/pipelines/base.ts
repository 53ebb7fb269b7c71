import { posix } from "node:path";
import { ConfigError } from "../../index.ts";
import { parseConfigData, type PipelineSettings, STAGE_NAMES } from "../../config/internal.ts";
import { decodeText, didYouMean } from "../../util/index.ts";
import { parseSkill, type Skill, SKILL_FOLDERS } from "../../skills/internal.ts";
import type { Repository } from "../../workspace/internal.ts";
import type { Job } from "./job.ts";
import { checkSyntax } from "./template.ts";
import { detectGate, detectInstaller, type Read } from "./toolchain.ts";

const MAX_BYTES = 1_000_000;
const PULL_TEMPLATE = /^(\.(github|gitea|forgejo)\/|docs\/)?pull_request_template\.md$/i;
const INSTALLS = /\b(npm|pnpm|yarn|uv|pip3?|go|cargo) /;

/** The branch that a run starts from, and what it says of how to work. A change under way cannot alter these. */
export interface Base {
  /** The version of this shape, which runs and recordings store. */
  readonly format?: 2;
  readonly branch: string;
  readonly commit: string;
  readonly settings: PipelineSettings;
  /** The commands that a change must pass, by name. */
  readonly gate: Readonly<Record<string, string>>;
  /** What installs its packages, and what does so again when a manifest has changed. */
  readonly setup?: string;
  readonly update?: string;
  readonly pullTemplate?: string;
  /** The repository's own, by stage. */
  readonly templates: Readonly<Record<string, string>>;
  /** AGENTS.md. */
  readonly instructions: string;
  /** Absent if it has none. */
  readonly skills?: readonly Skill[];
  readonly decisionsFile: string;
  readonly decisions: string;
}

export async function readBase(
  job: Job,
  repository: Repository,
  at: { branch: string; commit: string },
): Promise<Base> {
  const paths = new Set(await repository.paths(at.commit));
  const read: Read = async (path) => {
    const bytes = paths.has(path) ? await repository.read(at.commit, path) : Buffer.alloc(0);
    if (bytes.length <= MAX_BYTES) return decodeText(bytes);
    throw new ConfigError("invalid_config", `${path} on ${at.branch} is over 1 MB. Shorten it.`);
  };
  const file = paths.has("agentlite.yml") && !paths.has("agentlite.yaml") ? "agentlite.yml" : "agentlite.yaml";
  // Only this section, and no variables: a repository must not choose where the user's keys go.
  const settings =
    job.options.settings ??
    parseConfigData(await read(file), `${file} on ${at.branch}`, { env: {}, only: "pipelines" }).pipelines ??
    {};
  checkModels(settings, Object.keys(job.options.models ?? {}));
  const folder = (settings.templates ?? ".github/agentlite").replace(/^\.\/|\/$/g, "");
  const templates: Record<string, string> = {};
  for (const path of paths) {
    const name = path.startsWith(`${folder}/`) && /^([^/]+)\.liquid$/.exec(path.slice(folder.length + 1))?.[1];
    if (!name) continue;
    if (STAGE_NAMES.some((each) => each === name)) checkSyntax(name, (templates[name] = await read(path)));
    else job.logger.warn(`${path} is the template of no stage.${didYouMean(name, STAGE_NAMES)}`);
  }
  const decisionsFile = (settings.decisions_file ?? "DECISIONS.md").replace(/^\.\//, "");
  const skills = await readSkills(paths, read, job);
  const installer = settings.setup === false ? undefined : await detectInstaller(paths, read);
  const own = settings.setup || undefined;
  const setup = own ?? installer?.setup;
  const pullTemplate = [...paths].find((path) => PULL_TEMPLATE.test(path));
  return {
    format: 2,
    ...at,
    ...(skills.length > 0 && { skills }),
    settings,
    gate: settings.gate ?? (await detectGate(paths, read, /\bvenv \.venv|\buv sync/.test(setup ?? ""))),
    setup: setup === "true" ? undefined : setup,
    // `npm ci` and its like refuse a manifest that is ahead of its lock file.
    update: own && !(installer && INSTALLS.test(own)) ? own : installer?.update,
    pullTemplate: pullTemplate && (await read(pullTemplate)).trim().slice(0, 10_000),
    templates,
    instructions: (await read("AGENTS.md")).trim().slice(0, 20_000),
    decisionsFile,
    decisions: (await read(decisionsFile)).trim().slice(-20_000),
  };
}

async function readSkills(paths: ReadonlySet<string>, read: Read, { logger }: Job): Promise<Skill[]> {
  const isSkill = (path: string): boolean =>
    posix.basename(path) === "SKILL.md" && SKILL_FOLDERS.includes(posix.dirname(posix.dirname(path)));
  const skills: Skill[] = [];
  for (const path of [...paths].filter(isSkill)) {
    try {
      const skill = parseSkill(await read(path), posix.dirname(path));
      if (skill) skills.push(skill);
    } catch (error) {
      if (!(error instanceof ConfigError)) throw error;
      logger.warn(`A skill was left out. ${error.message}`);
    }
  }
  return skills;
}

function checkModels({ stages = {} }: PipelineSettings, known: readonly string[]): void {
  for (const [stage, settings] of Object.entries(stages)) {
    const model = settings?.model;
    if (model === undefined || known.includes(model)) continue;
    const next = didYouMean(model, known) || " Define it under `models` in your own config.";
    throw new ConfigError(
      "unknown_model",
      `pipelines.stages.${stage}.model names "${model}", which is not defined.${next}`,
    );
  }
}
