import type { ToolSpec } from "./provider.ts";

export const CALL_TAG = "<tool_call>";

/** The tags are those that SmolLM2, Qwen and Hermes models were trained on. */
export function toolsPrompt(tools: readonly ToolSpec[]): string {
  const specs = tools.map(({ name, description, parameters }) => ({
    type: "function",
    function: { name, description, parameters },
  }));
  return `You have access to the following tools:
<tools>${JSON.stringify(specs)}</tools>

To call tools, reply in exactly this format, with no other text:
${CALL_TAG}[{"name": "tool_name", "arguments": {"argument": "value"}}]</tool_call>
Once you have the results that you need, answer in plain text.`;
}

/** Plain words, as small models copy any tag around a result into their answer. */
export const RESULTS_LEAD = "Results of your tool calls:";

export function resultsPrompt(results: readonly { name: string | undefined; text: string }[]): string {
  const lines = results.map(({ name = "The tool", text }) => `${name} returned: ${text}`);
  return `${RESULTS_LEAD}\n${lines.join("\n")}\n\nNow answer my request from these results.`;
}
