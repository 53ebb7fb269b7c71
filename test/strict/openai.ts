import { CHAT_FIELDS, RESPONSES_FIELDS } from "../../scripts/request-fields.ts";
import { CHAT_RULES, chatEvents, functionsOf } from "./chat-completions.ts";
import { hasRootUnion, rule, schemasIn, unknownField } from "./server.ts";

const reasons = ({ model }) => /^(gpt-[56]|o\d)/.test(model);
const unsupported = (param) => ({
  message: `Unsupported parameter: '${param}' is not supported with this model.`,
  param,
});
const overflow = { message: "Your input exceeds the context window of this model.", code: "context_length_exceeded" };

const sharedRules = (fields, effortOf, toolsOf) => [
  rule("the request types of the openai package", (body) => {
    const param = unknownField(body, fields);
    return param && { message: `Unknown parameter: '${param}'.`, param };
  }),
  rule("the catalogue of @ai-sdk/openai 4: no sampling while the model reasons", (body) => {
    const param = ["temperature", "top_p"].find((field) => field in body);
    return param && reasons(body) && effortOf(body) !== "none" && unsupported(param);
  }),
  rule("livekit/agents#7169: gpt-5.6 and later have no minimal effort", (body) =>
    /^gpt-(5\.6|6)/.test(body.model) && effortOf(body) === "minimal"
      ? "Unsupported value: 'minimal' is not supported with this model."
      : undefined,
  ),
  rule("CherryHQ/cherry-studio#2895: the names of tools", (body) =>
    toolsOf(body).some(({ name }) => !/^[\w-]{1,64}$/.test(name)) ? "Invalid 'tools[0].name'." : undefined,
  ),
  rule("toStrictJsonSchema in the openai package: a strict object is closed, and requires all its fields", (body) => {
    const isLoose = ({ type, properties = {}, required = [], additionalProperties }) =>
      type === "object" && (additionalProperties !== false || required.length < Object.keys(properties).length);
    const wrong = toolsOf(body).find(({ strict, parameters }) => strict && schemasIn(parameters).some(isLoose));
    return wrong && `Invalid schema for function '${wrong.name}': 'required' must include every key in properties.`;
  }),
  rule("openai/openai-agents-python#449: parameters are an object with properties", (body) => {
    const wrong = toolsOf(body).find(({ parameters }) => !parameters.properties || hasRootUnion(parameters));
    return wrong && `Invalid schema for function '${wrong.name}'.`;
  }),
];

const chat = {
  overflow,
  events: (reply) => chatEvents(reply),
  rules: [
    ...sharedRules(CHAT_FIELDS, (body) => body.reasoning_effort, functionsOf),
    ...CHAT_RULES,
    rule("BerriAI/litellm#34569: tools with reasoning need Responses", ({ model, tools, reasoning_effort: effort }) =>
      tools && /^gpt-(5\.6|6)/.test(model) && effort !== "none"
        ? {
            message: `Function tools with reasoning_effort are not supported for ${model} in /v1/chat/completions. To use function tools, use /v1/responses or set reasoning_effort to 'none'.`,
            param: "reasoning_effort",
          }
        : undefined,
    ),
    rule("teilomillet/gollm#33, and `stop` in the openai package: not for models that reason", (body) => {
      const param = ["max_tokens", "stop"].find((field) => field in body);
      return param && reasons(body) && unsupported(param);
    }),
    rule("vercel/ai#14950: content is null only beside calls", ({ messages }) =>
      messages.some(({ content, tool_calls }) => content === null && !tool_calls)
        ? "Invalid value for 'content': expected a string, got null."
        : undefined,
    ),
  ],
};

const responses = {
  overflow,
  rules: [
    ...sharedRules(
      RESPONSES_FIELDS,
      (body) => body.reasoning?.effort,
      (body) => body.tools ?? [],
    ),
    rule("the catalogue of @ai-sdk/openai 4: encrypted reasoning is for models that reason", (body) =>
      body.include?.includes("reasoning.encrypted_content") && !reasons(body)
        ? { message: "Encrypted content is not supported with this model.", param: "include" }
        : undefined,
    ),
    rule("vercel/ai#7543: nothing is found by its id when `store` is false", ({ input, store }) =>
      store === false && input.some((item) => item.type === "reasoning" && !item.encrypted_content)
        ? "Item not found. Items are not persisted when `store` is set to false."
        : undefined,
    ),
    rule("openai/openai-agents-python#1611: reasoning comes with what followed it", ({ input }) => {
      const isReply = (item) => item?.type === "function_call" || item?.role === "assistant";
      if (input.every((item, at) => item.type !== "reasoning" || isReply(input[at + 1]))) return;
      return "Item of type 'reasoning' was provided without its required following item.";
    }),
    rule("FunctionCallOutput in the openai package: calls and outputs are paired by call_id", ({ input }) => {
      const idsOf = (type) => input.flatMap((item) => (item.type === type ? item.call_id : [])).join();
      return idsOf("function_call") !== idsOf("function_call_output") && "No tool output found for function call.";
    }),
  ],
  events({ text, calls }, body) {
    const items = [
      ...(body.include ? [{ type: "reasoning", id: "rs_1", summary: [], encrypted_content: "sealed" }] : []),
      ...(text ? [{ type: "message", content: [{ type: "output_text", text }] }] : []),
      ...calls.map(({ id, name, json }) => ({ type: "function_call", call_id: id, name, arguments: json })),
    ];
    const usage = { input_tokens: 9, output_tokens: 3, input_tokens_details: { cache_write_tokens: 4 } };
    return [
      ...items.map((item, output_index) => ({ type: "response.output_item.done", output_index, item })),
      { type: "response.completed", response: { usage } },
    ];
  },
};

export const openai = () => ({ "/v1/chat/completions": chat, "/v1/responses": responses });
