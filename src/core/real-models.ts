import { ConfigError } from "./errors.ts";

let blocked = false;

/** Makes every call to a real model throw, from now on. `AGENTLITE_BLOCK_MODELS=1` does the same for child processes. */
export function blockRealModels(block = true): void {
  blocked = block;
}

export function checkRealModelsAllowed(model: string): void {
  if (!blocked && globalThis.process?.env.AGENTLITE_BLOCK_MODELS !== "1") return;
  throw new ConfigError(
    "real_model_blocked",
    `A real model (${model}) was called while real models are blocked. Use a MockProvider or a recording.`,
  );
}
