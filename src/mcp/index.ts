export { connectMcp, type Mcp } from "./connect.ts";
export type { McpOptions, McpProgress, McpServer } from "./options.ts";
