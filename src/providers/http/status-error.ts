import { APIStatusError, ContextOverflowError } from "../../core/errors.ts";
import { isRecord, tryParseJson } from "../../util/json.ts";
import { excerpt } from "../../util/text.ts";

const OVERFLOW_CODES =
  /context_(length|window)_exceeded|exceed_context_size|context_overflow|prompt_too_long|tokens_limit_reached/i;
const OVERFLOW_WORDS = new RegExp(
  [
    /max(imum)?[ _](context|prompt|model|sequence|input)[ _](length|len|window|size|tokens)/,
    /(exceed|greater than|longer than|larger than|beyond|overflow)[^.]{0,60}\bcontext[ _-]?(length|window|size|limit)/,
    /context[ _-]?(length|window|size|limit)[^.]{0,40}(exceed|overflow|is only|of only|too small|not enough)/,
    /\b(prompt|input|conversation)( is| was)? too (long|large)/,
    /(input|prompt) (token count|tokens?|length)[^.]{0,50}exceed/,
    /reduce the length of the (messages|prompt|input)/,
    /too many (input|prompt) tokens|too large for model with|exceeded model token limit|range of input length/,
    /n_keep.{0,20}>= ?n_ctx|input token count is \d+ but|max_tokens must be at least 1, got -/,
    /tokens to keep from the initial prompt|`?inputs`? tokens \+ `?max_new_tokens/,
  ]
    .map(({ source }) => source)
    .join("|"),
  "i",
);
/** Groq checks what the model wrote, and answers 400 if that is no valid call or JSON. Another try may do better. */
const MALFORMED_CODES = /tool_use_failed|json_validate_failed|output_parse_failed/;
/** Limits on rate speak of tokens and size too. */
const RATE_WORDS = /rate[ _-]?limit|per[ _-]?min|this minute|\b[TR]PM\b|throttl|try again in|retry in/i;
const QUOTA_CODES = /insufficient_(quota|balance|credits?|funds)|billing_|exceeded_current_quota|usage_limit|PerDay/i;
const QUOTA_WORDS =
  /credit balance|insufficient (balance|credits?|funds|quota)|(no|out of) credits?|current quota|(monthly|daily|spend(ing)?|usage) (usage |token )?(limit|quota|cap)|per[ -]day/i;

/** The status that an error inside a 200 stands for, by its type. */
const STATUS_BY_TYPE: readonly (readonly [RegExp, number])[] = [
  [/overloaded|unavailable|capacity/i, 529],
  [/rate[ _]?limit|resource_exhausted|too_many_requests|throttl|quota/i, 429],
  [/api_error|server[ _]?error|internal|timeout|upstream/i, 500],
  [/authentication|api_key/i, 401],
  [/permission/i, 403],
  [/not_found/i, 404],
  [/invalid|bad_?request/i, 400],
];

interface Declared {
  readonly messages: string[];
  /** Codes, types and other labels. */
  readonly labels: string[];
  status?: number;
  retryDelay?: string;
  param?: string;
  shouldRetry?: boolean;
}

type HeaderOf = (name: string) => string | undefined;

export function errorFromStatus(status: number, body: string, header: HeaderOf): APIStatusError {
  const declared = collect(tryParseJson(body));
  if (declared.messages.length === 0 && body.trim()) declared.messages.push(describeBody(body));
  const location = status >= 300 && status < 400 ? header("location") : undefined;
  if (location) declared.messages.unshift(`It has moved to ${location.split("?")[0]}`);
  const advice = header("x-should-retry");
  if (advice === "true" || advice === "false") declared.shouldRetry = advice === "true";
  return classify(status, declared, retryAfterMs(header));
}

/** An error that the server declared in the body of a 200. */
export function errorInSuccess(body: unknown): APIStatusError {
  const declared = collect(body);
  const byType = (text: string): number | undefined => STATUS_BY_TYPE.find(([words]) => words.test(text))?.[1];
  const status = declared.status ?? byType(declared.labels.join(" ")) ?? byType(declared.messages.join(" ")) ?? 200;
  return classify(status, declared, undefined);
}

function classify(status: number, declared: Declared, headerWaitMs: number | undefined): APIStatusError {
  const said = excerpt([...new Set(declared.messages)].join(": "), 1000) || declared.labels.join(" ") || "no details";
  const labels = declared.labels.join(" ");
  const message = status === 200 ? `The server reported an error: ${said}` : `The server answered ${status}: ${said}`;
  const isRate = RATE_WORDS.test(said) || /rate_limit/.test(labels);
  // A request that is larger than a whole minute's allowance can never pass, however long we wait.
  const isTooLarge = status === 413 || /request (entity |body )?(is )?too large/i.test(said);
  if (isTooLarge) return new ContextOverflowError(status, message);
  if (MALFORMED_CODES.test(labels)) return new APIStatusError(status, message, { code: "malformed_reply" });
  if (OVERFLOW_CODES.test(labels) || (status !== 429 && !isRate && OVERFLOW_WORDS.test(said) && !isOtherLimit(said))) {
    return new ContextOverflowError(status, message);
  }
  const waitMs =
    headerWaitMs ?? durationMs(declared.retryDelay ?? /(?:again|retry) (?:in|after) (\S+ ?\w*)/i.exec(said)?.[1]);
  const isSpent =
    QUOTA_CODES.test(labels) || (QUOTA_WORDS.test(said) && waitMs === undefined && !/minute/i.test(said + labels));
  if (status === 402 || (isSpent && status < 500)) {
    return new APIStatusError(status, `${message} Check the account's credit and limits.`, { code: "quota_spent" });
  }
  return new APIStatusError(status, message + (ADVICE[status] ?? ""), {
    retryAfterMs: waitMs,
    param: declared.param,
    shouldRetry: declared.shouldRetry,
  });
}

