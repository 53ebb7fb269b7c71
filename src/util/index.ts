/** Small helpers that know nothing of agents. Any folder may import them, and the package does not export them. */
export { follow, MAX_DELAY_MS, onAbort, orUntil, sleep } from "./abort.ts";
export { decodeText } from "./decode-text.ts";
export { requireFromHere } from "./installed.ts";
export { isRecord, jsonOrText, quoteLongIntegers, sameJson, tryParseJson, whyNotJson } from "./json.ts";
export { clipMiddle, didYouMean, digest, excerpt, overlap, plural, randomId } from "./text.ts";
export { list, record, text } from "./wire-values.ts";
export { count } from "./wire-values.ts";
export { abandonable } from "./abort.ts";
