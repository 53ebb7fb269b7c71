/** Internal, and free to change: the files, git and commands that `fix` and the pipelines work with. */
export { cannotStart, type Command, type CommandOptions, type CommandResult, runCommand } from "./command.ts";
export { changeFile, replaceLines } from "./edit.ts";
export { edit, write } from "./edit-tools.ts";
export { type FileChange, type Files, Staged, tryRead, Workspace } from "./files.ts";
export { gitConfig } from "./git.ts";
export { followHabits, reindent } from "./fit-to-file.ts";
export { findRoot } from "./list-files.ts";
export { readTool } from "./read-tool.ts";
export { type Author, Repository } from "./repository.ts";
export { Jobs } from "./jobs.ts";
export { shellTools } from "./shell-tools.ts";
export { checkSandbox } from "./sandbox.ts";
export { badEdit, indentOf, splitLines, toText } from "./text-file.ts";
export { TOOL_NAMES, type ToolName } from "./tool-names.ts";
export { fileTools } from "./tools.ts";
export { Worktree } from "./worktree.ts";
export { childEnv } from "./child-env.ts";
