/** What a chat's client sends beside its user's words. Each of it is used, or the client is told why not. */
import { toClientTool } from "../agent/internal.ts";
import { CLIENT_CONTEXT, errorMessage } from "../core/internal.ts";
import type { ContentPart, JsonObject, ToolSpec } from "../index.ts";
import { mapSchemas } from "../providers/internal.ts";
import { excerpt, record, text } from "../util/index.ts";
import { badRequest } from "./http-error.ts";

const MOST_TOOLS = 64;

export const NOT_IN_CHAT =
  "The page has earlier messages that this chat does not, so the model is not given them. `store.appendMessage` adds a history.";

/** Whether clients may bring tools that run in the browser: none, any, or those with these names. */
export type AllowedClientTools = boolean | readonly string[];

export function contextParts(texts: readonly string[]): ContentPart[] {
  const data = texts.filter((each) => each.trim() !== "").join("\n\n");
  return data === "" ? [] : [{ type: "data", name: CLIENT_CONTEXT, data }];
}

/** The tools that the run gets, and what to tell the client of the others. */
export function admitTools(
  offered: readonly Readonly<Record<string, unknown>>[],
  allowed: AllowedClientTools = false,
): { tools: ToolSpec[] | undefined; warnings: string[] } {
  const isAllowed = ({ name }: (typeof offered)[number]): boolean =>
    allowed === true || (allowed !== false && allowed.includes(text(name)));
  const tools = offered.filter(isAllowed).map(checkedSpec);
  if (tools.length > MOST_TOOLS || new Set(tools.map(({ name }) => name)).size < tools.length)
    throw badRequest(`Send at most ${MOST_TOOLS} tools, each with a name of its own.`);
  const others = offered.filter((each) => !isAllowed(each)).map(({ name }) => text(name));
  const warning = `The model is not offered these tools, as the server's \`clientTools\` does not allow them: ${excerpt(others.join(", "))}.`;
  return { tools: tools.length > 0 ? tools : undefined, warnings: others.length > 0 ? [warning] : [] };
}

function checkedSpec({ name, description, parameters }: Readonly<Record<string, unknown>>): ToolSpec {
  // A pattern of a client's could take for ever to match, so the tool itself has to check it. The schema was parsed from JSON.
  const schema = mapSchemas(
    record(parameters) as JsonObject,
    ({ pattern: _pattern, patternProperties: _each, ...rest }) => rest,
  );
  const spec = { name: text(name), description: text(description), parameters: schema };
  if (/"pattern(Properties)?":["{]/.test(JSON.stringify(schema).replace(/"pattern":\{/g, "")))
    throw badRequest(
      `The schema of the client's tool "${excerpt(spec.name)}" has a pattern in an unknown place. Remove it.`,
    );
  try {
    toClientTool(spec);
  } catch (error) {
    throw badRequest(errorMessage(error));
  }
  return spec;
}
