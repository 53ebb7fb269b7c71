import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join, resolve, sep } from "node:path";
import { ConfigError, type Extension, tool } from "../index.ts";
import { checkKeys, errorMessage } from "../core/internal.ts";
import { decodeText, plural } from "../util/index.ts";
import { readTool, Workspace } from "../workspace/internal.ts";
import { parseSkill, type Skill, SKILL_FOLDERS } from "./skill.ts";

/** Longer instructions would lose their middle as a tool's result. */
const PAGE_CHARS = 40_000;

export interface SkillsOptions {
  /** Each has a folder for each skill. Of two skills with one name, the first counts. @default .agents/skills and .claude/skills */
  readonly folders?: readonly string[];
  /** Is told of a skill that cannot be read, which is then left out. Without this, such a skill throws. */
  readonly onWarning?: (message: string) => void;
}

/**
 * Gives an agent the skills of some folders. The model sees their names and descriptions, and loads one when it needs it.
 *
 * @example
 * new Agent({ provider, use: [skills({ folders: ["skills"] })] });
 */
export function skills(options: SkillsOptions = {}): Extension {
  checkKeys("skills", options, ["folders", "onWarning"]);
  const { folders = SKILL_FOLDERS.filter((each) => existsSync(each)), onWarning } = options;
  const found = folders.flatMap(skillFoldersIn).flatMap((folder) => {
    try {
      const content = decodeText(readFileSync(join(folder, "SKILL.md")));
      return parseSkill(content, folder.replaceAll(sep, "/")) ?? [];
    } catch (error) {
      if (!onWarning) throw error;
      onWarning(`A skill was left out. ${errorMessage(error)}`);
      return [];
    }
  });
  const roots = new Map(found.map(({ folder }) => [folder, resolve(folder)]));
  return skillsExtension(found, (folder) => roots.get(folder)!);
}

function skillFoldersIn(folder: string): string[] {
  if (!statSync(folder, { throwIfNoEntry: false })?.isDirectory()) {
    throw new ConfigError(
      "invalid_option",
      `${folder} is not a folder. Name the one that has a folder for each skill.`,
    );
  }
  const inside = readdirSync(folder).sort();
  return inside.map((name) => join(folder, name)).filter((each) => existsSync(join(each, "SKILL.md")));
}

/** `locate` gives the place on disk of a skill's folder. Without it, the agent needs its own tools for the files there. */
export function skillsExtension(all: readonly Skill[], locate?: (folder: string) => string): Extension {
  const unique = all.filter((skill, index) => all.findIndex(({ name }) => name === skill.name) === index);
  if (unique.length === 0) return { name: "skills" };
  const catalogue = unique.map(({ name, description }) => `- ${name}: ${description}`).join("\n");
  const forFiles = {
    file: { type: "string", description: "In place of the instructions, read this file of the skill's folder." },
    from_line: { type: "integer", minimum: 1 },
  };
  const hasPages = unique.some(({ instructions }) => instructions.length > PAGE_CHARS);
  const load = tool({
    name: "skill",
    description: `Load a skill's instructions. Do that before you begin a task that its description fits.\n${catalogue}`,
    input: {
      type: "object",
      properties: {
        name: { type: "string", enum: unique.map(({ name }) => name) },
        ...(hasPages && { page: { type: "integer", minimum: 1 } }),
        ...(locate && forFiles),
      },
      required: ["name"],
      additionalProperties: false,
    },
    readOnly: true,
    run({ name, file, from_line, page = 1 }, context) {
      const { instructions, folder } = unique.find((each) => each.name === name)!;
      if (file === undefined || !locate)
        return `${pageOf(instructions, Number(page))}\n\n(The paths in this skill are from ${folder}.)`;
      // A workspace lets no path lead out of its folder.
      return readTool(new Workspace(locate(folder))).run({ path: file, from_line } as never, context);
    },
  });
  return { name: "skills", tools: [load] };
}

function pageOf(instructions: string, page: number): string {
  const pages = instructions.match(new RegExp(`[^]{1,${PAGE_CHARS}}(?:\\n|$)|[^]{1,${PAGE_CHARS}}`, "gu")) ?? [""];
  const more =
    page < pages.length ? `\n\n(This is page ${page} of ${pages.length}. Load page ${page + 1} for more.)` : "";
  return (pages[page - 1] ?? `The skill has ${plural(pages.length, "page")}.`) + more;
}
