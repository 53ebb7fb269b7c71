// Mastra with its opt-in (experimental) storage that saves only what changed.
import { graph as base } from "./mastra.mjs";

export const graph = (options) => base(options, { storageVersion: 2 });
