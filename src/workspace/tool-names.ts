export const TOOL_NAMES = ["read", "write", "edit", "glob", "grep", "shell"] as const;

export type ToolName = (typeof TOOL_NAMES)[number];
