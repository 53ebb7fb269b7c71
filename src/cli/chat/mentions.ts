/** `@path` in a message attaches that file. */
import { statSync } from "node:fs";
import { extname, resolve } from "node:path";
import { ConfigError, type ContentPart, type Prompt } from "../../index.ts";
import { errorCode } from "../../core/internal.ts";
import { decodeText } from "../../util/index.ts";
import type { Workspace } from "../../workspace/internal.ts";

const MAX_ATTACHED_CHARS = 200_000;
const MENTION = /(?<=^|[\s(])@(?:"([^"\n]+)"|(\S+))/g;
const IMAGES: Readonly<Record<string, string>> = {
  ".png": "png",
  ".jpg": "jpeg",
  ".jpeg": "jpeg",
  ".gif": "gif",
  ".webp": "webp",
};

/** A word that names no file, such as `@types/node`, stays only a word. */
export function withMentions(message: string, workspace: Workspace): { prompt: Prompt; paths: string[] } {
  const files = new Map<string, Buffer>();
  for (const [, quoted, bare = ""] of message.matchAll(MENTION)) {
    const path = [quoted ?? bare, bare.replace(/[.,;:!?)]+$/, "")].find((each) => isFile(workspace, each));
    if (path) files.set(path, workspace.read(path)!);
  }
  if (files.size === 0) return { prompt: message, paths: [] };
  const parts = [...files].map(([path, bytes]) => toPart(path, bytes));
  if (parts.reduce((sum, part) => sum + (part.type === "text" ? part.text.length : 0), 0) > MAX_ATTACHED_CHARS)
    throw refuse(`The files are over ${MAX_ATTACHED_CHARS} characters`);
  return { prompt: [{ type: "text", text: message }, ...parts], paths: [...files.keys()] };
}

/** It throws for a file that is there and may not be read. */
function isFile(workspace: Workspace, path: string): boolean {
  try {
    return workspace.read(path) !== undefined;
  } catch (error) {
    if (errorCode(error) === "path_refused" && existsAsFile(workspace, path)) throw error;
    return false;
  }
}

function existsAsFile({ root }: Workspace, path: string): boolean {
  return statSync(resolve(root, path), { throwIfNoEntry: false })?.isFile() === true;
}

function toPart(path: string, bytes: Buffer): ContentPart {
  const image = IMAGES[extname(path).toLowerCase()];
  if (image) return { type: "image_url", url: `data:image/${image};base64,${bytes.toString("base64")}` };
  const content = decodeText(bytes);
  if (content.includes("\0")) throw refuse(`${path} is neither text nor an image`);
  return { type: "text", text: `\n\n<file path=${JSON.stringify(path)}>\n${content.trimEnd()}\n</file>` };
}

function refuse(why: string): ConfigError {
  return new ConfigError("invalid_prompt", `${why}. Leave out the @, and the agent can read what it needs.`);
}
