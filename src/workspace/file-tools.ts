/** The tools that read, search and change files, which share what each conversation has seen. */
import type { Context } from "../core/context.ts";
import type { Tool } from "../core/tool.ts";
import { editTools } from "./edit-tools.ts";
import type { Files } from "./files.ts";
import { readTool } from "./read-tool.ts";
import { searchTools } from "./search-tools.ts";
import { SeenFiles } from "./seen-files.ts";

interface FileToolOptions {
  readonly needsApproval?: boolean;
  readonly mayBeNewer?: (path: string) => boolean;
  readonly notesFor?: (path: string) => string;
  /** For tools that serve one conversation. Otherwise each conversation has its own. */
  readonly seen?: SeenFiles;
}

const MAX_CONVERSATIONS = 50;

export function fileTools(
  files: Files,
  { needsApproval = false, seen, mayBeNewer, notesFor }: FileToolOptions,
): Tool[] {
  const byConversation = new Map<string, SeenFiles>();
  const seenIn = (context: Context | undefined): SeenFiles => {
    const key = context?.session ?? context?.runId ?? "";
    const own = seen ?? byConversation.get(key) ?? new SeenFiles({ mayBeNewer });
    byConversation.delete(key);
    byConversation.set(key, own);
    if (byConversation.size > MAX_CONVERSATIONS) byConversation.delete(byConversation.keys().next().value!);
    return own;
  };
  const onRead = (path: string, context: Context): string => {
    seenIn(context).note(files, path);
    return notesFor?.(files.locate(path)) ?? "";
  };
  return [readTool(files, onRead), ...editTools(files, { needsApproval, seenIn }), ...searchTools(files)];
}
