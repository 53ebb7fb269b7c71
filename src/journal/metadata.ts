/** A run's metadata. Its field `agentlite` is ours, and is stored where format 1 had the command's options. */
import type { JsonObject } from "../util/json.ts";
import type { Header } from "./entry.ts";

type Stored = Pick<Header, "options" | "metadata">;

export function storedMetadata(given: JsonObject | undefined): Stored {
  if (!given) return {};
  const { agentlite: options, ...metadata } = given;
  return Object.keys(metadata).length > 0 ? { options, metadata } : { options };
}

export function metadataOf({ options, metadata }: Stored): JsonObject | undefined {
  return options === undefined ? metadata : { ...metadata, agentlite: options };
}
