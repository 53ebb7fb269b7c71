import { fstatSync } from "node:fs";
import { ConfigError } from "../index.ts";
import { decodeText, onAbort } from "../util/index.ts";
import type { Io } from "./io.ts";

const MAX_BYTES = 10_000_000;
const SOCKET_PATIENCE_MS = 500;

/**
 * What was piped in, or "". A program that starts us often leaves a socket open with no thought of writing to it,
 * so when there is a prompt already, a socket gets only a moment to begin. A shell's pipe is always waited for.
 */
export async function readPipedInput({ stdin, signal }: Io, { isOptional }: { isOptional: boolean }): Promise<string> {
  if (stdin.isTTY) return "";
  const mayBeIdle = isOptional && stdin.fd !== undefined && fstatSync(stdin.fd).isSocket();
  const chunks: Buffer[] = [];
  let bytes = 0;
  await new Promise<void>((resolve, reject) => {
    const timer = mayBeIdle ? setTimeout(resolve, SOCKET_PATIENCE_MS) : undefined;
    onAbort(signal, () => reject(signal.reason));
    stdin.on("end", resolve).on("error", reject);
    stdin.on("data", (chunk: Buffer | string) => {
      clearTimeout(timer);
      chunks.push(Buffer.from(chunk));
      if ((bytes += chunk.length) > MAX_BYTES) reject(refuse("is over 10 MB. Pipe in a part of it"));
    });
  }).finally(() => stdin.destroy());
  const text = decodeText(Buffer.concat(chunks));
  if (text.includes("\0")) throw refuse("is not text. Convert it to text first");
  return text.trimEnd();
}

function refuse(why: string): ConfigError {
  return new ConfigError("invalid_prompt", `The piped input ${why}.`);
}
