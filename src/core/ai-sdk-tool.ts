import type { Context } from "./context.ts";
import { ConfigError } from "./errors.ts";
import { isRecord } from "../util/json.ts";
import type { ContentPart } from "./message.ts";
import type { Checked, Schema } from "./schema.ts";
import { type Tool, tool, type ToolDefinition } from "./tool.ts";
import { toolError } from "./tool-result.ts";

/** What `tool()` of AI SDK 5, 6 or 7 returns. It has no name: that is its key in the object of tools. */
export interface AiSdkTool {
  readonly inputSchema: unknown;
  readonly outputSchema?: unknown;
  readonly description?: unknown;
  readonly execute?: unknown;
  readonly needsApproval?: unknown;
  readonly toModelOutput?: unknown;
}

export function fromAiSdkTool(name: string, theirs: AiSdkTool): Tool {
  const { inputSchema, outputSchema, description, execute, needsApproval, toModelOutput } = theirs ?? {};
  if (String(Reflect.get(theirs ?? {}, "type")).startsWith("provider"))
    throw new ConfigError(
      "invalid_tool",
      `Tool "${name}" is one that the model's server runs. Give it to AiSdkProvider as providerTools.`,
    );
  if (inputSchema === undefined || (execute !== undefined && typeof execute !== "function")) {
    const why = "must be an AI SDK tool with an `inputSchema`";
    throw new ConfigError("invalid_tool", `Tool "${name}" ${why}. Pass AgentLite's own tools in a list.`);
  }
  const { schema, validate } = readSchema(name, inputSchema);
  const common: Omit<ToolDefinition<Schema, unknown, unknown>, "run"> = {
    name,
    description: typeof description === "string" ? description : name,
    input: schema,
    needsApproval:
      typeof needsApproval === "function"
        ? (input, context) => needsApproval(input, callOptions(context))
        : needsApproval === true,
  };
  // In the AI SDK, a tool with no `execute` is the client's to run.
  if (typeof execute !== "function") {
    const output = outputSchema === undefined ? undefined : readSchema(name, outputSchema).schema;
    const ofClient = tool({ ...common, runsOn: "client", output });
    return validate ? Object.freeze({ ...ofClient, parse: validate }) : ofClient;
  }
  const ours = tool({
    ...common,
    async run(input, context) {
      const options = callOptions(context);
      const output = await lastOf(execute(input, options));
      if (typeof toModelOutput !== "function") return output;
      return toResult(await toModelOutput({ toolCallId: options.toolCallId, input, output }));
    },
  });
  return validate ? Object.freeze({ ...ours, parse: validate }) : ours;
}

/** Version 6 calls the caller's own object `experimental_context`, and version 7 `context`. */
function callOptions({ signal, deps, idempotencyKey }: Context): { toolCallId: string } & Record<string, unknown> {
  return { toolCallId: idempotencyKey, messages: [], abortSignal: signal, context: deps, experimental_context: deps };
}

/** A Standard Schema is taken as it is. The SDK's `jsonSchema()` and `zodSchema()` wrap a JSON Schema and a check. */
function readSchema(name: string, given: unknown): { schema: Schema; validate?: Tool["parse"] } {
  const isLazy = typeof given === "function" && !("~standard" in given);
  const made: unknown = isLazy ? given() : given;
  // `tool` refuses whatever is not a schema.
  if (!isRecord(made) || !("jsonSchema" in made)) return { schema: made as Schema };
  const { jsonSchema, validate: check } = made;
  if (!isRecord(jsonSchema) || jsonSchema instanceof Promise) {
    throw new ConfigError("invalid_tool", `The JSON Schema of tool "${name}" is not ready. Await it first.`);
  }
  const { $schema: _, ...schema } = jsonSchema;
  if (typeof check !== "function") return { schema };
  const validate = async (value: unknown): Promise<Checked<unknown>> => {
    const result = await Promise.resolve(value)
      .then((each) => check(each))
      .catch((error: unknown) => ({ success: false, error }));
    return result.success ? { ok: true, value: result.value } : { ok: false, error: String(result.error) };
  };
  return { schema, validate };
}

/** A tool that streams gives its result last. */
async function lastOf(output: unknown): Promise<unknown> {
  if (!isRecord(output) || !(Symbol.asyncIterator in output)) return output;
  let last: unknown;
  // It has just been seen to have an iterator.
  for await (const each of output as AsyncIterable<unknown>) last = each;
  return last;
}

function toResult(output: unknown): unknown {
  if (!isRecord(output)) return output;
  const { type, value } = output;
  if (type === "content" && Array.isArray(value)) return value.filter(isRecord).map(toPart);
  return type === "error-text" || type === "error-json" ? toolError(value) : value;
}

function toPart(part: Record<string, unknown>): ContentPart {
  if (typeof part.text === "string") return { type: "text", text: part.text };
  // Version 7 tags a file's data, as `{ type: "data", data }` or `{ type: "url", url }`.
  const { data, url } = isRecord(part.data) ? part.data : part;
  const mediaType = typeof part.mediaType === "string" ? part.mediaType : "";
  const isImage = mediaType.startsWith("image") || part.type === "image-url";
  const address = typeof data === "string" ? `data:${mediaType};base64,${data}` : url;
  if (typeof address !== "string" && !(address instanceof URL)) {
    return { type: "text", text: `[A part of type ${String(part.type)} could not be passed on.]` };
  }
  return { type: isImage ? "image_url" : "file", url: address.toString() };
}
