import type { Json } from "../../util/json.ts";
import type { ToolCall } from "../../core/message.ts";
import type { ChatRequest, Delta } from "../../core/provider.ts";
import { isObject, joinArguments } from "../call-arguments.ts";
import { argumentsOf, record, text } from "../../util/wire-values.ts";

interface Draft {
  readonly position: number;
  readonly index: number | undefined;
  id: string;
  name: string;
  readonly fragments: string[];
  /** Its name came again, alone, after its arguments were whole: a repeat, or the head of another call. */
  isRenamed?: boolean;
  /** Gemini's thought signature. */
  extra?: unknown;
}

interface Fragment {
  readonly index: number | undefined;
  readonly id: string;
  readonly name: string;
  readonly json: string;
}

/** Sorts the `tool_calls` fragments of a stream into calls, though index, id and name can each be missing or wrong. */
export class ChatCalls {
  readonly #drafts: Draft[] = [];
  readonly #onDelta: (delta: Delta) => void;

  readonly #tools: ChatRequest["tools"];

  constructor({ onDelta, tools }: ChatRequest) {
    this.#onDelta = onDelta;
    this.#tools = tools;
  }

  /** `isWhole` says that this is a complete call, as in a reply that was not streamed. */
  add(raw: Record<string, unknown>, isWhole: boolean): void {
    const fn = record(raw.function ?? raw);
    const index = typeof raw.index === "number" ? raw.index : text(raw.index) ? Number(raw.index) : undefined;
    const id = typeof raw.id === "number" ? String(raw.id) : text(raw.id).trim();
    const fragment = { index, id, name: text(fn.name).trim(), json: argumentsOf(fn.arguments) };
    let draft = isWhole ? undefined : this.#ownerOf(fragment);
    if (draft?.isRenamed && !fragment.name && opens(fragment)) [fragment.name, draft] = [draft.name, undefined];
    if (draft && fragment.name && !fragment.json && !id) draft.isRenamed = isComplete(draft);
    if (!draft) {
      if (!fragment.id && !fragment.name && !fragment.json) return;
      this.#drafts.push((draft = { position: this.#drafts.length, index, id, name: "", fragments: [] }));
    }
    draft.id ||= id;
    const { name, json } = fragment;
    if (name) draft.name = name.startsWith(draft.name) ? name : draft.fragments.length ? draft.name : draft.name + name;
    draft.extra ??= raw.extra_content ?? undefined;
    if (!json) return;
    draft.fragments.push(json);
    this.#onDelta({ type: "arguments", index: draft.position, name: draft.name, text: json });
  }

  finish(source: string, wasCut: boolean): ToolCall[] {
    // A head that was sent again under a new id must not become a call without arguments.
    const isEcho = ({ name, index, position }: Draft): boolean =>
      [position - 1, position + 1]
        .map((at) => this.#drafts[at])
        .some(
          (other) => other?.name === name && index !== undefined && other.index === index && other.fragments.length > 0,
        );
    const drafts = this.#drafts.filter((draft) => draft.fragments.length > 0 || (draft.name && !isEcho(draft)));
    return drafts.map(({ id, name, fragments, extra }, position) => ({
      id,
      name,
      arguments: joinArguments(fragments, wasCut && position === drafts.length - 1),
      // It was parsed from JSON.
      ...(extra === undefined ? {} : { providerData: { source, value: extra as Json } }),
    }));
  }

  /** The call that a fragment continues, or nothing if it opens one. */
  #ownerOf(fragment: Fragment): Draft | undefined {
    const { index, id, name } = fragment;
    const drafts = this.#drafts;
    const latest = drafts.at(-1);
    const atIndex = index === undefined ? latest : drafts.findLast((draft) => draft.index === index);
    const withId = id ? drafts.findLast((draft) => draft.id === id && (draft.index === index || !atIndex)) : undefined;
    const byId = withId ?? (id && index === undefined ? drafts.findLast((draft) => draft.id === id) : undefined);

    if (!name) {
      // Only a name opens a call, as some servers give each fragment a new id or index. But a name can come late.
      const known = byId ?? atIndex;
      if (known) return id && known.id && id !== known.id && isComplete(known) && opens(fragment) ? undefined : known;
      return latest && !isComplete(latest) && (latest.fragments.length > 0 || !id) ? latest : undefined;
    }
    if (byId) {
      const isSamePlace = index === undefined || byId.index === undefined || byId.index === index;
      if (!isSamePlace)
        return byId.name === name && byId.fragments.length > 0 && !isComplete(byId) && !opens(fragment)
          ? byId
          : undefined;
      return startsAnother(byId, fragment, true) ? undefined : byId;
    }
    if (!atIndex) return undefined;
    if (!atIndex.name) return atIndex;
    // Two tools' names are two calls, and not one name in pieces.
    if (name !== atIndex.name && [name, atIndex.name].every((each) => this.#tools.some((tool) => tool.name === each)))
      return undefined;
    // Some servers number every call 0, so a new id with a name also opens a new call, unless it is mid-arguments.
    if (id && atIndex.id)
      return atIndex.name === name && fragment.json && !opens(fragment) && !isComplete(atIndex) ? atIndex : undefined;
    return startsAnother(atIndex, fragment, false) ? undefined : atIndex;
  }
}

/** For a named fragment in the place of an earlier call: whether it is a second call, and not more of the first. */
function startsAnother(draft: Draft, { index, name, json }: Fragment, sharesId: boolean): boolean {
  if (!draft.name) return false;
  if (name !== draft.name)
    return draft.fragments.length > 0 || (!sharesId && json !== "" && !name.startsWith(draft.name));
  if (!json && index === undefined && !sharesId) return isComplete(draft);
  if (!json.trimStart().startsWith("{") || !isComplete(draft)) return false;
  const whole = joinArguments(draft.fragments, false);
  return whole !== "{}" && !whole.replace(/\s/g, "").startsWith(json.replace(/\s/g, ""));
}

function opens({ json }: Fragment): boolean {
  return json.trimStart().startsWith("{");
}

function isComplete({ fragments }: Draft): boolean {
  // The cheap test comes first, as this can run for each fragment of megabytes of arguments.
  return fragments.at(-1)?.trimEnd().endsWith("}") === true && isObject(joinArguments(fragments, false));
}
