import { createHash } from "node:crypto";
import { MESSAGES_FIELDS } from "../../scripts/request-fields.ts";
import { hasRootUnion, rule, schemasIn, unknownField } from "./server.ts";

const CATALOGUE = "the catalogue of @ai-sdk/anthropic 4";
/** This server's two models: one that always thinks and binds its thinking, and one that thinks on a budget. */
const isNew = ({ model }) => model === "claude-sonnet-5-5";
const thinks = (body) => isNew(body) || body.thinking?.type === "enabled";
/** The tokens that the new model thinks for. */
const LONG_THOUGHT = 20_000;

/** What a thinking block in message `at` is bound to. Where the cache marks stand is no part of it. */
function signature({ system, tools, messages }, at) {
  const prefix = JSON.stringify([system, tools, messages.slice(0, at)], (key, value) =>
    key === "cache_control" ? undefined : value,
  );
  return createHash("sha256").update(prefix).digest("hex");
}

const blocksOf = (message, type) => (message?.content ?? []).filter((block) => block.type === type);

const rules = [
  rule("the request types of @anthropic-ai/sdk; older models also take sampling", (body) => {
    const field = unknownField(body, [...MESSAGES_FIELDS, "temperature", "top_p"]);
    return field && `${field}: Extra inputs are not permitted`;
  }),
  rule(`${CATALOGUE}: each model's cap on its output`, (body) =>
    body.max_tokens <= (isNew(body) ? 128_000 : 64_000) ? undefined : "max_tokens: more than the model's maximum",
  ),
  rule(`${CATALOGUE}: no sampling while it thinks`, (body) =>
    thinks(body) && ("temperature" in body || "top_p" in body)
      ? "`temperature` is deprecated for this model."
      : undefined,
  ),
  rule(`${CATALOGUE}: each model's kinds of thinking`, ({ thinking, ...body }) => {
    const types = isNew(body) ? ["adaptive", "between_tools"] : ["enabled", "disabled"];
    if (thinking && !types.includes(thinking.type)) return `"thinking.type.${thinking.type}" is not supported.`;
    return thinking?.budget_tokens >= body.max_tokens && "`max_tokens` must be greater than `thinking.budget_tokens`.";
  }),
  rule(`${CATALOGUE}, and mastra-ai/mastra#7507: no forced call while it thinks`, (body) =>
    thinks(body) && /any|tool/.test(body.tool_choice?.type)
      ? "Thinking may not be enabled when tool_choice forces tool use."
      : undefined,
  ),
  rule("earendil-works/pi#4189: the results of calls are in the next message", ({ messages }) => {
    const isPaired = (_, at) =>
      blocksOf(messages[at - 1], "tool_use")
        .map(({ id }) => id)
        .join() ===
      blocksOf(messages[at], "tool_result")
        .map(({ tool_use_id }) => tool_use_id)
        .join();
    return ![...messages, undefined].every(isPaired) && "`tool_use` ids were found without `tool_result` blocks.";
  }),
  rule(
    "genkit-ai/genkit#5230 and vercel/ai#17268: the limits of all strict schemas together",
    ({ tools = [] as any[], output_config }) => {
      const strict = tools.filter((tool) => tool.strict).map((tool) => tool.input_schema);
      const parts = [...strict, output_config?.format?.schema].flatMap(schemasIn);
      const optionals = parts.flatMap(({ properties = {}, required = [] as string[] }) =>
        Object.keys(properties).filter((name) => !required.includes(name)),
      );
      if (strict.length > 20 || optionals.length > 24) return "Schema is too complex for compilation.";
      if (parts.some((part) => "minimum" in part || "maxLength" in part))
        return "For 'integer' type, property 'minimum' is not supported";
      return (
        parts.some((part) => part.type === "object" && part.additionalProperties !== false) &&
        "'additionalProperties' must be explicitly set to false"
      );
    },
  ),
  rule("the types of @anthropic-ai/sdk: a result of the server's own tool follows its call", ({ messages }) => {
    const calls = messages.flatMap((message) => blocksOf(message, "server_tool_use")).map(({ id }) => id);
    const results = messages.flatMap((message) => blocksOf(message, "web_search_tool_result"));
    return (
      results.some(({ tool_use_id: id }) => !calls.includes(id)) &&
      "unexpected `tool_use_id` found in `web_search_tool_result` blocks"
    );
  }),
  rule("anthropics/claude-code#5319: no union at the root of a schema", ({ tools = [] as any[] }) =>
    tools.some((tool) => hasRootUnion(tool.input_schema)) ? "tools.0.input_schema does not support anyOf" : undefined,
  ),
  rule("Thinking Binding Controls in the docs of @ai-sdk/anthropic, and anomalyco/opencode#48637", (body) => {
    const at = body.messages.findIndex((message, index) =>
      blocksOf(message, "thinking").some((block) => block.signature !== signature(body, index)),
    );
    if (!isNew(body) || at === -1) return;
    return `messages.${at}.content.0: Invalid \`signature\` in \`thinking\` block. The block is bound to a different conversation.`;
  }),
];

function events({ text, calls }, body) {
  const isCut = isNew(body) && body.max_tokens <= LONG_THOUGHT;
  const thought = { type: "thinking", thinking: "Let me see.", signature: signature(body, body.messages.length) };
  const answer = [
    ...(text ? [{ type: "text", text }] : []),
    ...calls.map(({ id, name, json }) => ({ type: "tool_use", id, name, input: JSON.parse(json) })),
  ];
  const blocks = [...(thinks(body) ? [thought] : []), ...(isCut ? [] : answer)];
  return [
    { type: "message_start", message: { usage: { input_tokens: 5, cache_creation_input_tokens: 4 } } },
    ...blocks.map((content_block, index) => ({ type: "content_block_start", index, content_block })),
    { type: "message_delta", delta: { stop_reason: isCut ? "max_tokens" : "end_turn" }, usage: { output_tokens: 3 } },
    { type: "message_stop" },
  ];
}

export const anthropic = () => ({
  "/v1/messages": { rules, events, overflow: "prompt is too long: 1000001 tokens > 1000000 maximum" },
});
