import type { ChatProvider } from "../core/provider.ts";
import { storeOf } from "../runs/attempt.ts";
import { abandonable } from "../util/abort.ts";
import { ConfigError, ReplayError } from "../core/errors.ts";
import { isRecord, type Json } from "../util/json.ts";
import { type Message, userMessage } from "../core/message.ts";
import type { Outcome } from "../core/outcome.ts";
import { parseContent, parseReply } from "../core/parse-message.ts";
import { secretsOf } from "../core/secrets.ts";
import { mergeSettings, type ModelSettings } from "../core/settings.ts";
import type { Header } from "../journal/entry.ts";
import { loadHistory, transcriptAt } from "../sessions/history.ts";
import type { Program, StoredEnding } from "../runs/program.ts";
import type { Scope } from "../journal/scope.ts";
import type { Store } from "../runs/store.ts";
import { TURN_STEP, turnName } from "../journal/keys.ts";
import { step } from "../journal/step.ts";
import type { Redactor } from "../core/redaction.ts";
import { withClientTools } from "./client-tools.ts";
import type { ThisRun } from "./extension.ts";
import { chooseProvider, chooseTools } from "./from-deps.ts";
import { extensionsRoundRun, inCharge, reachableAgents } from "./handoffs.ts";
import { aroundRun, hasHook, type HookCaller, refusalOfInput, type RunHooks } from "./hooks.ts";
import { Inbox } from "./inbox.ts";
import { askModel } from "./ask-model.ts";
import { Conversation, fingerprint } from "./conversation.ts";
import { runLoop } from "./loop.ts";
import type { Answer } from "./read-answer.ts";
import type { FromDeps, Prompt } from "./options.ts";
import type { OwnHistory } from "./own-history.ts";
import { outputInstruction } from "./prompts.ts";
import { type Definition, hasBegun, hookCaller, type LoopState, type Speaker } from "./loop-state.ts";
import type { TextStream } from "./text-stream.ts";
import { checkText } from "./check-answer.ts";

/** One call of `run` or `generate`. */
export interface Invocation<Deps> {
  /** "agent" runs the loop; "generate" makes one model call. */
  readonly kind: string;
  readonly name: string;
  readonly agent: Definition<Deps>;
  readonly whenBusy: Header["whenBusy"];
  /** Drives another run of the session, with none of this call's options. */
  readonly adopt: (runId: string) => Promise<Outcome<unknown>>;
  /** Those of this run, over the agent's. */
  readonly settings: ModelSettings | undefined;
  readonly input: Json;
  /** The input before it was redacted. */
  readonly givenInput?: Json;
  readonly deps: Deps;
  readonly store: Store | undefined;
  readonly session: string | undefined;
  /** Where the conversation starts, when that is not a session. */
  readonly history: OwnHistory | readonly Message[];
  readonly stream?: TextStream;
  readonly redactors: readonly Redactor[];
}

/** Adapts an agent's run to the journal: where its history comes from, and what is stored when it ends. */
export class AgentProgram<Deps> implements Program<unknown> {
  readonly header: Header;
  readonly givenInput: Json | undefined;
  readonly secrets: string[];
  readonly redactors: readonly Redactor[];
  readonly checksText: boolean;
  readonly formerNames: readonly string[] | undefined;
  readonly takesSession = true;
  readonly adopt: Invocation<Deps>["adopt"];
  conversation: Conversation | undefined;
  readonly #call: Invocation<Deps>;
  readonly #own: OwnHistory | undefined;
  /** The provider that the first agent has chosen from the deps. */
  #provider: ChatProvider | undefined;
  #answer: Answer | undefined;
  #inbox: Inbox<Deps> | undefined;

