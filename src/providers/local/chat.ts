import { fileAsText } from "../../core/text-files.ts";
import { sameJson } from "../../util/json.ts";
import { extractText, isMedia, type Reply } from "../../core/message.ts";
import { parseActions } from "../../core/parse-action.ts";
import type { ChatRequest, ToolSpec } from "../../core/provider.ts";
import { forcesCall, type ModelSettings, type ReasoningEffort } from "../../core/settings.ts";
import { chatWithTextTools } from "../../core/text-tools.ts";
import { CALL_TAG, LIST_OF_CALLS } from "../../core/text-tools-prompts.ts";
import { toUsage, type Usage } from "../../core/usage.ts";
import { unsupportedPart } from "../request-rules.ts";
import type { End, Generation, TextModel, Turn } from "./engine.ts";
import { callsGrammar, toGrammar } from "./grammar.ts";

const MAX_CALLS = 8;

/** A small model may never end its reply, and writes only a few tokens a second. */
const REPLY_TOKENS = 1024;

/** The most tokens that the model may think for, before it has to answer. */
const THOUGHT_TOKENS: Readonly<Record<ReasoningEffort, number>> = {
  none: 0,
  minimal: 128,
  low: 256,
  medium: 1024,
  high: 2048,
  xhigh: 4096,
  max: 4096,
};

interface Written {
  readonly text: string;
  readonly end: End;
}

/** One reply of a text model, with grammars that keep its calls and its `output` well-formed. */
export function chatLocally(model: TextModel, request: ChatRequest, settings: ModelSettings): Promise<Reply> {
  const { toolChoice } = settings;
  const named = typeof toolChoice === "object" ? toolChoice.name : undefined;
  const tools = toolChoice === "none" ? [] : request.tools.filter(({ name }) => name === (named ?? name));
  // Here the grammar forces a call, so the model need not be asked in words.
  const unforced = forcesCall(toolChoice) ? { ...request, settings: undefined } : request;
  const maxTokens = settings.maxTokens ?? REPLY_TOKENS + THOUGHT_TOKENS[settings.reasoning ?? "none"];
  const write = (plain: ChatRequest): Promise<Reply> =>
    new ReplyWriter(model, plain, { ...settings, maxTokens }).write({ tools, outputSchema: request.outputSchema });
  return chatWithTextTools(unforced, write, model.convention);
}

/** Has the model write one reply in pieces: its reasoning, then its calls or its answer. */
class ReplyWriter {
  readonly #model: TextModel;
  readonly #request: ChatRequest;
  readonly #settings: ModelSettings;
  readonly #resultsLead: string;
  readonly #turns: readonly Turn[];
  #usage = toUsage({});
  #thought: string | undefined;

  constructor(model: TextModel, request: ChatRequest, settings: ModelSettings) {
    this.#model = model;
    this.#request = request;
    this.#settings = settings;
    this.#resultsLead = (model.convention ?? LIST_OF_CALLS).resultsLead;
    this.#turns = toTurns(request);
  }

  async write(wanted: Pick<ChatRequest, "tools" | "outputSchema">): Promise<Reply> {
    const { scaffold } = this.#settings;
    const reasoning = await this.#think();
    const usesScaffold = scaffold && wanted.tools.length === 0 && !wanted.outputSchema;
    const { text, end } = usesScaffold ? await this.#fill(scaffold) : await this.#callOrAnswer(wanted);
    return {
      content: reasoning ? [{ type: "reasoning", text: reasoning }, text] : text,
      finish: end === "length" ? "length" : "stop",
      usage: this.#usage,
    };
  }

