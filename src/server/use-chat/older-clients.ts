/** Versions 5 and 6 of the AI SDK refuse a stream with a chunk that they do not know. */
import type { Chunk } from "../../views/internal.ts";

const NEWEST = 7;
/** A client that refuses a chunk shows it in its error, so this is where its developer reads what to do. */
const ADVICE = "This needs version 7 of the ai package. With version 6, send the header x-ai-sdk-version: 6.";

/** A browser does not pass on the version that some releases put into `user-agent`. */
export function sdkVersionOf({ headers }: Request): number {
  const named = headers.get("x-ai-sdk-version") ?? /\bai-sdk\/(\d+)\./.exec(headers.get("user-agent") ?? "")?.[1];
  return Number.parseInt(named ?? "") || NEWEST;
}

export function forVersion(version: number, chunk: Chunk): Chunk[] {
  if (chunk.type === "reset-step") {
    // An older client cannot take text back, so it is told that the step before this one no longer counts.
    const marked = [{ type: "data-retracted", data: {} }, { type: "finish-step" }, { type: "start-step" }];
    return version >= NEWEST ? [{ ...chunk, advice: ADVICE }] : marked;
  }
  if (version >= 6 || !/^tool-(approval|output-denied)/.test(chunk.type)) return [chunk];
  return [
    { type: "error", errorText: "This call waits for an approval, which needs version 6 or later of the ai package." },
  ];
}
