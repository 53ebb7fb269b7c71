/** One skill in the format of agentskills.io: a folder with a SKILL.md, which has front matter and then instructions. */
import { posix } from "node:path";
import { parse } from "yaml";
import { ConfigError } from "../index.ts";
import { errorMessage } from "../core/internal.ts";
import { record, text } from "../util/index.ts";

/** Where projects keep their skills. */
export const SKILL_FOLDERS = [".agents/skills", ".claude/skills"];

const MAX_DESCRIPTION_CHARS = 1024;
const MAX_FILE_CHARS = 1_000_000;

export interface Skill {
  readonly name: string;
  readonly description: string;
  readonly instructions: string;
  readonly folder: string;
}

/** Gives nothing for a skill that says it is not for models to load. `folder` has `/` between its names. */
export function parseSkill(content: string, folder: string): Skill | undefined {
  const refuse = (why: string): ConfigError => new ConfigError("invalid_skill", `${folder}/SKILL.md ${why}.`);
  if (content.length > MAX_FILE_CHARS)
    throw refuse(`is over ${MAX_FILE_CHARS} characters. Move details to files beside it`);
  const [, head, body = ""] =
    /^\s*---[ \t]*\n([^]*?)\n---[ \t]*(?:\n|$)([^]*)/.exec(content.replace(/\r\n?/g, "\n")) ?? [];
  if (head === undefined) throw refuse("must begin with `name` and `description` between two lines of ---");
  let fields: Readonly<Record<string, unknown>>;
  try {
    // What is pasted from a page has no-break spaces, which YAML does not take for spaces.
    const yaml = withQuotedDescription(head.replaceAll("\u00A0", " "));
    fields = record(parse(yaml, { schema: "failsafe", logLevel: "error" }));
  } catch (error) {
    throw refuse(`has front matter that is not YAML: ${errorMessage(error).split("\n")[0]!.replace(/:$/, "")}`);
  }
  if (fields["disable-model-invocation"] === "true") return undefined;
  const description = text(fields.description).replace(/\s+/g, " ").trim().slice(0, MAX_DESCRIPTION_CHARS);
  if (!description) throw refuse("needs a `description`, which tells the model when to use it");
  const name = text(fields.name).trim() || posix.basename(folder);
  return { name, description: description.toWellFormed(), instructions: body.trim(), folder };
}

/** People write `description: Use when: …`, which other agents accept and YAML does not. */
function withQuotedDescription(head: string): string {
  return head.replace(/(?<=^description: +)[^\s"'|>].*: .*$(?!\n\s)/m, (value) => JSON.stringify(value));
}
