/** Internal, and free to change: what a team, a pipeline and the server need to know of a turn. */
export { type AddedMessages, addedMessages } from "./added-messages.ts";
// A server stores a message before its run begins, and nothing may be stored that the agent would redact.
export { redactedInput, redactorsOf } from "./redact-input.ts";
export { hasBegun } from "./loop-state.ts";
export { outputInstruction } from "./prompts.ts";
// A report puts a request together as the loop did.
export { fingerprint } from "./conversation.ts";
export { withNotes } from "./refused-content.ts";
export { applyPlan, asText, type Plan, summaryPrompt } from "./shorten.ts";
// A team adds its own tools to those that are chosen from the deps, and a server offers no fork on such a provider.
export { chooseTools, CHOSEN_BY_RUN, toToolset } from "./from-deps.ts";
// A server checks the tools that a client brings before it stores them.
export { toClientTool } from "./client-tools.ts";
