import type { Context, OnCrash } from "./context.ts";
import { ConfigError } from "./errors.ts";
import { checkKeys, checkLimit } from "./options.ts";
import type { ToolSpec } from "./provider.ts";
import { type Checked, compileSchema, type Infer, type Schema } from "./schema.ts";

export interface ToolDefinition<Input extends Schema, Deps, Result> {
  /** 1 to 64 letters, digits, `_` or `-`. */
  readonly name: string;
  readonly description: string;
  /** Describes an object. Leave it out for a tool without arguments. */
  readonly input?: Input;
  /** Returns a JSON value, content parts, `toolOk(…)` or `toolError(…)`. What it throws goes to the model. */
  readonly run: (input: Arguments<Input>, context: Context<Deps>) => Result;
  readonly timeoutMs?: number;
  /** Pauses the run until a person approves the call. */
  readonly needsApproval?: boolean | ((input: Arguments<Input>, context: Context<Deps>) => boolean | Promise<boolean>);
  /** A call that nobody has approved within this time is denied. */
  readonly approvalTimeoutMs?: number;
  /** It changes nothing. So it is run again after a crash, and a fork, a rewind and a check pass it freely. */
  readonly readOnly?: boolean;
  /** @default "report", or "rerun" for a tool that is `readOnly` */
  readonly onCrash?: OnCrash;
  /** A reply that calls this tool has all of its calls run one after another. Set it where the tool changes what others read. */
  readonly sequential?: boolean;
}

/** A tool that the user's browser runs. The run waits for its result, for `timeoutMs` if that is set. */
export interface ClientToolDefinition<Input extends Schema, Deps>
  extends Omit<ToolDefinition<Input, Deps, unknown>, "run" | "onCrash"> {
  readonly runsOn: "client";
  /** A result that does not fit this is refused, and the model is told so. */
  readonly output?: Schema;
}

const OPTIONS = [
  "name",
  "description",
  "input",
  "run",
  "timeoutMs",
  "needsApproval",
  "approvalTimeoutMs",
  "readOnly",
  "onCrash",
  "sequential",
];

type Arguments<Input> = Infer<Input, Record<string, unknown>>;

/** What `tool()` returns: a function that a model can call, with the schema of its arguments. */
export interface Tool<Deps = unknown, Input = never, Result = unknown> extends ToolSpec {
  readonly run: (input: Input, context: Context<Deps>) => Result;
  readonly timeoutMs?: number;
  readonly needsApproval?: boolean | ((input: Input, context: Context<Deps>) => boolean | Promise<boolean>);
  readonly approvalTimeoutMs?: number;
  readonly readOnly?: boolean;
  readonly onCrash: OnCrash;
  readonly sequential?: boolean;
  /** Checks a model's arguments, and gives what `run` takes. */
  readonly parse: (value: unknown) => Promise<Checked<unknown>>;
  readonly runsOn?: "client";
  /** Checks what the client gives. */
  readonly parseResult?: (value: unknown) => Promise<Checked<unknown>>;
}

/**
 * Defines a tool. A wrong name or schema is refused here, not when a model first calls it.
 *
 * @example
 * const add = tool({
 *   name: "add",
 *   description: "Add two numbers.",
 *   input: z.object({ a: z.number(), b: z.number() }),
 *   run: ({ a, b }) => a + b,
 * });
 */
export function tool<Input extends Schema, Deps = unknown, Result = unknown>(
  definition: ToolDefinition<Input, Deps, Result>,
): Tool<Deps, Arguments<Input>, Result>;
/** Defines a tool that runs in the user's browser. */
export function tool<Input extends Schema, Deps = unknown>(
  definition: ClientToolDefinition<Input, Deps>,
): Tool<Deps, Arguments<Input>>;
export function tool(
  definition: ToolDefinition<Schema, unknown, unknown> | ClientToolDefinition<Schema, unknown>,
): Tool {
  return "runsOn" in definition ? clientTool(definition) : serverTool(definition);
}

function clientTool({ runsOn, output, ...definition }: ClientToolDefinition<Schema, unknown>): Tool {
  const what = `Tool ${JSON.stringify(definition.name)}`;
  if (runsOn !== "client" || "run" in definition)
    throw new ConfigError("invalid_tool", `${what} needs either runsOn: "client" or a \`run\` function, and not both.`);
  const run = (): never => {
    throw new ConfigError("no_run", `${what} runs on the client, so only an agent's run can call it.`);
  };
  const schema = output && compileSchema(output, `The output of tool "${definition.name}"`);
  const parseResult = schema && ((value: unknown): Promise<Checked<unknown>> => schema.check(value));
  // To enter it again only finds its wait again.
  return Object.freeze({ ...serverTool({ ...definition, run, onCrash: "rerun" }), runsOn, parseResult });
}

function serverTool(definition: ToolDefinition<Schema, unknown, unknown>): Tool {
  const { name, description, input = { type: "object" }, run, timeoutMs, needsApproval } = definition;
  const { readOnly, onCrash = readOnly ? "rerun" : "report", sequential, approvalTimeoutMs } = definition;
  const refuse = (why: string): ConfigError => new ConfigError("invalid_tool", `Tool ${JSON.stringify(name)} ${why}.`);
  checkKeys(`Tool "${name}"`, definition, OPTIONS);
  if (typeof name !== "string" || !/^[\w-]{1,64}$/.test(name)) {
    throw refuse("has a name that model servers refuse. Use 1 to 64 letters, digits, _ or -");
  }
  if (typeof description !== "string") throw refuse("needs a description, which tells the model when to call it");
  if (typeof run !== "function") throw refuse("needs a `run` function");
  if (readOnly !== undefined && typeof readOnly !== "boolean") throw refuse("needs true or false for readOnly");
  if (!["report", "rerun", "ask"].includes(onCrash)) throw refuse('needs an onCrash of "report", "rerun" or "ask"');
  checkLimit(`The timeoutMs of tool "${name}"`, timeoutMs);
  checkLimit(`The approvalTimeoutMs of tool "${name}"`, approvalTimeoutMs);
  if (approvalTimeoutMs !== undefined && needsApproval === undefined)
    throw refuse("has an approvalTimeoutMs, and so needs `needsApproval` too");
  const schema = compileSchema(input, `The input of tool "${name}"`);
  if ((schema.json.type ?? "object") !== "object") {
    throw refuse("needs an input that describes an object. Wrap the value in one, such as { value }");
  }
  // OpenAI and LM Studio refuse parameters without `properties`.
  const parameters = { type: "object", properties: {}, ...schema.json };
  return Object.freeze({
    name,
    description,
    parameters,
    parse: (value: unknown) => schema.check(value),
    run,
    timeoutMs,
    needsApproval,
    approvalTimeoutMs,
    readOnly,
    onCrash,
    sequential,
  });
}
