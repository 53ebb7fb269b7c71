import { abandonable, follow, MAX_DELAY_MS, sleep } from "../util/abort.ts";
import { type AiSdkTool, fromAiSdkTool } from "./ai-sdk-tool.ts";
import type { Context } from "./context.ts";
import { ConfigError, errorMessage } from "./errors.ts";
import { findLongInteger, isRecord, longIntegerAdvice, whyNotJson } from "../util/json.ts";
import { errorResult, type ToolCall, type ToolMessage } from "./message.ts";
import type { Checked } from "./schema.ts";
import { hideSecrets } from "./secrets.ts";
import { clipMiddle, excerpt } from "../util/text.ts";
import type { Tool } from "./tool.ts";
import { toToolMessage } from "./tool-result.ts";

export const MAX_OUTPUT_CHARS = 50_000;

export interface ToolLimits {
  /** For tools without their own. No limit unless set. */
  readonly timeoutMs?: number;
  /** Longer output loses its middle. @default 50000 */
  readonly maxOutputChars?: number;
  /** How many of a turn's calls run at once. @default 8 */
  readonly maxConcurrent?: number;
}

/** A call whose tool exists and whose arguments passed. */
export interface ValidCall<Deps> {
  readonly call: ToolCall;
  readonly tool: Tool<Deps>;
  /** `never` stands for this tool's own input type, which `tool.parse` has just checked. */
  readonly input: never;
}

/** Tools by name. An agent reads its toolset at each turn, so tools can come and go during a run. */
export class Toolset<Deps = unknown> implements Iterable<Tool<Deps>> {
  readonly #tools = new Map<string, Tool<Deps>>();
  #list: readonly Tool<Deps>[] | undefined;
  /** What the model should know about these tools as a whole. It follows the system prompt. */
  instructions: string | undefined;

  /** Takes a list of tools, or an object of AI SDK tools by their names. */
  constructor(tools: Iterable<Tool<Deps>> | Readonly<Record<string, AiSdkTool>> = []) {
    if (Symbol.iterator in tools) for (const each of tools) this.add(each);
    else for (const [name, each] of Object.entries(tools)) this.add(fromAiSdkTool(name, each));
  }

  add(tool: Tool<Deps>): this {
    if (typeof tool?.parse !== "function") {
      throw new ConfigError("invalid_tool", "Only what tool() returns can be used as a tool. Wrap it in tool({ … }).");
    }
    if (this.#tools.has(tool.name)) {
      throw new ConfigError("duplicate_tool", `There is already a tool named "${tool.name}". Rename or remove one.`);
    }
    this.#tools.set(tool.name, tool);
    this.#list = undefined;
    return this;
  }

  /** Returns whether there was such a tool. */
  remove(name: string): boolean {
    this.#list = undefined;
    return this.#tools.delete(name);
  }

  get(name: string): Tool<Deps> | undefined {
    return this.#tools.get(name);
  }

