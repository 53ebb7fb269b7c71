import envPaths from "env-paths";

/** Where the user's own config, the folders that they trust, and what `/undo` needs are kept. No project can write there. */
export function userFolders(): { readonly config: string; readonly data: string } {
  return envPaths("agentlite", { suffix: "" });
}
