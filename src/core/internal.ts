/** Internal, and free to change: pure helpers, which hold no state of a run and which users have their own of. */
export { follow, MAX_DELAY_MS, onAbort, sleep } from "./abort.ts";
// A fork that asks first lets a team's tools through.
export { cannotAct } from "./cannot-act.ts";
export { decodeText } from "./decode-text.ts";
export { describeStop, errorCode, errorMessage } from "./errors.ts";
export { ExtendedToolset } from "./extended-toolset.ts";
export { isRecord, jsonOrText, quoteLongIntegers, sameJson, tryParseJson, whyNotJson } from "./json.ts";
export { maskKnownKeys, secretsIn } from "./known-secrets.ts";
export { errorResult, isMedia, userMessage } from "./message.ts";
export { checkKeys, checkLimit, checkName } from "./options.ts";
export { needsPerson } from "./outcome.ts";
export { parseContent, parseReply } from "./parse-message.ts";
export { missingPeer } from "./peer.ts";
export { checkModelOptions, factsOf } from "./provider.ts";
export { blockRealModels } from "./real-models.ts";
export { compileSchema } from "./schema.ts";
export {
  hideSecrets,
  knownKeys,
  mapStrings,
  maskOf,
  noteKeysInEnvironment,
  secretsOf,
  splitAtKeys,
} from "./secrets.ts";
export { forcesCall, REASONING_EFFORTS } from "./settings.ts";
export { clipMiddle, didYouMean, digest, excerpt, overlap, plural, randomId } from "./text.ts";
export { withToolsInText } from "./text-tools.ts";
export { withChoiceInWords } from "./tool-choice.ts";
export { ToolResult } from "./tool-result.ts";
export { thrownMessage } from "./toolset.ts";
export { toUsage } from "./usage.ts";
export { list, record, text } from "./wire-values.ts";
export { requireFromHere } from "./installed.ts";
