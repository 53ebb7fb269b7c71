import { type Json, type JsonObject, sameJson } from "../../core/json.ts";
import { extractText, isMedia, type Reply } from "../../core/message.ts";
import { parseActions } from "../../core/parse-action.ts";
import type { ChatRequest, ModelSettings, ToolSpec } from "../../core/provider.ts";
import { chatWithTextTools } from "../../core/text-tools.ts";
import { CALL_TAG, RESULTS_LEAD } from "../../core/text-tools-prompts.ts";
import { toUsage } from "../../core/usage.ts";
import { unsupportedPart } from "../request-rules.ts";
import { isSchema, mapSchemas } from "../tool-schemas.ts";
import type { End, Generation, TextModel, Turn } from "./engine.ts";

/** One reply of a text model, with grammars that keep its calls and its `output` well-formed. */
export function chatLocally(model: TextModel, request: ChatRequest, settings: ModelSettings): Promise<Reply> {
  const { tools, outputSchema, signal } = request;
  return chatWithTextTools(request, async (plain) => {
    const turns = toTurns(plain);
    let usage = toUsage({});
    const count = (change: Partial<typeof usage>): void =>
      plain.onDelta({ type: "usage", usage: (usage = toUsage({ ...usage, ...change })) });
    const show = (text: string): void => plain.onDelta({ type: "text", text });
    const generate = (options: Partial<Generation>): ReturnType<TextModel["generate"]> =>
      model.generate({
        ...settings,
        maxTokens: settings.maxTokens && Math.max(1, settings.maxTokens - usage.outputTokens),
        turns,
        start: "",
        signal,
        onText: show,
        onPrompt: (inputTokens, cachedTokens) => count(usage.inputTokens ? {} : { inputTokens, cachedTokens }),
        onToken: () => count({ outputTokens: usage.outputTokens + 1 }),
        ...options,
      });
    const reply = (content: string, end: End): Reply => ({
      content,
      finish: end === "length" ? "length" : "stop",
      usage,
    });

    if (settings.scaffold && tools.length === 0 && !outputSchema) {
      const { start, end, unlike } = settings.scaffold;
      show(start);
      const middle = await generate({ start, stopAt: end, unlike });
      const close = middle.end === "length" ? "" : end;
      show(close);
      return reply(start + middle.text + close, middle.end);
    }

    let lead = "";
    if (tools.length > 0) {
      // With an `output`, this only looks whether the model begins a call; its answer is written under the grammar.
      const first = await generate({ stopAt: CALL_TAG, ...(outputSchema && { maxTokens: 8, onText: () => {} }) });
      if (first.end !== "stop_text" && !outputSchema) return reply(first.text, first.end);
      if (first.end === "stop_text") {
        lead = outputSchema ? "" : first.text;
        const calls = await generate({ start: lead + CALL_TAG, grammar: callsGrammar(tools), onText: () => {} });
        if (calls.end === "length" || isNews(calls.text, turns))
          return reply(`${lead}${CALL_TAG}${calls.text}</tool_call>`, calls.end);
      }
    }
    const grammar = outputSchema && toGrammar(outputSchema);
    const answer = await generate({
      start: lead,
      grammar,
      ...(tools.length > 0 && { avoid: CALL_TAG, stopAt: CALL_TAG }),
    });
    return reply(lead + answer.text, answer.end);
  });
}

/**
 * Small models go round in circles. One that would repeat its last calls, or make a call for the third time since
 * the user spoke, answers instead. A second time is fair: tests are run again after an edit.
 */
function isNews(calls: string, turns: readonly Turn[]): boolean {
  const since = turns.findLastIndex(({ role, text }) => role === "user" && !text.startsWith(RESULTS_LEAD));
  const earlier = turns
    .slice(since)
    .filter(({ role }) => role === "assistant")
    .map(({ text }) => parseActions(text));
  return parseActions(calls).some((call) => {
    const made = earlier.map((actions) => actions.some((each) => sameJson(each, call)));
    return !made.at(-1) && made.filter(Boolean).length < 2;
  });
}

function toTurns({ systemPrompt, messages }: ChatRequest): Turn[] {
  const turns: Turn[] = systemPrompt ? [{ role: "system", text: systemPrompt }] : [];
  for (const message of messages) {
    const media = message.content.find(isMedia);
    const text = extractText(message);
    if (media && !text.startsWith(RESULTS_LEAD)) {
      throw unsupportedPart(media, "The embedded model", "It reads only text; use a model that has vision or audio.");
    }
    turns.push({ role: message.role === "tool" ? "user" : message.role, text });
  }
  return turns;
}

/** SmolLM2 writes a list of calls, and Qwen one call. */
function callsGrammar(tools: readonly ToolSpec[]): JsonObject {
  const calls = tools.map(({ name, parameters }) => ({
    type: "object",
    properties: { name: { const: name }, arguments: toGrammar(parameters) },
  }));
  return { oneOf: [{ type: "array", items: { oneOf: calls }, maxItems: 8 }, ...calls] };
}

const ANY: JsonObject = {
  oneOf: [
    { type: ["string", "number", "boolean", "null"] },
    { type: "array" },
    { type: "object", additionalProperties: true },
  ],
};

/** The part of a schema that a grammar can enforce. It is never stricter than the schema, which is checked after. */
function toGrammar(root: JsonObject): JsonObject {
  return mapSchemas(root, (schema): JsonObject => {
    const { type, properties, required, items, minItems, anyOf = schema.oneOf } = schema;
    const isScalar = (value: Json | undefined): boolean => value === null || typeof value !== "object";
    if (schema.const !== undefined && isScalar(schema.const)) return { const: schema.const };
    if (Array.isArray(schema.enum) && schema.enum.every(isScalar)) return { enum: schema.enum };
    if (anyOf) return { oneOf: anyOf };
    if (type === "array") return { type, items: isSchema(items) ? items : undefined, minItems };
    if (type !== "object") return type === undefined || /object|array/.test(JSON.stringify(type)) ? ANY : { type };
    // A grammar makes every property required, so an object with optional ones also gets a form without them.
    const entries = Object.entries(isSchema(properties) ? properties : {});
    if (entries.length === 0) return { type, additionalProperties: schema.additionalProperties !== false };
    const optional = entries.filter(([name]) => !(Array.isArray(required) && required.includes(name)));
    if (optional.length > 3) return { type, additionalProperties: true };
    const forms = Array.from({ length: 2 ** optional.length }, (_, mask) => ({
      type,
      properties: Object.fromEntries(
        entries.filter((entry) => !optional.includes(entry) || mask & (1 << optional.indexOf(entry))),
      ),
    }));
    return forms.length === 1 ? forms[0]! : { oneOf: forms };
  });
}
