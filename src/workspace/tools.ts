import type { Context } from "../core/context.ts";
import type { Tool } from "../core/tool.ts";
import type { CommandOptions } from "./command.ts";
import { fileTools } from "./file-tools.ts";
import { type FileChange, Workspace } from "./files.ts";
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
