import type {
  MessageCreateParamsStreaming as WireRequest,
  Tool as WireTool,
} from "@anthropic-ai/sdk/resources/messages";
import { extractText } from "../../core/message.ts";
import type { ChatRequest, ToolSpec } from "../../core/provider.ts";
import { stopsOf, type ToolChoice } from "../../core/settings.ts";
import type { JsonObject } from "../../util/json.ts";
import { settleToolChoice, type Target, toolList } from "../http/http-provider.ts";
import { fitsAnthropic, strictForAnthropic } from "../strict-schemas.ts";
import { closedSchema, withoutRootUnion } from "../tool-schemas.ts";
import { type Bytes, encodeItem, remembered } from "../wire-body.ts";
import { type CacheMark, messagesEncoder } from "./messages.ts";
import { planThinking } from "./thinking.ts";

function encodeTools(tools: readonly ToolSpec[], strict: readonly (JsonObject | undefined)[]): Bytes[] {
  return tools.map(({ name, description, parameters }, index) =>
    encodeItem({
      name,
      description,
      input_schema: { ...(strict[index] ?? withoutRootUnion(parameters)), type: "object" },
      strict: strict[index] && true,
    } satisfies WireTool),
  );
}

const looseTools = remembered((tools: readonly ToolSpec[]) => encodeTools(tools, []));
const strictTools = (tools: readonly ToolSpec[], output?: JsonObject): Bytes[] =>
  encodeTools(
    tools,
    strictForAnthropic(
      tools.map(({ parameters }) => parameters),
      output,
    ),
  );
const strictToolsAlone = remembered((tools: readonly ToolSpec[]) => strictTools(tools));

/** Writes one provider's Messages requests. They are checked against Anthropic's own types, which are not needed to run. */
export function messagesWriter(
  { source }: Target,
  { cache }: { cache: boolean | "1h" },
): (request: ChatRequest, target: Target) => object {
  const encodeMessages = messagesEncoder(source);
  return (given, target) => {
    const { model, traits, settings, refusals } = target;
    const plan = planThinking(target);
    const canForce = traits.refusesForcedCalls === "while thinking" ? !plan.isOn : !traits.refusesForcedCalls;
    const { request, toolChoice } = settleToolChoice(given, target, { canForce });
    // One mark stands after what never changes, and one moves with the conversation.
    const mark: CacheMark = { cache_control: { type: "ephemeral", ttl: cache === "1h" ? cache : undefined } };
    const caching = cache && !refusals.has("cache_control") ? mark : undefined;
    const instructions = [
      request.systemPrompt,
      ...request.messages.filter(({ role }) => role === "system").map(extractText),
    ];
    const system = instructions.filter((each) => each?.trim()).join("\n\n");
    const closed = request.outputSchema && closedSchema(request.outputSchema);
    const schema = closed && fitsAnthropic(closed) ? closed : undefined;
    const isStrict = traits.maker === "anthropic" && !refusals.has("strict");
    const { tools } = request;
    const ownTools = !isStrict ? looseTools(tools) : schema ? strictTools(tools, schema) : strictToolsAlone(tools);
    const effort = refusals.unlessRefused("effort", plan.effort);
    const hasOutputConfig = (schema || effort) && !refusals.has("output_config");
    // A stop of only white space is refused.
    const stops = stopsOf(settings).filter((stop) => stop.trim());
    return {
      model,
      stream: true,
      max_tokens: plan.maxTokens,
      thinking: plan.thinking,
      stop_sequences: stops.length > 0 ? stops : undefined,
      system: system ? [{ type: "text", text: system, ...caching }] : undefined,
      output_config: hasOutputConfig ? { effort, format: schema && { type: "json_schema", schema } } : undefined,
      tool_choice: toolChoice && toWireChoice(toolChoice),
      tools: toolList(ownTools, target),
      messages: encodeMessages(request.messages, caching),
      ...(traits.sampling === "fixed" || (plan.isOn && plan.thinking) ? {} : sampling(target)),
    } satisfies Omit<WireRequest, "tools" | "messages"> & Record<"tools" | "messages", unknown>;
  };
}

/** Only older models take these, so the SDK's types have dropped them; none takes both. */
function sampling({ settings, refusals }: Target): object {
  const temperature = refusals.unlessRefused("temperature", settings.temperature);
  return temperature === undefined ? { top_p: refusals.unlessRefused("top_p", settings.topP) } : { temperature };
}

function toWireChoice(choice: ToolChoice): WireRequest["tool_choice"] {
  if (typeof choice === "object") return { type: "tool", name: choice.name };
  return choice === "required" ? { type: "any" } : { type: choice };
}
