import { z } from "zod";
import { REASONING_EFFORTS } from "../core/internal.ts";
import { TOOL_NAMES } from "../workspace/internal.ts";
import { pipelinesSchema } from "./pipeline-schema.ts";
import { PROVIDER_TYPES } from "./presets.ts";
import { Secret } from "./secret.ts";
import type { ConfigData } from "./types.ts";

const count = z.int().min(1);
const price = z.number().min(0);
const secret = z.string().transform((value) => new Secret(value));
const httpUrl = z.url({ protocol: /^https?$/, error: "must be a URL that starts with http:// or https://" });

const provider = z.strictObject({
  type: z.enum(PROVIDER_TYPES).describe("The kind of server, which sets the API and the default URL and key variable."),
  base_url: httpUrl.optional().describe("Usually ends in /v1."),
  api_key: secret.optional().describe("Write ${VARIABLE} to take it from the environment."),
  headers: z.record(z.string(), secret).optional().describe("Sent with each request."),
  timeout_ms: count.optional().describe("For one request, from start to end."),
  first_byte_timeout_ms: count.optional(),
  idle_timeout_ms: count.optional().describe("The longest silence within a reply."),
  max_retries: z.int().min(0).optional(),
  max_concurrent_requests: count.optional().describe("Over all of this provider's models."),
  requests_per_minute: count.optional().describe("Over all of this provider's models."),
});

const model = z.strictObject({
  provider: z.string().min(1).describe("A name under `providers`, or a provider type."),
  model: z.string().min(1).describe("The server's name for the model. For `local`, `default` picks one."),
  temperature: z.number().min(0).max(2).optional(),
  top_p: z.number().min(0).max(1).optional(),
  max_tokens: count.optional().describe("The most tokens in one reply."),
  reasoning: z.enum(REASONING_EFFORTS).optional().describe("How hard the model thinks."),
  stop: z.array(z.string().min(1)).optional().describe("The reply ends before the first of these."),
  seed: z.int().optional(),
  context_tokens: count.optional().describe("The context window. A conversation is shortened before it is full."),
  prices: z
    .strictObject({ input: price, output: price, cached_input: price.optional(), cache_write: price.optional() })
    .optional()
    .describe("US dollars for a million tokens, in place of the published ones."),
  extra_body: z.record(z.string(), z.json()).optional().describe("More fields for each request; null removes one."),
});

const agent = z.strictObject({
  description: z.string().optional().describe("What it is for, as other agents are told."),
  former_names: z.array(z.string()).optional().describe("Names that it had before, whose stored runs it may resume."),
  system_prompt: z.string().optional(),
  model: z.string().min(1).optional().describe("A name under `models`, or PROVIDER/MODEL."),
  fallback_models: z.array(z.string().min(1)).optional().describe("Models to try in turn when its own has failed."),
  handoffs: z.array(z.string()).optional().describe("The agents that it may pass the conversation to."),
  tools: z.array(z.enum(TOOL_NAMES)).optional().describe("Its workspace tools."),
  spawn: z.array(z.string()).optional().describe("The agents that it may run in the background."),
  max_iterations: count.optional().describe("The most turns in one run."),
  max_history: z.int().min(3).optional().describe("The most messages to keep; older ones are summarised."),
  tool_mode: z.enum(["native", "text"]).optional().describe("`text` is for a model without native tool calls."),
  memory: z.boolean().optional().describe("It remembers each owner's earlier chats."),
  documents: z.array(z.string().min(1)).optional().describe("The collections that it answers from."),
});

const mcpServer = z
  .strictObject({
    command: z
      .string()
      .min(1)
      .optional()
      .describe("The program of a server that speaks over standard input and output."),
    args: z.array(z.string()).optional(),
    env: z
      .record(z.string(), secret)
      .optional()
      .describe("All that the program gets, besides PATH, HOME and the like."),
    cwd: z.string().optional(),
    url: httpUrl.optional().describe("The address of a server that speaks over HTTP."),
    type: z.enum(["stdio", "http", "sse"]).optional().describe("Found out if it is not set."),
    headers: z.record(z.string(), secret).optional(),
    timeout_ms: count.optional().describe("For starting, and for a call that reports no progress."),
    tools: z.array(z.string()).optional().describe("Only these of its tools."),
    needs_approval: z.boolean().optional().describe("Each call waits for a person."),
    trusts_read_only_hints: z.boolean().optional().describe("Believes the server when it says that a tool only reads."),
    disabled: z.boolean().optional(),
  })
  .refine(
    (server) => server.disabled || (server.command === undefined) !== (server.url === undefined),
    "needs either `command` or `url`",
  );

const forge = z
  .strictObject({
    type: z
      .enum(["github", "gitea", "forgejo"])
      .optional()
      .describe("Default: github, which covers GitHub Enterprise."),
    url: httpUrl.describe("Its address in a browser. Its token goes nowhere else, but for `api_url`."),
    api_url: httpUrl.optional().describe("If it is not the usual one."),
    token: secret.optional().describe("Write ${VARIABLE} to take it from the environment."),
    app: z
      .strictObject({
        id: z.string().min(1),
        private_key: secret.describe("In PEM form."),
        installation_id: count.optional(),
      })
      .optional()
      .describe("A GitHub App, in place of a token."),
  })
  .refine(({ token, app }) => !(token && app), "needs either `token` or `app`, and not both")
  .refine(
    ({ type = "github", app }) => type === "github" || !app,
    "has an `app`, which only GitHub knows. Give it a `token`",
  );

export const configSchema = z.strictObject({
  $schema: z.string().optional().describe("For editors."),
  providers: z.record(z.string(), provider).default({}),
  models: z.record(z.string(), model).default({}),
  default_model: z.string().min(1).optional().describe("A name under `models`, or PROVIDER/MODEL."),
  agents: z.record(z.string(), agent).default({}),
  mcp_servers: z.record(z.string(), mcpServer).default({}),
  forges: z.record(z.string(), forge).default({}),
  embedder: z
    .string()
    .min(1)
    .optional()
    .describe("To search by meaning too: `local`, a name under `models`, or PROVIDER/MODEL."),
  documents: z
    .record(
      z.string(),
      z.strictObject({
        folder: z.string().min(1).describe("From the config's own folder."),
        url: z.string().min(1).optional().describe("Where the folder is on the web, for links to sources."),
      }),
    )
    .optional()
    .describe("The collections that `agentlite index` fills."),
  pipelines: pipelinesSchema.optional().describe("For resolve, review and audit, which read it from the base branch."),
  tool_limits: z
    .strictObject({
      timeout_ms: count.optional().describe("For tools without their own."),
      max_output_chars: count.optional().describe("Longer output loses its middle."),
      max_concurrent: count.optional().describe("How many of a turn's calls run at once."),
    })
    .optional(),
});

type AllFields<T> = T extends Secret | readonly unknown[]
  ? T
  : T extends object
    ? { [Key in keyof T]-?: Key extends "extra_body" ? unknown : AllFields<NonNullable<T[Key]>> }
    : T;
type Same<A, B> = [A, B] extends [B, A] ? true : false;

// This stops compiling when a field is in the schema and not in types.ts, or the other way round.
true satisfies Same<AllFields<z.output<typeof configSchema>>, AllFields<ConfigData>>;

/** For editors, and for reading values leniently. */
export function configJsonSchema(): Record<string, unknown> {
  return { ...z.toJSONSchema(configSchema, { io: "input", target: "draft-7" }), title: "agentlite.yaml" };
}
