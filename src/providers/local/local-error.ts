import { ChatProviderError } from "../../core/errors.ts";

const OTHER_WAYS =
  "Other ways to get a model: a GGUF file that you have (--model local/FILE.gguf), " +
  "a local server (--model ollama/NAME), or a hosted model (--model openai/NAME).";

type Code = "hub_unreachable" | "model_not_served" | "bad_checksum" | "disk_full" | "out_of_memory" | "model_unusable";

/** The embedded model cannot be had. The message says why, and what else the user can do. */
export function localError(code: Code, why: string, cause?: unknown): ChatProviderError {
  return new ChatProviderError(`${why}\n${OTHER_WAYS}`, { code, cause });
}

export function formatBytes(bytes: number): string {
  return bytes >= 1e9 ? `${(bytes / 1e9).toFixed(1)} GB` : `${Math.ceil(bytes / 1e6)} MB`;
}
