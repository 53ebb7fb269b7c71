import { argumentsEdited } from "../core/call-prompts.ts";
import { ConfigError } from "../core/errors.ts";
import { isRecord, type Json, jsonOrText, sameJson } from "../util/json.ts";
import { errorResult, type ToolCall, type ToolMessage, userMessage } from "../core/message.ts";
import { parseMessage, parseReply } from "../core/parse-message.ts";
import type { CallFacts } from "../journal/entry.ts";
import { approvalName, callName, callNumber } from "../journal/keys.ts";
import type { Scope } from "../journal/scope.ts";
import { step } from "../journal/step.ts";
import { redactMessage } from "../core/redaction.ts";
import { checkCall } from "../core/toolset.ts";
import { throughHooks } from "./hooks.ts";
import { hookCaller, type LoopState } from "./loop-state.ts";
import { EDIT_NOT_PASSED } from "./prompts.ts";
import { keepParsed, parseForHooks, runCall, type Slot } from "./run-call.ts";
import { parseChanged, withArguments } from "./parsed-arguments.ts";

/** A try whose arguments a person has changed while approving it. */
interface Edit {
  readonly call: ToolCall;
  readonly number: number;
}

/** The hooks are one step, and each call that they pass on is an approval and a step inside that. */
export function runThroughHooks<Deps>(turn: Scope, slot: Slot, state: LoopState<Deps>): Promise<ToolMessage> {
  const { call: given } = slot;
  const { journal } = turn.env.run;
  const input = journal && jsonOrText(given.arguments);
  const spec = {
    key: callName(slot.number),
    kind: "tool",
    name: given.name,
    input,
    onCrash: "rerun",
    hooked: true,
  } as const;
  const lastBegun = lastBegunTry(turn, spec.key);
  // The run may end before the hooks are entered again, and the model is never told that such a call did not run.
  if (lastBegun > 0) slot.progress = "may_have_acted";
  return step(turn, spec, async (scope) => {
    // The hooks are entered in order. A call must not wait for another inside them, where it may hold a lock.
    await slot.order?.turnOf(slot.number);
    slot.order?.pass(slot.number);
    return new HookedCall(scope, { slot, state, lastBegun }).run();
  });
}

/**
 * Takes one call through the hooks. When a person edits it, `next` throws, as it does for a pause, and the hooks are
 * entered again with the edit. They are left first because one of them may hold a lock.
 */
class HookedCall<Deps> {
  readonly #scope: Scope;
  readonly #slot: Slot;
  readonly #state: LoopState<Deps>;
  readonly #lastBegun: number;
  readonly #enterHooks: (call: ToolCall) => Promise<ToolMessage>;
  readonly #results: ToolMessage[] = [];
  /** The tries that may have taken effect, by the name of their tool. */
  readonly #uncertain = new Map<string, ToolMessage>();
  /** The edits that the hooks have not seen yet. */
  readonly #newEdits: Edit[] = [];
  /** The edit that the hooks have been given and have not passed on yet. */
  #offeredEdit: Edit | undefined;
  #tries = 0;
  /** Those of the last try. */
  #facts: CallFacts = {};