  /** The same frozen array until the set changes. */
  list(): readonly Tool<Deps>[] {
    return (this.#list ??= Object.freeze([...this.#tools.values()]));
  }

  [Symbol.iterator](): Iterator<Tool<Deps>> {
    return this.#tools.values();
  }

  /**
   * Runs one call outside an agent's loop. Whatever goes wrong is an error result; it rejects only when cancelled.
   * Approval belongs to the loop, so a call that needs it is refused here.
   */
  async handle(call: ToolCall, context: Context<Deps> = plainContext(), limits?: ToolLimits): Promise<ToolMessage> {
    const checked = await checkCall(this, call);
    if (!checked.ok) return errorResult(call, checked.error);
    if (await needsApproval(checked.value, context)) {
      return errorResult(call, `Tool "${call.name}" needs a person's approval, so only an agent's run can call it.`);
    }
    const contextFor = (signal: AbortSignal): Context<Deps> => ({ ...context, signal, toolCallId: call.id });
    return invoke(checked.value, { signal: context.signal, contextFor, limits });
  }
}

function plainContext<Deps>(): Context<Deps> {
  const needsRun = (what: string) => (): Promise<never> =>
    Promise.reject(new ConfigError("no_run", `Only a tool that runs in an agent can ${what}.`));
  const context: Context<Deps> = {
    runId: crypto.randomUUID(),
    session: undefined,
    owner: undefined,
    tenant: undefined,
    toolCallId: undefined,
    approve: needsRun("ask for an approval"),
    map: needsRun("map over items"),
    race: needsRun("run a race"),
    signal: new AbortController().signal,
    // A caller whose tools have deps passes a context.
    deps: undefined as Deps,
    idempotencyKey: crypto.randomUUID(),
    step: async (_key, effect) => effect(context),
    ask: needsRun("ask a person"),
    sleep: (_key, ms) => sleep(ms, context.signal),
    receive: needsRun("receive a signal"),
    emit() {},
  };
  return context;
}

/** Never throws: an error is the text for the model. */
export async function checkCall<Deps>(
  tools: Toolset<Deps>,
  call: ToolCall,
  { allowsRounding = false } = {},
): Promise<Checked<ValidCall<Deps>>> {
  const tool = tools.get(call.name);
  if (!tool) {
    const names = tools.list().map((each) => each.name);
    const known = names.length ? `The tools are: ${names.join(", ")}.` : "There are no tools; answer without one.";
    return { ok: false, error: `Unknown tool "${excerpt(call.name, 80)}". ${known}` };
  }
  const refuse = (why: string): Checked<never> => ({
    ok: false,
    error: `Tool "${tool.name}" did not run. ${clipMiddle(why, 2000)}\nCorrect the arguments and call it again.`,
  });
  let value: unknown;
  try {
    value = JSON.parse(call.arguments.trim() || "{}");
  } catch (error) {
    return refuse(`Its arguments are not valid JSON: ${errorMessage(error)}`);
  }
  if (!isRecord(value)) return refuse("Its arguments must be a JSON object.");
  const why = whyNotJson(value);
  if (why) return refuse(`In its arguments, ${why.slice(1)}.`);
  const longInteger = !allowsRounding && findLongInteger(call.arguments);
  if (longInteger) return refuse(longIntegerAdvice(longInteger));
  const checked = await tool.parse(value);
  if (!checked.ok) return refuse(`Its arguments are invalid:\n${checked.error}`);
  return { ok: true, value: { call, tool, input: checked.value as never } };
}

/** A rule that throws has not said no, so the person is asked. */
export async function needsApproval<Deps>({ tool, input }: ValidCall<Deps>, context: Context<Deps>): Promise<boolean> {
  try {
    const rule = tool.needsApproval;
    return Boolean(typeof rule === "function" ? await abandonable(rule(input, context), context.signal) : rule);
  } catch {
    return true;
  }
}

interface Invocation<Deps> {
  readonly signal: AbortSignal;
  readonly contextFor: (signal: AbortSignal) => Context<Deps>;
  readonly limits: ToolLimits | undefined;
  readonly onThrow?: (error: unknown) => void;
}

/** Runs the tool. Rejects only when `signal` has aborted; any other failure is an error result. */
export async function invoke<Deps>(valid: ValidCall<Deps>, invocation: Invocation<Deps>): Promise<ToolMessage> {
  const { call, tool, input } = valid;
  const { signal, contextFor, limits, onThrow } = invocation;
  const maxChars = limits?.maxOutputChars ?? MAX_OUTPUT_CHARS;
  const timeoutMs = tool.timeoutMs ?? limits?.timeoutMs;
  let value: unknown;
  try {
    const run = (own: AbortSignal): unknown => tool.run(input, contextFor(own));
    value = await abandonable(
      timeoutMs && timeoutMs !== Infinity ? withTimeout(run, timeoutMs, signal) : run(signal),
      signal,
    );
  } catch (error) {
    signal.throwIfAborted();
    onThrow?.(error);
    return errorResult(call, failureLead(tool.name) + clipMiddle(hideSecrets(errorMessage(error)), maxChars));
  }
  try {
    return toToolMessage(call, value, maxChars);
  } catch (error) {
    const why = `its result cannot be shown (${excerpt(errorMessage(error))})`;
    return errorResult(call, `Tool "${tool.name}" ran and has taken effect, but ${why}. Do not repeat the call.`);
  }
}

function failureLead(name: string): string {
  return `Tool "${name}" failed: `;
}

/** The message of the error that a tool threw, if this is the result of that. Unlike a `toolError`, nobody chose its words. */
export function thrownMessage({ isError, content }: ToolMessage): string | undefined {
  // A note on edited arguments may come first, and a hook may have sent the call to another tool.
  const texts = isError ? content.map((part) => (part.type === "text" ? part.text : "")) : [];
  return texts.map((text) => /^Tool "[^"]*" failed: (.*)/s.exec(text)?.[1]).find((message) => message !== undefined);
}

function withTimeout(run: (signal: AbortSignal) => unknown, timeoutMs: number, outer: AbortSignal): Promise<unknown> {
  const controller = new AbortController();
  const unlink = follow(controller, outer);
  let timer: ReturnType<typeof setTimeout>;
  return new Promise((resolve, reject) => {
    const expire = (): void => {
      const error = new Error(`it timed out after ${timeoutMs} ms, and may have partly taken effect.`);
      reject(error);
      controller.abort(error);
    };
    timer = setTimeout(expire, Math.min(timeoutMs, MAX_DELAY_MS));
    controller.signal.addEventListener("abort", () => clearTimeout(timer));
    Promise.resolve(run(controller.signal)).then(resolve, reject);
  }).finally(() => (clearTimeout(timer), unlink()));
}
