/** An agent's memory of its users, and its documents. Both are kept in the store that has its runs. */
export type { Embed } from "./by-meaning.ts";
export { type Document, documents, type Documents, type DocumentsOptions, type FoundPassage } from "./documents.ts";
export {
  aiSdkEmbedder,
  type AiSdkEmbeddingModel,
  localEmbedder,
  type LocalEmbedderOptions,
  openaiEmbedder,
  type OpenAIEmbedderOptions,
} from "./embedders.ts";
export { type ChatToAdd, memory, type Memory, type MemoryOptions, type MemoryOwner } from "./memory.ts";
export type { Fact, RememberedMessage } from "./owners-memory.ts";
export type { Synced, SyncOptions } from "./sync-folder.ts";