  constructor(scope: Scope, { slot, state, lastBegun }: { slot: Slot; state: LoopState<Deps>; lastBegun: number }) {
    this.#scope = scope;
    this.#slot = slot;
    this.#state = state;
    this.#lastBegun = lastBegun;
    this.#enterHooks = throughHooks(scope, hookCaller(state, slot.call.id), {
      hook: "tool",
      innermost: (passed) => this.#next(passed),
      layer: async (extension, { call, next, context }) => {
        const shown = await parseForHooks(scope, { slot, call, state });
        const given = withArguments(call, shown);
        const passOn = async (passed: ToolCall): Promise<ToolMessage> =>
          next(await this.#asPassed(passed, { call, shown }));
        return toolMessageOf(extension.name, slot.call, await extension.tool?.(given, passOn, context));
      },
    });
  }

  async run(): Promise<ToolMessage> {
    const given = this.#slot.call;
    let result = await this.#followEdits(this.#enterHooks(given));
    while (this.#hasEarlierTry() && this.#uncertain.size === 0) result = await this.#followEdits(this.#next(given));
    this.#scope.facts = result.isError ? { ...this.#facts, handoff: undefined } : this.#facts;
    return { ...redactAdded(this.#scope, result, this.#results), toolCallId: given.id };
  }

  /** What a hook has left alone of the arguments that it was shown goes on as it was written. */
  async #asPassed(passed: ToolCall, { call, shown }: { call: ToolCall; shown: Json }): Promise<ToolCall> {
    if (passed?.name !== call.name) return passed;
    const changed = jsonOrText(parseReply({ toolCalls: [passed] }).toolCalls![0]!.arguments);
    if (sameJson(changed, shown)) return { ...passed, arguments: call.arguments };
    const wasParsed = this.#slot.parsed?.get(call.name + call.arguments)?.ok === true;
    if (typeof changed === "string" || !wasParsed) return passed;
    const check = (each: ToolCall): ReturnType<typeof checkCall<Deps>> => checkCall(this.#state.agent.tools, each);
    const parsed = await parseChanged({ ...passed, arguments: call.arguments }, { changed, shown, check });
    keepParsed(this.#slot, parsed);
    return parsed.call;
  }

  /** Today's hooks cannot say that a try did not run when an earlier process has begun it. */
  #hasEarlierTry(): boolean {
    return this.#tries < this.#lastBegun || (this.#tries > 0 && this.#scope.has(approvalName(this.#tries + 1)));
  }

  /** Once a person has edited the call, the edit's result counts, whatever the hooks made of the interruption. */
  async #followEdits(pass: Promise<ToolMessage>): Promise<ToolMessage> {
    await Promise.allSettled([pass]);
    const edit = this.#newEdits.shift();
    return edit ? this.#followEdits(this.#offer(edit)) : pass;
  }

  async #offer(edit: Edit): Promise<ToolMessage> {
    this.#offeredEdit = edit;
    const result = await this.#enterHooks(edit.call);
    if (this.#offeredEdit === undefined) return result;
    if (edit.number <= this.#lastBegun) return this.#next(edit.call);
    this.#offeredEdit = undefined;
    return { ...result, content: [...userMessage(argumentsEdited(edit.call.arguments)).content, ...result.content] };
  }

  /** What the innermost hook calls. */
  async #next(passed: ToolCall): Promise<ToolMessage> {
    const parsed = parseReply({ toolCalls: [passed] }).toolCalls![0]!;
    const edit = this.#offeredEdit;
    if (edit) {
      // The approval holds for exactly what the person wrote.
      if (!isSameCall(parsed, edit.call)) return errorResult(parsed, EDIT_NOT_PASSED);
      this.#offeredEdit = undefined;
      return this.#runTry({ ...edit, isEdited: true });
    }
    if (this.#newEdits.length > 0) throw editedError();
    // To a hook that retries errors, a call that may have taken effect looks like any other.
    const earlier = this.#uncertain.get(parsed.name);
    if (earlier) return earlier;
    const number = ++this.#tries;
    return this.#runTry({ call: asItBegan(this.#scope, number, { given: this.#slot.call, passed: parsed }), number });
  }

  async #runTry(attempt: { call: ToolCall; number: number; isEdited?: boolean }): Promise<ToolMessage> {
    const onEdit = (call: ToolCall): never => {
      this.#newEdits.push({ call, number: attempt.number });
      throw editedError();
    };
    const { result, facts } = await runCall(this.#scope, { ...attempt, slot: this.#slot, state: this.#state, onEdit });
    this.#facts = facts;
    if (facts.isUncertain) this.#uncertain.set(attempt.call.name, result);
    this.#results.push(result);
    return result;
  }
}

function editedError(): Error {
  return new Error("A person has edited this call. The tool hooks will be called again with the new arguments.");
}

function isSameCall(one: ToolCall, other: ToolCall): boolean {
  return one.name === other.name && sameJson(jsonOrText(one.arguments), jsonOrText(other.arguments));
}

/** The number of the last try at a call that an earlier process began, or 0. */
function lastBegunTry(turn: Scope, key: string): number {
  if (!turn.has(key)) return 0;
  const names = turn.env.run.journal?.past.namesUnder(turn.keyOf(key)) ?? [];
  return Math.max(0, ...[...names].map((name) => callNumber(name) ?? 0));
}

/** A call that has been begun, or shown to a person, keeps its arguments, whatever the hooks would pass on now. */
function asItBegan(scope: Scope, number: number, { given, passed }: { given: ToolCall; passed: ToolCall }): ToolCall {
  const { journal } = scope.env.run;
  const { wait: asked, written } = journal?.past.waits.get(scope.keyOf(approvalName(number))) ?? {};
  const start = journal?.past.steps.get(scope.keyOf(callName(number)))?.start;
  const { name, input } =
    asked?.kind === "approval" ? { name: asked.name, input: written ?? asked.arguments } : (start ?? {});
  // The hook that sent it to another tool may be gone. A new hook's call of another tool is not this one.
  if (name === undefined || (name !== passed.name && passed.name !== given.name)) return passed;
  const isSame = !isRecord(input) || sameJson(input, jsonOrText(passed.arguments));
  return { ...passed, name, arguments: isSame ? passed.arguments : JSON.stringify(input) };
}

/** What the tries gave has been redacted, and a second pass might change it again. */
function redactAdded({ env }: Scope, result: ToolMessage, tries: readonly ToolMessage[]): ToolMessage {
  const redacted = redactMessage(env.redactors, result);
  if (redacted === result) return result;
  const known = tries.flatMap(({ content }) => content);
  const content = result.content.map((part, index) =>
    known.some((each) => sameJson(each, part)) ? part : redacted.content[index]!,
  );
  return { ...(tries.some(({ summary }) => summary === result.summary) ? result : redacted), content };
}

function toolMessageOf(extension: string, call: ToolCall, returned: unknown): ToolMessage {
  const message =
    isRecord(returned) && "content" in returned
      ? parseMessage({ ...returned, role: "tool", toolCallId: call.id })
      : undefined;
  if (message?.role === "tool") return message;
  const next = "Return what next(call) gave, or a tool message with `content`.";
  throw new ConfigError("invalid_message", `The tool hook of "${extension}" gave no result. ${next}`);
}
