/** Internal, and free to change: what the built-in parts need of messages, tools and errors, and users do not get. */
// A fork that asks first lets a team's tools through.
export { cannotAct } from "./cannot-act.ts";
export { describeStop, errorCode, errorMessage } from "./errors.ts";
export { ExtendedToolset } from "./extended-toolset.ts";
export { maskKnownKeys, secretsIn } from "./known-secrets.ts";
export { errorResult, isMedia, userMessage } from "./message.ts";
export { checkKeys, checkLimit, checkName } from "./options.ts";
export { needsNotice, needsPerson, takesText } from "./outcome.ts";
export { parseContent, parseReply } from "./parse-message.ts";
export { missingPeer } from "./peer.ts";
export { checkModelOptions, factsOf } from "./provider.ts";
export { blockRealModels } from "./real-models.ts";
export { redactJson, redactMessage, type Redactor, redactorsFor, rulesOf, withoutRules } from "./redaction.ts";
export { compileSchema } from "./schema.ts";
export {
  hideSecrets,
  mapStrings,
  maskOf,
  noteKeysInEnvironment,
  secretsOf,
  splitAtKeys,
} from "./secrets.ts";
export { forcesCall, REASONING_EFFORTS } from "./settings.ts";
export { withToolsInText } from "./text-tools.ts";
export { withChoiceInWords } from "./tool-choice.ts";
export { ToolResult } from "./tool-result.ts";
export { thrownMessage } from "./toolset.ts";
export { toUsage } from "./usage.ts";
export { withoutText } from "./call-prompts.ts";
// Neither a handler nor a store does anything while an app is built.
export { isBuilding } from "./building.ts";
export { unstored, withPassingNote } from "./passing-note.ts";
export { redactText } from "./redaction.ts";
export { asClientsWords, CLIENT_CONTEXT } from "./for-model.ts";
