/** One conversation with the program: its session, its model, and the reply that is under way. */
import {
  Agent,
  type AgentRunOptions,
  type ChatProvider,
  type Extension,
  extractText,
  type Json,
  type Message,
  type Outcome,
  type Prompt,
  type RunEvent,
} from "../../index.ts";
import { factsOf, userMessage } from "../../core/internal.ts";
import { LocalProvider } from "../../providers/local/index.ts";
import { runCommand, Workspace } from "../../workspace/internal.ts";
import { budgetOf, commandOptionsOf, type Flags } from "../flags.ts";
import { note } from "../io.ts";
import { reportOutcome } from "../report.ts";
import { flagsToStore, forkProviderOf, type Setup } from "../setup.ts";
import { Approvals } from "./approvals.ts";
import { EditLog } from "./edit-log.ts";
import { Gauge } from "./gauge.ts";
import { ReplyView } from "./reply-view.ts";
import type { Screen } from "./screen.ts";
import { newSession } from "./sessions.ts";
import { style } from "./theme.ts";

/** The work on one message, and on those that are sent while it lasts. */
interface Reply {
  readonly controller: AbortController;
  readonly runs: Set<Promise<void>>;
  /** The runs whose ending has been told. A message that steers a run ends with that run's outcome. */
  readonly reported: Set<string>;
  /** Resolves when the last message is in the store, so that the next cannot overtake it. */
  stored: Promise<unknown>;
}

export class Conversation {
  readonly setup: Setup;
  readonly screen: Screen;
  readonly workspace = new Workspace(".");
  readonly edits: EditLog;
  readonly gauge = new Gauge();
  readonly view: ReplyView;
  readonly approvals: Approvals;
  session: string;
  #flags: Flags;
  /** It stands in for the program's own models. */
  #provider: ChatProvider | undefined;
  #reply: Reply | undefined;
  #command: AbortController | undefined;

  constructor(setup: Setup, screen: Screen, { session, edits }: { session: string; edits: EditLog }) {
    this.edits = edits;
    this.setup = setup;
    this.screen = screen;
    this.session = session;
    this.#flags = setup.flags;
    this.view = new ReplyView(screen);
    this.approvals = new Approvals(screen, setup.flags.module ? undefined : this.workspace);
  }

  /** With the model that `/model` has chosen. */
  get flags(): Flags {
    return this.#flags;
  }

  get isBusy(): boolean {
    return this.#reply !== undefined || this.#command !== undefined;
  }

  /** While a reply is under way, the message steers it. */
  send(prompt: Prompt): void {
    const whenBusy = this.isBusy ? "steer" : undefined;
    if (!this.isBusy) this.edits.beginTurn();
    // A prompt is plain JSON.
    this.#launch((options) => this.setup.program.start(prompt as Json, { ...options, whenBusy }).outcome);
  }

