import { Liquid } from "liquidjs";
import { ConfigError } from "../../index.ts";
import { errorMessage } from "../../core/internal.ts";
import { record } from "../../util/index.ts";
import { fenced } from "../forge/internal.ts";
import { readTemplates } from "./template-files.ts";

/** The templates that any other can `render`. */
const PARTIALS = ["thread", "gate", "files", "instruction", "triage_material"];

let engine: Liquid | undefined;
let builtIns: Readonly<Record<string, string>> | undefined;

/** Values are never rendered again, so their text cannot act as a template. A template can read no file. */
export function render(stage: string, template: string, variables: object): string {
  return withEngine(stage, (liquid) => String(liquid.parseAndRenderSync(template, variables)).trim());
}

export function checkSyntax(stage: string, template: string): void {
  withEngine(stage, (liquid) => liquid.parse(template));
}

function withEngine<T>(stage: string, use: (liquid: Liquid) => T): T {
  try {
    return use((engine ??= createEngine()));
  } catch (cause) {
    const message = `The template of stage "${stage}" failed: ${errorMessage(cause)}. Correct it, and start a new run.`;
    throw new ConfigError("template_failed", message, { cause });
  }
}

export function builtInTemplate(name: string): string {
  builtIns ??= readTemplates();
  const template = builtIns[name];
  if (template === undefined) throw new Error(`There is no built-in template "${name}".`);
  return template;
}

function createEngine(): Liquid {
  const liquid = new Liquid({
    strictVariables: true,
    strictFilters: true,
    ownPropertyOnly: true,
    templates: Object.fromEntries(PARTIALS.map((name) => [name, builtInTemplate(name)])),
    parseLimit: 200_000,
    renderLimit: 5000,
    memoryLimit: 50_000_000,
  });
  liquid.registerFilter("fenced", (text: unknown, language?: string) => fenced(String(text), language));
  // For a field that a stored run may lack, which would otherwise be an error.
  liquid.registerFilter("field", (value: unknown, name: string) => record(value)[name] ?? "");
  return liquid;
}
