import type { Context } from "../core/context.ts";
import type { Tool } from "../core/tool.ts";
import type { CommandOptions } from "./command.ts";
import { editTools } from "./edit-tools.ts";
import { type FileChange, type Files, Workspace } from "./files.ts";
import { readTool } from "./read-tool.ts";
import { searchTools } from "./search-tools.ts";
import { SeenFiles } from "./seen-files.ts";
import { type ShellOptions, shellTools } from "./shell-tools.ts";
import { TOOL_NAMES, type ToolName } from "./tool-names.ts";

export interface WorkspaceOptions extends CommandOptions {
  /** @default the current folder */
  readonly root?: string;
  /** `shell` brings `shell_job` with it. @default all */
  readonly tools?: readonly ToolName[];
  /** Whether `write`, `edit` and `shell` wait for a person. @default true */
  readonly needsApproval?: boolean;
  /** Is given a command's output as it comes, unless the command runs in the background. */
  readonly onOutput?: (text: string, context: Context) => void;
  /** @internal Is told of each file that `write` or `edit` has written. */
  readonly onWrite?: (change: FileChange) => void;
  /** @internal Stands round each command. */
  readonly aroundCommand?: ShellOptions["aroundCommand"];
  /** @internal */
  readonly mayBeNewer?: (path: string) => boolean;
  /** @internal Gives the notes for agents that a file's folders have, unless they were given before. */
  readonly notesFor?: (path: string) => string;
}

/**
 * Tools to read, search and change the files of one folder, and to run commands there.
 *
 * @example
 * new Agent({ provider, tools: workspaceTools({ root: "docs", tools: ["read", "glob", "grep"] }) });
 */
export function workspaceTools(options: WorkspaceOptions = {}): Tool[] {
  const { root = ".", tools = TOOL_NAMES, needsApproval = true, onWrite, mayBeNewer, notesFor, ...command } = options;
  const workspace = new Workspace(root, onWrite);
  const forFiles = fileTools(workspace, { needsApproval, mayBeNewer, notesFor }).filter(({ name }) =>
    tools.some((each) => each === name),
  );
  const forShell = tools.includes("shell") ? shellTools({ ...command, root: workspace.root, needsApproval }) : [];
  return [...forFiles, ...forShell];
}

/** @internal */
interface FileToolOptions extends Pick<WorkspaceOptions, "needsApproval" | "mayBeNewer" | "notesFor"> {
  /** For tools that serve one conversation. Otherwise each conversation has its own. */
  readonly seen?: SeenFiles;
}

const MAX_CONVERSATIONS = 50;

/** @internal */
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