  constructor(call: Invocation<Deps>) {
    const { kind, name, input, session, history, settings, whenBusy } = call;
    this.#call = call;
    this.#own = "adopt" in history ? history : undefined;
    this.header = { kind, name, input, session, settings, whenBusy, usesOwnHistory: this.#own !== undefined };
    this.givenInput = call.givenInput;
    this.secrets = reachableAgents(call.agent).flatMap(({ provider }) => secretsOf(provider));
    this.redactors = call.redactors;
    this.checksText = reachableAgents(call.agent).some(({ extensions }) => hasHook(extensions, "answer"));
    this.formerNames = call.agent.formerNames;
    this.adopt = call.adopt;
  }

  /** This comes before anything is stored or read back, as the provider's key has to be masked and put back. */
  async chooseProvider(providerFor: FromDeps<Deps, ChatProvider>): Promise<void> {
    this.#provider = await chooseProvider(providerFor, this.#call.deps);
    this.secrets.push(...secretsOf(this.#provider));
  }

  async pin(store: Store): Promise<Pick<Header, "history" | "agent">> {
    const { session, history } = this.#call;
    if (session !== undefined) return {};
    return "pin" in history ? { history: await history.pin(store), agent: history.agent } : { history };
  }

  async body(scope: Scope): Promise<unknown> {
    const { agent, deps } = this.#call;
    const history = await this.#startingHistory(scope);
    const conversation = new Conversation(history);
    this.conversation = conversation;
    const { id, journal } = scope.env.run;
    // The stored header has the prompt with its keys put back, and the settings that the run began with.
    const stored = scope.path === "" ? journal?.past.header : undefined;
    conversation.agent = stored ? stored.agent : this.#own?.agent;
    const isNew = !journal || journal.past.lastSeq === 1;
    if (isNew || this.#own?.isContinuedBy(id, journal.past.header)) this.#own?.adopt(id, conversation);
    const start = { conversation, stored, earlier: journal && history.length > 0 ? fingerprint(history) : undefined };
    conversation.closeOpenCalls();
    const run: ThisRun = {
      prompts: conversation.prompts,
      isNested: scope.path !== "",
      store: journal && storeOf(journal),
      messages: () => conversation.messages,
    };
    this.#answer = await aroundRun(scope, { extensions: extensionsRoundRun(agent), deps, run }, (runHooks) =>
      this.#converse(scope, runHooks, start).finally(() => conversation.withhold()),
    );
    return this.#answer.value;
  }

  async #converse(
    scope: Scope,
    runHooks: RunHooks<Deps>,
    { conversation, stored, earlier }: { conversation: Conversation; stored?: Header; earlier: string | undefined },
  ): Promise<Answer> {
    const { kind, agent: first, deps, stream, store, session } = this.#call;
    const asSpeaker = async (agent: Definition<Deps>): Promise<Speaker<Deps>> => {
      const settings = settingsOf(agent.settings, stored?.settings, this.#call.settings);
      return { agent, settings, systemPrompt: await this.#systemPrompt(scope, agent) };
    };
    const name = conversation.agent;
    const isNamed = (each: Definition<Deps>): boolean => each.name === name || !!each.formerNames?.includes(name!);
    const opener = name === undefined ? first : (reachableAgents(first).find(isNamed) ?? first);
    const { provider, journal } = scope.env.run;
    const definitionFor = async (speaker: Definition<Deps>): Promise<Definition<Deps>> => {
      const isChosen = speaker.providerFor ?? speaker.toolsFor;
      const definition = inCharge(first, isChosen ? await this.#chosen(scope, speaker) : speaker, runHooks);
      const tools = stored?.clientTools ? withClientTools(definition.tools, stored.clientTools) : definition.tools;
      return provider || stored?.clientTools
        ? { ...definition, tools, provider: provider ?? definition.provider }
        : definition;
    };
    const agent = await definitionFor(opener);

    const { input } = stored ?? this.#call;
    const prompt: Message | undefined = input === null ? undefined : { role: "user", content: parseContent(input) };
    if (agent.extensions.length > 0 || scope.child(turnName(1)).has(TURN_STEP.input)) {
      // The messages of a session, and of the agent's own history, were checked when they came.
      const given = session === undefined && !this.#own ? conversation.messages : [];
      const clientsWords = stored?.clientTools ? [userMessage(JSON.stringify(stored.clientTools))] : [];
      await checkInput(scope, hookCaller({ agent, deps }), {
        prompt,
        history: [...given.filter(({ role }) => role === "user"), ...clientsWords],
      });
    }
    if (prompt) {
      conversation.prompt = prompt;
      conversation.prompts.push({ id: scope.env.run.id, message: prompt });
      conversation.add(prompt);
    }
    const { settings, systemPrompt } = await asSpeaker(agent);
    const state: LoopState<Deps> = {
      agent,
      settings,
      systemPrompt,
      deps,
      conversation,
      speakerFor: async (speaker) => asSpeaker(await definitionFor(speaker)),
      stream,
      earlier,
      recorded: {},
    };
    if (kind === "agent") {
      const isInSession = store && journal && session !== undefined;
      this.#inbox = isInSession ? new Inbox({ backend: store.backend, journal, session }, state) : undefined;
      return runLoop(scope, state, this.#inbox);
    }
    const turn = scope.child(turnName(1));
    const reply = await checkText({ turn, state }, await askModel(turn, state, { mustFinish: false, isFirst: true }));
    // A message is plain JSON.
    return { json: reply as unknown as Json, value: structuredClone(reply) };
  }

  closing(): ReturnType<NonNullable<Program<unknown>["closing"]>> {
    const { conversation } = this;
    const waiting = this.#inbox && [...this.#inbox.waitingKeys, ...(conversation?.waiting ?? [])];
    return {
      answer: this.#answer?.json,
      transcript: conversation && { ...conversation.transcript(), waiting },
      cutText: conversation?.cutText,
      waitsForSession: this.#inbox?.waitsForSession,
    };
  }

  onStored(runId: string, seq: number): void {
    if (this.#call.store) this.#own?.markStored(this.#call.store, { runId, seq });
  }

  async restore(answer: Json, { runId, seq, header }: StoredEnding): Promise<unknown> {
    const { kind, agent, store } = this.#call;
    if (store && this.#own?.isContinuedBy(runId, header)) {
      const conversation = new Conversation(await loadHistory(store.backend, { runId, seq }));
      conversation.agent = (await transcriptAt(store.backend, { runId, seq }))?.agent;
      this.#own.adopt(runId, conversation);
      this.onStored(runId, seq);
    }
    if (kind !== "agent") return parseReply(answer);
    const checked = (await agent.output?.check(answer)) ?? { ok: true, value: answer };
    if (checked.ok) return checked.value;
    const message = `The stored answer of run ${runId} does not fit today's output schema (${checked.error}).`;
    throw new ReplayError("program_changed", `${message} Read it with store.getRun, or use a new runId.`);
  }

  #startingHistory({ env, path }: Scope): readonly Message[] | Promise<Message[]> {
    const { store, history } = this.#call;
    const past = path === "" ? env.run.journal?.past : undefined;
    const isAtHand = !store || !past || (past.lastSeq === 1 && this.header.session === undefined);
    if (isAtHand) return "messages" in history ? history.messages : history;
    return loadHistory(store.backend, past.header.history);
  }

  /** The agent with the provider and the tools that it chooses from the deps. */
  async #chosen({ env, signal }: Scope, agent: Definition<Deps>): Promise<Definition<Deps>> {
    const { deps, agent: first } = this.#call;
    const { providerFor, toolsFor } = agent;
    const known = env.run.provider ?? (agent === first ? this.#provider : undefined);
    const provider =
      known ?? (providerFor ? await abandonable(chooseProvider(providerFor, deps), signal) : agent.provider);
    for (const secret of secretsOf(provider)) env.run.journal?.masking.keys.add(secret);
    return {
      ...agent,
      provider,
      tools: toolsFor ? await abandonable(chooseTools(toolsFor, deps), signal) : agent.tools,
    };
  }

  async #systemPrompt({ signal }: Scope, agent: Definition<Deps>): Promise<string | undefined> {
    const { deps } = this.#call;
    const { systemPrompt } = agent;
    const text = typeof systemPrompt === "function" ? await abandonable(systemPrompt(deps), signal) : systemPrompt;
    if (!agent.output || agent.isOutputInPrompt) return text;
    return [text, outputInstruction(agent.output.json)].filter(Boolean).join("\n\n");
  }
}

/** A refused prompt stays out of the conversation, so that no later turn shows it to the model. */
async function checkInput<Deps>(
  scope: Scope,
  caller: HookCaller<Deps>,
  { prompt, history }: { prompt: Message | undefined; history: readonly Message[] },
): Promise<void> {
  const turn = scope.child(turnName(1));
  const isDue = hasHook(caller.extensions, "input") && !hasBegun(turn) && (prompt !== undefined || history.length > 0);
  if (!isDue && !turn.has(TURN_STEP.input)) return;
  const detail = await step(turn, { key: TURN_STEP.input, onCrash: "rerun" }, async (inner) => {
    for (const [index, message] of history.entries()) {
      const refusal = await refusalOfInput(inner.child(`history-${index + 1}`), caller, message);
      if (refusal !== undefined) return refusal;
    }
    return prompt && refusalOfInput(inner, caller, prompt);
  });
  if (detail !== undefined) throw scope.stop("input_refused", { detail });
}

/** Each wins over those before it. */
function settingsOf(...layers: (ModelSettings | undefined)[]): ModelSettings | undefined {
  return layers.reduce((merged, next) => (merged && next ? mergeSettings(merged, next) : (merged ?? next)));
}

/** A prompt as it is stored and compared: a string stays one. */
export function promptToInput(prompt: Prompt): Json {
  const parts = typeof prompt === "string" || isRecord(prompt) || Array.isArray(prompt) ? parseContent(prompt) : [];
  if (parts.every((part) => "text" in part && !part.text.trim())) {
    throw new ConfigError("invalid_prompt", "The prompt is empty. Pass a string or content parts.");
  }
  // Parts are plain JSON.
  return typeof prompt === "string" ? prompt : (parts as unknown as Json);
}
