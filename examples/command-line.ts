import { parseArgs } from "node:util";
import { type ChatProvider, ConfigError, extractText, type RunEvent } from "agentlite";
import { loadConfig } from "agentlite/config";

/** Runs an example with the model that `--model` and `--base-url` name, else the config's, else the embedded one. */
export async function runExample(main: (provider: ChatProvider, args: string[]) => Promise<void>): Promise<void> {
  try {
    const options = { model: { type: "string" }, "base-url": { type: "string" } } as const;
    const { values, positionals } = parseArgs({ options, allowPositionals: true });
    const config = await loadConfig();
    await main(
      config.createProvider(values.model ?? config.defaultModel ?? "local", { baseUrl: values["base-url"] }),
      positionals,
    );
  } catch (error) {
    console.error(error instanceof Error ? error.message : error);
    process.exitCode = error instanceof ConfigError ? 2 : 1;
  }
}

export function showTools(event: RunEvent): void {
  if (event.type === "tool_call") console.error(plain(`→ ${event.call.name} ${event.call.arguments}`));
  if (event.type === "tool_result")
    console.error(plain(`← ${event.result.summary ?? extractText(event.result).slice(0, 200)}`));
}

/** A model's text, without the control characters that a terminal would obey. */
export function plain(text: string): string {
  return text.replace(/[^\P{Cc}\n\t]/gu, "");
}
