/** Calls the extensions' hooks, each with a context of its own. */
import { forModel } from "../core/for-model.ts";
import { abandonable } from "../util/abort.ts";
import type { Context } from "../core/context.ts";
import { ConfigError } from "../core/errors.ts";
import type { Message } from "../core/message.ts";
import { checkKeys, checkName } from "../core/options.ts";
import { redactText } from "../core/redaction.ts";
import { createContext, escapeKey } from "../journal/context.ts";
import type { Scope } from "../journal/scope.ts";
import type { Extension, Hooks, ThisRun, TurnNote, Verdict } from "./extension.ts";

const FUNCTIONS = ["redact", "run", "input", "model", "tool", "answer", "beforeTurn", "beforeFinish"] as const;

/** An extension in use. Its steps are kept under `key`, so they stay its own when others are added or removed. */
export interface Used<Deps> {
  readonly key: string;
  readonly extension: Extension<Deps>;
}

/** Whose hooks to call, and what their contexts hold. */
export interface HookCaller<Deps> {
  readonly extensions: readonly Used<Deps>[];
  readonly deps: Deps;
  readonly toolCallId?: string;
}

export function checkExtensions<Deps>(use: readonly Extension<Deps>[]): void {
  if (!Array.isArray(use)) throw new ConfigError("invalid_option", "use must be a list of extensions.");
  for (const extension of use) {
    if (typeof extension === "function")
      throw new ConfigError(
        "invalid_option",
        "use takes extensions, and not the functions that make them. Call it, as in memory().",
      );
    checkName("An extension's name", extension?.name);
    const what = `Extension "${extension.name}"`;
    // An instance of a class has fields of its own.
    if (extension.constructor === Object)
      checkKeys(what, extension, [
        "name",
        "tools",
        "streams",
        "readOnly",
        "redactionRules",
        "runsForHandoffs",
        ...FUNCTIONS,
      ]);
    const wrong = FUNCTIONS.find((name) => extension[name] !== undefined && typeof extension[name] !== "function");
    if (wrong) throw new ConfigError("invalid_option", `${what} needs a function for \`${wrong}\`.`);
  }
}

/**
 * Extensions that share a name are numbered. One that is listed twice is used once. Several of one name that only check get
 * new keys when one of them comes or goes, so that none is given another's verdict.
 */
export function withKeys<Deps>(extensions: readonly Extension<Deps>[]): Used<Deps>[] {
  const counts = new Map<string, number>();
  const distinct = [...new Set(extensions)];
  return distinct.map((extension) => {
    const count = (counts.get(extension.name) ?? 0) + 1;
    counts.set(extension.name, count);
    const total = extension.readOnly ? distinct.filter(({ name }) => name === extension.name).length : 1;
    const number = total > 1 ? `:${count}-of-${total}` : count > 1 ? `:${count}` : "";
    return { key: `use:${escapeKey(extension.name)}${number}`, extension };
  });
}

export function hasHook<Deps>(extensions: readonly Used<Deps>[], name: keyof Extension): boolean {
  return extensions.some(({ extension }) => extension[name] !== undefined);
}

function hookScope<Deps>(scope: Scope, name: string, extensions: readonly Used<Deps>[]): Scope {
  const inner = scope.child(name);
  inner.extensionKeys = extensions.map(({ key }) => key);
  return inner;
}

type Layer<Deps, Call, Result> = (
  extension: Extension<Deps>,
  given: { call: Call; next: (call: Call) => Promise<Result>; context: Context<Deps> },
) => Promise<Result>;

/** Puts one hook of each extension round `innermost`. */
export function throughHooks<Deps, Call, Result>(
  scope: Scope,
  caller: HookCaller<Deps>,
  how: { hook: "model" | "tool"; layer: Layer<Deps, Call, Result>; innermost: (call: Call) => Promise<Result> },
): (call: Call) => Promise<Result> {
  let chain = how.innermost;
  for (const { key, extension } of caller.extensions.toReversed()) {
    if (!extension[how.hook]) continue;
    const next = chain;
    let entered = 0;
    chain = async (call) => {
      const place = hookScope(scope, ++entered === 1 ? key : `${key}:again-${entered}`, caller.extensions);
      const context = createContext(place, caller.deps, caller.toolCallId);
      return abandonable(how.layer(extension, { call, next, context }), scope.signal);
    };
  }
  return chain;
}

/** The hooks that `run` hooks have given for one run, each under the name of its extension. */
export type RunHooks<Deps> = ReadonlyMap<Extension<Deps>, Extension<Deps>>;

/** Runs the loop inside each `run` hook. */
export function aroundRun<Deps, T>(
  scope: Scope,
  { extensions, deps, run }: HookCaller<Deps> & { readonly run: ThisRun },
  loop: (added: RunHooks<Deps>) => Promise<T>,
): Promise<T> {
  const enter = (index: number, added: RunHooks<Deps>): Promise<T> => {
    if (index === extensions.length) return loop(added);
    const { key, extension } = extensions[index]!;
    const next = (hooks?: Hooks<Deps>): Promise<T> =>
      enter(index + 1, hooks ? new Map(added).set(extension, { ...hooks, name: extension.name }) : added);
    return extension.run ? extension.run(next, createContext(hookScope(scope, key, extensions), deps), run) : next();
  };
  return enter(0, new Map());
}

/** The first refusal, or `true`. */
export async function firstRefusal<Deps>(
  scope: Scope,
  { extensions, deps }: HookCaller<Deps>,
  check: (extension: Extension<Deps>, context: Context<Deps>) => Verdict | Promise<Verdict>,
): Promise<Verdict> {
  for (const { key, extension } of extensions) {
    const verdict = await abandonable(
      check(extension, createContext(hookScope(scope, key, extensions), deps)),
      scope.signal,
    );
    if (verdict !== true) return typeof verdict === "string" && redactText(scope.env.redactors, verdict);
  }
  return true;
}

/** Gives the reason if an extension refuses the message. */
export async function refusalOfInput<Deps>(
  scope: Scope,
  caller: HookCaller<Deps>,
  message: Message,
): Promise<string | undefined> {
  const verdict = await firstRefusal(scope, caller, (extension, context) =>
    extension.input ? extension.input(forModel(message), context) : true,
  );
  return verdict === true ? undefined : verdict || "No reason was given.";
}

export async function notesBeforeTurn<Deps>(turn: Scope, { extensions, deps }: HookCaller<Deps>): Promise<TurnNote[]> {
  const notes: TurnNote[] = [];
  for (const { key, extension } of extensions) {
    const note = await abandonable(
      extension.beforeTurn?.(createContext(hookScope(turn, key, extensions), deps)),
      turn.signal,
    );
    const { text, isLast } = typeof note === "string" ? { text: note, isLast: false } : (note ?? {});
    if (note) notes.push({ text: redactText(turn.env.redactors, text ?? ""), isLast });
  }
  return notes;
}

export async function objectionToFinish<Deps>(
  turn: Scope,
  { extensions, deps }: HookCaller<Deps>,
): Promise<string | undefined> {
  for (const { key, extension } of extensions) {
    const objection = await abandonable(
      extension.beforeFinish?.(createContext(hookScope(turn, `${key}:finish`, extensions), deps)),
      turn.signal,
    );
    if (objection) return redactText(turn.env.redactors, objection);
  }
  return undefined;
}

/** A check that was written for an agent's `output` may not cope with plain text. */
export function isUnreadByCheck(error: unknown): boolean {
  return error instanceof TypeError || error instanceof SyntaxError;
}
