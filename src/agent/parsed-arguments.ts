/**
 * A hook and an approver see a call's arguments as its tool gets them, with the schema's defaults and conversions. A
 * conversion must not be made twice, so what they hand back is turned into written arguments again.
 */
import { isRecord, type Json, jsonOrText, sameJson } from "../util/json.ts";
import type { ToolCall } from "../core/message.ts";
import type { Checked } from "../core/schema.ts";
import type { ValidCall } from "../core/toolset.ts";
import { CONVERTED_AGAIN } from "./prompts.ts";

/** Arguments that are refused, or that JSON cannot show, are shown as they were written. */
export function shownArguments<Deps>(call: ToolCall, checked: Checked<ValidCall<Deps>>): Json {
  const parsed = checked.ok ? asJson(checked.value.input) : undefined;
  return isRecord(parsed) ? parsed : jsonOrText(call.arguments);
}

/** The arguments that the tool gets, unless they are the written ones. */
export function parsedIfOther<Deps>(call: ToolCall, checked: Checked<ValidCall<Deps>>): Json | undefined {
  const written = jsonOrText(call.arguments);
  if (!checked.ok || sameJson(checked.value.input, written)) return undefined;
  const shown = shownArguments(call, checked);
  return sameJson(shown, written) ? undefined : shown;
}

/** `changed` is `shown` with somebody's changes. What they have left alone goes back to how it was `written`. */
function asWritten(changed: Json, shown: Json | undefined, written: Json | undefined): Json | undefined {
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

/** Whether the schema makes something else of a value that somebody has changed, as when it turns euros into cents. */
function isConvertedAgain(changed: unknown, shown: unknown, parsed: unknown): boolean {
  if (parsed === undefined || sameJson(changed, shown) || sameJson(changed, parsed)) return false;
  if (typeof changed === "string" && typeof parsed === "string")
    return changed.trim().toLowerCase() !== parsed.trim().toLowerCase();
  if (Array.isArray(changed) && Array.isArray(parsed)) {
    const before: unknown[] = Array.isArray(shown) ? shown : [];
    return changed.some((item, index) =>
      isConvertedAgain(item, before.find((each) => sameJson(each, item)) ?? before[index], parsed[index]),
    );
  }
  if (!isRecord(changed) || !isRecord(parsed)) return true;
  return Object.keys(changed).some((name) =>
    isConvertedAgain(changed[name], isRecord(shown) ? field(shown, name) : undefined, field(parsed, name)),
  );
}

/** A default such as a new id, or a conversion that reads the clock, differs each time. The call keeps what was `shown`. */
export function keepingShown<Deps>(
  checked: Checked<ValidCall<Deps>>,
  shown: Json | undefined,
): Checked<ValidCall<Deps>> {
  // It has the shape of the tool's input.
  return checked.ok
    ? { ok: true, value: { ...checked.value, input: withShown(checked.value.input, shown) as never } }
    : checked;
}

function withShown(parsed: unknown, shown: Json | undefined): unknown {
  if (shown === undefined) return parsed;
  if (parsed instanceof Date) return typeof shown === "string" ? new Date(shown) : parsed;
  if (Array.isArray(parsed))
    return Array.isArray(shown) ? parsed.map((item, index) => withShown(item, shown[index])) : parsed;
  if (typeof parsed !== "object" || parsed === null) return typeof parsed === typeof shown ? shown : parsed;
  if (Object.getPrototypeOf(parsed) !== Object.prototype || !isRecord(shown)) return parsed;
  return Object.fromEntries(
    Object.entries(parsed).map(([name, value]) => [name, withShown(value, field(shown, name))]),
  );
}

/** What somebody has left alone of the arguments that they were `shown`. */
function leftAlone(changed: Json | undefined, shown: Json | undefined): Json | undefined {
  if (sameJson(changed, shown)) return shown;
  if (!isRecord(changed) || !isRecord(shown)) return undefined;
  const fields = Object.keys(changed).map((name) => [name, leftAlone(field(changed, name), field(shown, name))]);
  return Object.fromEntries(fields.filter(([, value]) => value !== undefined));
}

export function withArguments(call: ToolCall, value: Json | undefined): ToolCall {
  return sameJson(value, jsonOrText(call.arguments)) ? call : { ...call, arguments: JSON.stringify(value) };
}

/** The call as a hook or a person has changed it, with the verdict of the tool's schema on it. */
export async function parseChanged<Deps>(
  call: ToolCall,
  {
    changed,
    shown,
    check,
  }: {
    changed: Json;
    shown: Json;
    check: (call: ToolCall) => Checked<ValidCall<Deps>> | Promise<Checked<ValidCall<Deps>>>;
  },
): Promise<{ call: ToolCall; checked: Checked<ValidCall<Deps>> }> {
  const rewritten = withArguments(call, asWritten(changed, shown, jsonOrText(call.arguments)));
  const checked = await check(rewritten);
  if (checked.ok && isConvertedAgain(changed, shown, shownArguments(rewritten, checked))) {
    return { call: rewritten, checked: { ok: false, error: CONVERTED_AGAIN } };
  }
  return { call: rewritten, checked: keepingShown(checked, leftAlone(changed, shown)) };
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
