import { cannotAct } from "../core/cannot-act.ts";
import type { Context } from "../core/context.ts";
import { ConfigError } from "../core/errors.ts";
import type { Whose } from "../journal/whose.ts";
import type { Json } from "../util/json.ts";
import type { AssistantMessage, Message, MessageInput } from "../core/message.ts";
import { checkKeys, checkName } from "../core/options.ts";
import type { Outcome } from "../core/outcome.ts";
import { parseMessage } from "../core/parse-message.ts";
import type { ChatProvider } from "../core/provider.ts";
import type { Schema } from "../core/schema.ts";
import { checkSettings, SETTINGS } from "../core/settings.ts";
import { type Tool, tool } from "../core/tool.ts";
import type { Toolset } from "../core/toolset.ts";
import { scopeOf } from "../journal/context.ts";
import { answerOf, drive, failedToStart, storedHeader } from "../runs/drive.ts";
import { QUEUED } from "../journal/labels.ts";
import type { LastArgument } from "../runs/program.ts";
import { Queue } from "../util/queue.ts";
import { cancellable, type Run, startRun } from "../runs/run.ts";
import { createMemoryStore, type Store } from "../runs/store.ts";
import { redactMessage } from "../core/redaction.ts";
import { AgentProgram, promptToInput } from "./agent-program.ts";
import { define, DEFINITIONS } from "./define.ts";
import { linkConversation } from "./added-messages.ts";
import type { Definition } from "./loop-state.ts";
import type { AgentOptions, AgentRunOptions, AnswerOf, Prompt } from "./options.ts";
import { OwnHistory } from "./own-history.ts";
import { type PartialOutput, partialOutputs } from "./partial-output.ts";
import { redactInput, redactorsOfAgent } from "./redact-input.ts";
import { TextStream } from "./text-stream.ts";

/** A run that is under way. Iterate over it for its events, or await its `outcome`. */
export interface AgentRun<Answer> extends Run<Answer> {
  /** A copy of this run's conversation so far. */
  readonly history: Message[];
  /** The answer so far, each time that more of it has come. Only the last one has been checked against `output`. */
  readonly partialOutput: AsyncIterable<PartialOutput<Answer>>;
}

type Options<Deps> = LastArgument<AgentRunOptions<Deps>, Deps>;

interface Launch<Deps> {
  readonly kind: "agent" | "generate";
  readonly input: () => Json;
  /** The input comes from the store, so it has been redacted. */
  readonly isStored?: boolean;
  readonly stream?: TextStream;
  readonly onProgram?: (program: AgentProgram<Deps>) => void;
}

/**
 * A model with tools, in a loop. Runs add to its history, unless they are nested or name a `session`, an `owner`, a `tenant` or a `history`.
 *
 * @example
 * const agent = new Agent({ provider: new OpenAIProvider({ model: "gpt-5" }), tools: [add] });
 * console.log(await agent.run("What is 2 + 3?"));
 */
export class Agent<Deps = unknown, Output extends Schema | undefined = undefined> {
  readonly name: string;
  readonly description: string | undefined;
  /** Where a function chooses these from the deps, this is a provider that cannot be called, or an empty set. */
  readonly provider: ChatProvider;
  readonly tools: Toolset<Deps>;
  readonly #options: AgentOptions<Deps, Output>;
  readonly #definition: Definition<Deps>;
  readonly #history = new OwnHistory();
  /** Holds the sessions of runs that have no store. */
  #sessions: Store | undefined;