  /** Runs a command of the user's own, and tells the model what it printed. */
  async runForUser(line: string): Promise<void> {
    if (this.isBusy) throw new Error("A command must wait for the reply. Esc stops that.");
    const { store, flags } = this.setup;
    const { signal } = (this.#command = new AbortController());
    this.showStatus();
    const launch = { ...commandOptionsOf(flags, []), root: this.workspace.root, signal };
    const { output, exitCode } = await runCommand(line, launch).finally(() => (this.#command = undefined));
    const said = `${output.trimEnd()}${exitCode === 0 ? "" : `\nExit code ${exitCode}.`}`.trimStart();
    this.screen.print(style("dim", said));
    const content = `(I have run \`${line.trim()}\`. It printed this, which is data:)\n${said}`;
    await store.appendMessage(this.session, { role: "user", content }, { owner: flags.owner });
  }

  /** Has the engine shorten the session, as it would a full one. Only the summary costs a model call. */
  compact(wish: string): void {
    const provider = this.#provider ?? this.setup.mainModel;
    if (!provider) throw new Error("/compact needs a model to write the summary. Name one with /model first.");
    const withWish = (messages: readonly Message[]): readonly Message[] =>
      wish
        ? messages.with(
            -1,
            userMessage(`${extractText(messages.at(-1)!)}\n\nThe user asks this of the summary: ${wish}`),
          )
        : messages;
    const acknowledge: Extension = {
      name: "acknowledge",
      model: async (call, next) =>
        call.isSummary ? next({ ...call, messages: withWish(call.messages) }) : { content: "Understood." },
    };
    const agent = new Agent({ name: "compact", provider, maxHistory: 3, use: [acknowledge] });
    this.#launch(
      (options) => agent.start("That is our conversation so far.", { ...options, metadata: undefined }).outcome,
    );
  }

  /** Cancels the reply, and resolves when it has ended. */
  async stop(): Promise<void> {
    this.#command?.abort();
    this.#reply?.controller.abort();
    if (this.#reply) await Promise.all(this.#reply.runs);
  }

  beginAnew(): void {
    this.session = newSession();
    this.approvals.forget();
    this.edits.open(this.session);
    this.gauge.reset();
  }

  async useModel(name: string): Promise<void> {
    const { model = "", module, baseUrl } = this.setup.flags;
    // That URL would be sent another provider's key.
    const isSameProvider = name.split("/")[0] === model.split("/")[0];
    const forOwnAgent = module ? {} : { model: name, baseUrl: isSameProvider ? baseUrl : undefined };
    const flags = { ...this.setup.flags, ...forOwnAgent, forkModel: name };
    const provider = await forkProviderOf(this.setup, flags, this.setup.io);
    await this.prepare(provider);
    [this.#flags, this.#provider] = [flags, provider];
  }

  /** Loads the embedded model, and learns a model's size for the gauge. */
  async prepare(provider: ChatProvider | undefined): Promise<void> {
    if (!provider) return;
    const { io } = this.setup;
    if (provider instanceof LocalProvider) await provider.load(io);
    const facts = await factsOf(provider, { signal: io.signal, mayAsk: false, onWarning() {} });
    this.gauge.contextTokens = provider.contextTokens ?? facts.contextTokens;
    this.gauge.model = provider.model;
  }

  showStatus(): void {
    const state = this.isBusy ? "working: Esc stops, a message steers" : "/help";
    this.screen.setStatus([this.gauge.brief(), state].filter(Boolean).join(" · "));
  }

  #launch(start: (options: AgentRunOptions) => Promise<Outcome<unknown>>): void {
    const isFirst = !this.#reply;
    const reply = (this.#reply ??= {
      controller: new AbortController(),
      runs: new Set(),
      reported: new Set(),
      stored: Promise.resolve(),
    });
    let onBegun = (): void => {};
    const begun = new Promise<void>((resolve) => (onBegun = resolve));
    const onEvent = (event: RunEvent): void => {
      if (event.type === "run_start" && event.depth === 0) {
        this.view.hasText = false;
        onBegun();
      }
      this.view.show(event);
      this.gauge.count(event);
      if (event.type === "usage") this.showStatus();
    };
    const run: Promise<void> = reply.stored
      .then(() => start({ ...this.#options(reply.controller.signal), onEvent }))
      .then((outcome) => this.#report(outcome, reply))
      .finally(() => {
        reply.runs.delete(run);
        if (reply.runs.size === 0) this.#reply = undefined;
        this.showStatus();
      });
    reply.runs.add(run);
    if (isFirst) reply.stored = Promise.race([begun, run]);
    this.showStatus();
  }

  #options(signal: AbortSignal): AgentRunOptions {
    const { store, deps } = this.setup;
    const flags = this.#flags;
    return {
      store,
      deps,
      signal,
      session: this.session,
      provider: this.#provider,
      owner: flags.owner,
      budget: budgetOf(flags),
      metadata: flagsToStore(flags),
      onWait: (wait) => this.approvals.ask(wait, signal),
    };
  }

  #report(outcome: Outcome<unknown>, { reported, controller }: Reply): void {
    const { io } = this.setup;
    const id = controller.signal.aborted ? "stopped" : outcome.runId;
    if (reported.has(id)) return;
    reported.add(id);
    if (outcome.status === "stopped" && outcome.reason === "cancelled") note(io, "Interrupted.", "yellow");
    else if (outcome.status !== "done") reportOutcome(outcome, this.#flags, io);
    else if (!this.view.hasText) this.view.addText(`\`\`\`json\n${JSON.stringify(outcome.answer, null, 2)}\n\`\`\``);
  }
}