/** The server's memory, or a limit on the reply that is too high alone: no shorter conversation would pass. */
function isOtherLimit(said: string): boolean {
  return (
    /memory/i.test(said) ||
    (/^\W*max_(completion_|output_)?tokens\b/i.test(said) && !/input|prompt|messages|got -/i.test(said))
  );
}

const ADVICE: Readonly<Record<number, string>> = {
  401: " (Check the API key.)",
  403: " (Check that the API key may use this model.)",
  404: " (Check the model's name, and the base URL, which usually ends in /v1.)",
};

/** Gathers messages and codes from any nesting of objects, arrays and JSON inside strings. */
function collect(value: unknown, found: Declared = { messages: [], labels: [] }, depth = 0): Declared {
  if (depth > 8) return found;
  if (typeof value === "string") {
    const inner = /^\s*[{[]/.test(value) ? tryParseJson(value) : undefined;
    if (inner !== undefined) collect(inner, found, depth + 1);
    else if (value.trim()) found.messages.push(value);
  } else if (Array.isArray(value)) {
    for (const each of value.slice(0, 10)) collect(each, found, depth + 1);
  } else if (isRecord(value)) {
    for (const key of ["code", "status", "status_code", "statusCode", "http_status_code", "type", "param", "quotaId"]) {
      const label = value[key];
      if (Number(label) >= 400 && Number(label) < 600) found.status ??= Number(label);
      else if (typeof label === "string") found.labels.push(label);
    }
    if (typeof value.retryDelay === "string") found.retryDelay = value.retryDelay;
    if (typeof value.param === "string" && value.param) found.param ??= value.param;
    if (Array.isArray(value.loc)) found.messages.push(value.loc.join("."));
    for (const key of NESTED) collect(value[key], found, depth + 1);
  }
  return found;
}

const NESTED = "message Message msg error errors detail details violations metadata raw innererror".split(" ");

function retryAfterMs(header: HeaderOf): number | undefined {
  const ms = Number.parseFloat(header("retry-after-ms") ?? header("x-ms-retry-after-ms") ?? "");
  if (ms >= 0) return ms;
  const value = header("retry-after")?.trim() ?? "";
  if (/^\d+(\.\d+)?$/.test(value)) return Number(value) * 1000;
  if (!/[a-z]{3}.*\d:\d/i.test(value) && !/^\d{4}-/.test(value)) return durationMs(value);
  // The date is by the server's clock, so it is measured against that where the server gives it.
  const at = Date.parse(/\d{4}$/.test(value) ? `${value} GMT` : value);
  const wait = at - (Date.parse(header("date") ?? "") || Date.now());
  return Number.isNaN(wait) ? undefined : Math.max(0, wait);
}

/** Reads `1s`, `250ms`, `1m30.5s` or `20 seconds`. */
function durationMs(text = ""): number | undefined {
  const units: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };
  const parts = [...text.replace(/millisec/, "ms").matchAll(/(\d+(?:\.\d+)?) ?(ms|s|m|h)/g)];
  return parts.length ? parts.reduce((sum, [, amount, unit]) => sum + Number(amount) * units[unit!]!, 0) : undefined;
}

/** The words of a body that may be a proxy's HTML page. */
export function describeBody(body: string): string {
  return excerpt(body.slice(0, 20_000).replace(/<(script|style)[^]*?<\/\1>|<[^<>]*>/gi, " "), 300);
}

/** Some servers put `"error": null`, `""` or `{}` in every chunk. */
export function declares(error: unknown): boolean {
  return isRecord(error)
    ? Object.values(error).some(Boolean)
    : Array.isArray(error)
      ? error.length > 0
      : Boolean(error);
}