  async #think(): Promise<string> {
    const { reasoning = "none", maxTokens = Infinity } = this.#settings;
    if (reasoning === "none" || !this.#model.canThink) return "";
    const { text } = await this.#generate({
      thought: "<think>\n",
      stopAt: "</think>",
      stop: undefined,
      maxTokens: Math.min(THOUGHT_TOKENS[reasoning], Math.ceil(maxTokens / 2)),
      onText: (piece) => this.#request.onDelta({ type: "reasoning", text: piece }),
    });
    this.#thought = `<think>\n${text.trimEnd()}\n</think>\n`;
    return text.trim();
  }

  async #fill({ start, end, unlike }: NonNullable<ModelSettings["scaffold"]>): Promise<Written> {
    this.#show(start);
    const middle = await this.#generate({ start, stopAt: end, unlike });
    const close = middle.end === "length" ? "" : end;
    this.#show(close);
    return { text: start + middle.text + close, end: middle.end };
  }

  async #callOrAnswer({ tools, outputSchema }: Pick<ChatRequest, "tools" | "outputSchema">): Promise<Written> {
    if (tools.length > 0 && forcesCall(this.#settings.toolChoice)) return this.#writeCalls("", tools);
    let lead = "";
    if (tools.length > 0) {
      // With an `output`, this only looks whether the model begins a call; its answer is written under the grammar.
      const first = await this.#generate({ stopAt: CALL_TAG, ...(outputSchema && { maxTokens: 8, onText: ignore }) });
      if (first.end !== "stop_text" && !outputSchema) return first;
      if (first.end === "stop_text") {
        lead = outputSchema ? "" : first.text;
        const calls = await this.#writeCalls(lead, tools);
        if (calls.end === "length" || this.#isNews(calls.text.slice(lead.length))) return calls;
      }
    }
    const answer = await this.#generate({
      start: lead,
      grammar: outputSchema && toGrammar(outputSchema),
      ...(tools.length > 0 && { avoid: CALL_TAG, stopAt: CALL_TAG }),
    });
    return { text: lead + answer.text, end: answer.end };
  }

  /** A model that writes one call between its tags may open them again for the next. */
  async #writeCalls(lead: string, tools: readonly ToolSpec[]): Promise<Written> {
    const isList = (this.#model.convention ?? LIST_OF_CALLS) === LIST_OF_CALLS;
    const gap = isList ? "" : "\n";
    const quietly = { onText: ignore, stop: undefined };
    // A choice that names a tool asks for one call of it.
    const maxCalls = typeof this.#settings.toolChoice === "object" ? 1 : MAX_CALLS;
    const written = new Set<string>();
    let text = lead;
    for (let start = lead + CALL_TAG + gap; ; start = `${text}\n${CALL_TAG}\n`) {
      const call = await this.#generate({ start, grammar: callsGrammar(tools), ...quietly });
      if (written.has(call.text)) return { text, end: "end" };
      written.add(call.text);
      text = `${start}${call.text}${gap}</tool_call>`;
      if (isList || call.end === "length" || written.size === maxCalls) return { text, end: call.end };
      const next = await this.#generate({ start: text, stopAt: CALL_TAG, maxTokens: 2, ...quietly });
      if (next.end !== "stop_text") return { text, end: "end" };
    }
  }

  /**
   * Small models go round in circles. One that would repeat its last calls, or make a call for the third time since
   * the user spoke, answers instead. A second time is fair: tests are run again after an edit.
   */
  #isNews(calls: string): boolean {
    const turns = this.#turns;
    const since = turns.findLastIndex(({ role, text }) => role === "user" && !text.startsWith(this.#resultsLead));
    const earlier = turns
      .slice(since)
      .filter(({ role }) => role === "assistant")
      .map(({ text }) => parseActions(text));
    return parseActions(calls).some((call) => {
      const made = earlier.map((actions) => actions.some((each) => sameJson(each, call)));
      return !made.at(-1) && made.filter(Boolean).length < 2;
    });
  }

  #generate(options: Partial<Generation>): Promise<Written> {
    const { maxTokens } = this.#settings;
    return this.#model.generate({
      ...this.#settings,
      maxTokens: maxTokens && Math.max(1, maxTokens - this.#usage.outputTokens),
      turns: this.#turns,
      thought: this.#thought,
      start: "",
      signal: this.#request.signal,
      onText: (text) => this.#show(text),
      onPrompt: (inputTokens, cachedTokens) =>
        this.#count(this.#usage.inputTokens ? {} : { inputTokens, cachedTokens }),
      onToken: () => this.#count({ outputTokens: this.#usage.outputTokens + 1 }),
      ...options,
    });
  }

  #show(text: string): void {
    this.#request.onDelta({ type: "text", text });
  }

  #count(change: Partial<Usage>): void {
    this.#usage = toUsage({ ...this.#usage, ...change });
    this.#request.onDelta({ type: "usage", usage: this.#usage });
  }
}

function ignore(): void {}

function toTurns({ systemPrompt, messages }: ChatRequest): Turn[] {
  const turns: Turn[] = systemPrompt ? [{ role: "system", text: systemPrompt }] : [];
  for (const message of messages) {
    const media = message.content.filter(isMedia).find((part) => fileAsText(part) === undefined);
    if (media) {
      throw unsupportedPart(media, "The embedded model", "It reads only text; use a model that has vision or audio.");
    }
    const text = extractText(message) + message.content.filter(isMedia).map(fileAsText).join("");
    turns.push({ role: message.role === "tool" ? "user" : message.role, text });
  }
  return turns;
}
