import { callTool } from "agentlite/testing";

export const setTo = (word) => `Set it.\n\na.txt\n<<<<<<< SEARCH\nbad\n=======\n${word}\n>>>>>>> REPLACE`;

export const change = (old_text, new_text, path = "a.txt") => callTool("edit", { path, old_text, new_text });
