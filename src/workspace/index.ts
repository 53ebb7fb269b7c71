export type { SandboxOptions } from "./sandbox.ts";
export { type WorkspaceOptions, workspaceTools } from "./tools.ts";