  constructor(options: AgentOptions<Deps, Output>) {
    this.#definition = define(options);
    DEFINITIONS.set(this, this.#definition);
    this.#options = options;
    this.name = options.name ?? "agent";
    this.description = options.description;
    this.provider = this.#definition.provider;
    this.tools = this.#definition.tools;
  }

  /** A copy. */
  get history(): Message[] {
    return structuredClone([...this.#history.messages]);
  }

  addMessage(message: MessageInput): void {
    const redacted = redactMessage(redactorsOfAgent(this.#definition), parseMessage(message));
    this.#history.edit((messages) => messages.push(redacted));
  }

  clearHistory(): void {
    this.#history.edit((messages) => messages.splice(0));
  }

  /** The answer. Throws `RunStoppedError`, `RunPausedError` or the failure itself when there is none. */
  async run(prompt: Prompt, ...[options = {}]: Options<Deps>): Promise<AnswerOf<Output>> {
    return answerOf(await this.#launch({ kind: "agent", input: () => promptToInput(prompt) }, options));
  }

  /** Every turn's text as it arrives. It throws as `run` does, and leaving the loop early cancels the run. */
  stream(prompt: Prompt, ...[options = {}]: Options<Deps>): AsyncIterableIterator<string> {
    const queue = new Queue<string>(() => (cancel(), outcome));
    const stream = new TextStream((text) => queue.push(text));
    const launch = { kind: "agent", input: () => promptToInput(prompt), stream } as const;
    const { outcome, cancel } = cancellable(options, (linked) => this.#launch(launch, linked));
    outcome.then(answerOf).then(
      (answer) => {
        // The run was done already, and its answer comes from the store.
        if (!stream.hasWritten) queue.push(typeof answer === "string" ? answer : JSON.stringify(answer));
        queue.close();
      },
      (error: unknown) => queue.close(error),
    );
    return queue;
  }

  /** Starts a run, for its events, its outcome as a value, and `cancel`. */
  start(prompt: Prompt, ...[options = {}]: Options<Deps>): AgentRun<AnswerOf<Output>> {
    return this.#start(options, (onProgram, linked) =>
      this.#launch({ kind: "agent", input: () => promptToInput(prompt), onProgram }, linked),
    );
  }

  /** One model call; no tool is run. Leave out the prompt to go on after adding tool results by hand. */
  async generate(prompt?: Prompt, options: AgentRunOptions<Deps> = {}): Promise<AssistantMessage> {
    const input = (): Json => (prompt === undefined ? null : promptToInput(prompt));
    return answerOf(await this.#launch({ kind: "generate", input }, options));
  }

  /** Continues a stored run, whose prompt and session are in the store. */
  async resume(runId: string, ...[options = {}]: Options<Deps>): Promise<AnswerOf<Output>> {
    return answerOf(await this.#resume({ ...options, runId }));
  }

  /** Continues a stored run as `start` begins one: for its events, its outcome as a value, and `cancel`. */
  resumeRun(runId: string, ...[options = {}]: Options<Deps>): AgentRun<AnswerOf<Output>> {
    return this.#start({ ...options, runId }, (onProgram, linked) =>
      this.#resume<AnswerOf<Output>>({ ...linked, runId }, onProgram).catch((error: unknown) =>
        failedToStart(error, linked),
      ),
    );
  }

  /** This agent as another's tool. Each call has a fresh history, and shares the caller's deps, budget and journal. */
  asTool({ name = this.name, description }: { name?: string; description?: string } = {}): Tool<Deps> {
    return tool({
      name,
      description: description ?? this.description ?? `Ask the ${this.name} agent to do a task.`,
      input: {
        type: "object",
        properties: { prompt: { type: "string", description: "The whole task; the agent sees nothing else." } },
        required: ["prompt"],
      },
      onCrash: "rerun",
      run: cannotAct(async ({ prompt }: Record<string, unknown>, context: Context<Deps>) =>
        answerOf(await this.#launch({ kind: "agent", input: () => promptToInput(String(prompt)) }, context)),
      ),
    });
  }

  #start(
    options: AgentRunOptions<Deps>,
    launch: (
      onProgram: Launch<Deps>["onProgram"],
      options: AgentRunOptions<Deps>,
    ) => Promise<Outcome<AnswerOf<Output>>>,
  ): AgentRun<AnswerOf<Output>> {
    let program: AgentProgram<Deps> | undefined;
    const run = startRun(options, (linked) => launch((each) => (program = each), linked));
    const isJson = this.#definition.output !== undefined;
    const agentRun: AgentRun<AnswerOf<Output>> = {
      ...run,
      partialOutput: { [Symbol.asyncIterator]: () => partialOutputs(run, isJson) },
      get history() {
        return structuredClone(program?.conversation?.messages ?? []);
      },
    };
    linkConversation(agentRun, () => program?.conversation);
    return agentRun;
  }

  async #resume<Answer>(
    options: AgentRunOptions<Deps> & { runId: string },
    onProgram?: Launch<Deps>["onProgram"],
  ): Promise<Outcome<Answer>> {
    const header = await storedHeader(options.store ?? this.#options.store ?? this.#sessions, options.runId);
    const { input, session, joined, kind } = header;
    // A message that has steered another run has that one's outcome.
    if (joined && joined.refused === undefined) return this.#resume({ ...options, runId: joined.hostId }, onProgram);
    // A run that was given its history has that in the store, and has nothing to do with the agent's own.
    const queuedHistory = kind === QUEUED && Array.isArray(header.history) ? header.history : [];
    const isApart =
      session === undefined && (kind === QUEUED || hasOwner(header) || !this.#history.mayBelongTo(header));
    const history = isApart ? queuedHistory : options.history;
    const launch = { kind: "agent", input: () => input, isStored: !header.isUnredacted, onProgram } as const;
    return this.#launch(launch, { intent: "resume", ...options, session, history, whenBusy: undefined });
  }

  async #launch<Answer>(launch: Launch<Deps>, options: AgentRunOptions<Deps>): Promise<Outcome<Answer>> {
    const { session, whenBusy = "reject" } = options;
    const isNested = scopeOf(options) !== undefined;
    // A context names the session of the run around this one.
    const ownSession = isNested && session === scopeOf(options)?.env.run.session ? undefined : session;
    const isApart = isNested || session !== undefined || options.history || hasOwner(options);
    const own = isApart ? undefined : this.#history;
    const sessions = ownSession === undefined ? undefined : (this.#sessions ??= createMemoryStore());
    const store = options.store ?? this.#options.store ?? sessions;
    let program: AgentProgram<Deps>;
    try {
      checkOptions({ ...options, session: ownSession }, isNested);
      const inherited = scopeOf(options)?.env.redactors ?? [];
      const redactors = [...new Set([...inherited, ...redactorsOfAgent(this.#definition)])];
      const givenInput = launch.input();
      const redacts = !launch.isStored && redactors.length > 0;
      const input = redacts ? redactInput(redactors, givenInput) : givenInput;
      program = new AgentProgram({
        kind: launch.kind,
        name: this.name,
        agent: this.#definition,
        settings: options.settings,
        input,
        givenInput: redacts ? givenInput : undefined,
        // A caller whose tools have deps passes them.
        deps: options.deps as Deps,
        store,
        session: ownSession,
        whenBusy: whenBusy === "reject" ? undefined : whenBusy,
        adopt: (runId) =>
          this.#resume({ store, runId, intent: "take_up" }).catch((error: unknown) => failedToStart(error, { runId })),
        history: own ?? options.history?.map((each) => redactMessage(redactors, parseMessage(each))) ?? [],
        stream: launch.stream,
        redactors,
      });
      const { providerFor } = this.#definition;
      if (providerFor && !isNested && !options.provider) await program.chooseProvider(providerFor);
      own?.lock();
    } catch (error) {
      return failedToStart(error, options);
    }
    launch.onProgram?.(program);
    try {
      // The loop has checked the answer against `output`; `generate` gives a reply.
      return (await drive(program, { ...options, store })) as Outcome<Answer>;
    } finally {
      own?.unlock();
    }
  }
}

function hasOwner({ owner, tenant }: Whose): boolean {
  return owner !== undefined || tenant !== undefined;
}

function checkOptions(options: AgentRunOptions, isNested: boolean): void {
  const { session, history, settings, whenBusy = "reject" } = options;
  if (session !== undefined && (isNested || history)) {
    throw new ConfigError("invalid_option", "`session` must be a name, on an outermost run without `history`.");
  }
  if (session !== undefined) checkName("`session`", session);
  if (whenBusy !== "reject") {
    if (whenBusy !== "queue" && whenBusy !== "steer") {
      throw new ConfigError("invalid_option", 'whenBusy must be "reject", "queue" or "steer".');
    }
    if (session === undefined) throw new ConfigError("invalid_option", `whenBusy: "${whenBusy}" needs a session.`);
  }
  if (settings) {
    checkKeys("settings", settings, SETTINGS);
    checkSettings(settings);
  }
}
