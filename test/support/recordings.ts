import { LocalProvider } from "agentlite/local";
import { root } from "./basics.ts";

/** The model that made the files in test/recordings. It is loaded only to record one again. */
export const recordedModel = new LocalProvider({ model: "HuggingFaceTB/SmolLM2-1.7B-Instruct", maxTokens: 300 });

export const recording = (name) => `${root}/test/recordings/${name}.jsonl`;

/** Time enough to record. */
export const RECORDING_MS = 600_000;
