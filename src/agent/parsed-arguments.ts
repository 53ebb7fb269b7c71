/**
 * A hook and an approver see a call's arguments as its tool gets them, with the schema's defaults and conversions. A
 * conversion must not be made twice, so what they hand back is turned into written arguments again.
 */
import { isRecord, type Json, jsonOrText, sameJson } from "../util/json.ts";
import type { ToolCall } from "../core/message.ts";
import type { Checked } from "../core/schema.ts";
import type { ValidCall } from "../core/toolset.ts";

/** Arguments that are refused, or that JSON cannot show, are shown as they were written. */
export function shownArguments<Deps>(call: ToolCall, checked: Checked<ValidCall<Deps>>): Json {
  const parsed = checked.ok ? asJson(checked.value.input) : undefined;
  return isRecord(parsed) ? parsed : jsonOrText(call.arguments);
}

/** `changed` is `shown` with somebody's changes. What they have left alone goes back to how it was `written`. */
export function asWritten(changed: Json, shown: Json | undefined, written: Json | undefined): Json | undefined {
  if (sameJson(changed, shown)) return written;
  if (Array.isArray(changed) && Array.isArray(shown) && Array.isArray(written) && shown.length === written.length) {
    return changed.map((item: Json, index) => {
      const same = shown.findIndex((each: Json) => sameJson(each, item));
      if (same !== -1) return written[same];
      return changed.length === shown.length ? asWritten(item, shown[index], written[index]) : item;
    });
  }
  if (!isRecord(changed) || !isRecord(shown) || !isRecord(written)) return changed;
  const fields = Object.entries(changed).map(([name, value]) => [
    name,
    asWritten(value as Json, field(shown, name), field(written, name)),
  ]);
  return Object.fromEntries(fields.filter(([, value]) => value !== undefined));
}

/** `written`, with the defaults that were `shown` for it. A default such as a new id differs each time that it is made. */
export function withShownDefaults(written: Json, shown: Json | undefined): Json {
  if (Array.isArray(written) && Array.isArray(shown))
    return written.map((item: Json, index) => withShownDefaults(item, shown[index]));
  if (!isRecord(written) || !isRecord(shown)) return written;
  const given = Object.entries(written).map(([name, value]) => [
    name,
    withShownDefaults(value as Json, field(shown, name)),
  ]);
  return { ...shown, ...Object.fromEntries(given) };
}

export function withArguments(call: ToolCall, value: Json | undefined): ToolCall {
  return sameJson(value, jsonOrText(call.arguments)) ? call : { ...call, arguments: JSON.stringify(value) };
}

function field(object: Record<string, unknown>, name: string): Json | undefined {
  // It is a part of a JSON value.
  return Object.hasOwn(object, name) ? (object[name] as Json) : undefined;
}

function asJson(value: unknown): Json | undefined {
  const plain = (_key: string, each: unknown): unknown => {
    if (each instanceof Map) return Object.fromEntries(each);
    if (each instanceof Set) return [...each];
    return typeof each === "bigint" ? String(each) : each;
  };
  try {
    return JSON.parse(JSON.stringify(value, plain));
  } catch {
    return undefined;
  }
}
