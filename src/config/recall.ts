/** The config's memory and documents. Their code is loaded only when a run uses them. */
import type { Extension } from "../index.ts";
import type { Embed } from "../memory/index.ts";
import type { AgentConfig } from "./types.ts";

type MemoryModule = typeof import("../memory/index.ts");

export function recallOf(
  { memory, documents = [] }: AgentConfig,
  embedder: () => Promise<Embed | undefined>,
): Extension[] {
  const loaded = (name: string, make: (module: MemoryModule, embed: Embed | undefined) => Extension): Extension => {
    let making: Promise<Extension> | undefined;
    const load = async (): Promise<Extension> => make(await import("../memory/index.ts"), await embedder());
    // Both of them have a `run` hook, and no other.
    return { name, runsForHandoffs: true, run: async (...values) => (await (making ??= load())).run!(...values) };
  };
  return [
    ...(memory ? [loaded("memory", (module, embed) => module.memory({ embed }))] : []),
    ...documents.map((name) => loaded(`documents:${name}`, (module, embed) => module.documents({ name, embed }))),
  ];
}
