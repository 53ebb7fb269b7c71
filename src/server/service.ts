/** What every protocol does with runs, and who may do it. */
import { createHash } from "node:crypto";
import {
  type ChatProvider,
  type Content,
  type Decision,
  extractText,
  type Json,
  type JsonObject,
  type ListRunsOptions,
  type Message,
  type RunDetails,
  type RunEvent,
  type RunSummary,
  type Store,
  type ToolSpec,
  type Wait,
} from "../index.ts";
import { redactedInput, redactorsOf } from "../agent/internal.ts";
import {
  errorCode,
  errorMessage,
  hideSecrets,
  mapStrings,
  parseContent,
  redactJson,
  type Redactor,
  rulesOf,
  takesText,
  withoutRules,
} from "../core/internal.ts";
import { didYouMean, excerpt, isRecord, tryParseJson } from "../util/index.ts";
import {
  isAgent,
  isStoreFault,
  LiveRuns,
  LocalRunner,
  type LogLine,
  type Runner,
  type Servable,
  type Submission,
  TemporalRunner,
} from "../runner/internal.ts";
import { checkedQuotas, type Commit, isSameOwner, isUnfinished, ROUTES, StoreInside, whose } from "../runs/internal.ts";
import { isAdminOf, maySee } from "./access.ts";
import { checkWhole } from "./chat-body.ts";
import { checkEdit } from "./check-edit.ts";
import { Feed } from "./feed.ts";
import { asRefusal, badRequest, HttpError, noSuchRun, storeIsDown, tooManyRuns } from "./http-error.ts";
import { type Caller, type HandlerOptions, type Limits, limitsOf, modelsOf, type WaitToAnswer } from "./options.ts";

/** A message or a task for one of the served programs. */
export interface Order {
  readonly caller: Caller;
  readonly name: string;
  readonly runId: string;
  readonly input: Json;
  readonly session?: string;
  readonly history?: readonly Message[];
  readonly metadata?: JsonObject;
  /** The tokens of the open questions that the caller may answer with it. */
  readonly mayAnswer?: readonly string[];
  readonly clientTools?: readonly ToolSpec[];
  /** Changes to make in the transaction that stores it. */
  readonly alongWith?: Commit;
}

export class Service {
  readonly store: Store;
  readonly inside: StoreInside;
  readonly agents: Readonly<Record<string, Servable>>;
  readonly limits: Required<Limits>;
  readonly models: ReadonlyMap<string, ChatProvider>;
  readonly feed: Feed;
  readonly runner: Runner;
  readonly #options: HandlerOptions;
  readonly #live: LiveRuns;
  readonly #closing = new AbortController();
  /** Aborts when the server begins to shut down, after which no client's answer can reach it. */
  readonly closing: AbortSignal = this.#closing.signal;

  constructor(options: HandlerOptions) {
    const { store, agents, depsFor, resumes, temporal: workers, sendReasoning = false } = options;
    this.#options = options;
    this.store = store;
    this.inside = new StoreInside(store);
    this.agents = agents;
    this.limits = limitsOf(options.limits);
    this.models = modelsOf(options);
    const live = (this.#live = new LiveRuns(store));
    const log = (line: LogLine): void => this.log(line);
    const onError = (error: unknown): void => void this.explain(error);
    const onEvent = (event: RunEvent): void => {
      // A listener that fails must not take a run with it.
      if (options.onEvent) (async () => options.onEvent?.(event))().catch(onError);
    };
    const needsAttending = options.background === false;
    this.runner = workers
      ? new TemporalRunner({ store, workers, keys: Object.keys(agents), onError })
      : new LocalRunner({
          store,
          agents,
          log,
          onError,
          onEvent,
          needsAttending,
          live,
          depsFor,
          resumes,
          models: this.models,
        });
    this.feed = new Feed({ store, live, runner: this.runner }, { sendReasoning, onError: options.onError });
  }

  program(name: string): Servable {
    if (Object.hasOwn(this.agents, name)) return this.agents[name]!;
    const hint = didYouMean(name, Object.keys(this.agents)) || " GET /v1/models lists them.";
    throw new HttpError(404, "unknown_agent", `There is no agent "${excerpt(name, 80)}".${hint}`);
  }

  /** The names of the programs that the caller may start. */
  async startable(caller: Caller): Promise<string[]> {
    const names = Object.keys(this.agents);
    const verdicts = await Promise.all(names.map((name) => this.#mayStart(caller, name)));
    return names.filter((_, index) => verdicts[index]);
  }

  async checkMayStart(caller: Caller, name: string): Promise<void> {
    if (!(await this.#mayStart(caller, name)))
      throw new HttpError(403, "may_not_start", `You may not start "${name}". GET /v1/models lists what you may.`);
  }

  /** A graph gets a message that is a JSON object as its first state, and any other as `{ prompt }`. */
  inputFor(name: string, message: Content): Json {
    const parts = parseContent(message);
    const text = extractText({ content: parts });
    const isText = parts.every(({ type }) => type === "text" || type === "data");
    if (isText && !text.trim()) throw badRequest("The message is empty. Send text or an attachment.");
    // Parts, and what was parsed from text, are plain JSON.
    if (isAgent(this.program(name)))
      return parts.every(({ type }) => type === "text") ? text : (parts as unknown as Json);
    if (!isText) throw badRequest(`"${name}" is a graph, which takes no attachments. Send text or a JSON object.`);
    const state = tryParseJson(text);
    return isRecord(state) ? (state as Json) : { prompt: text };
  }

  /** The input of a run that is in no chat: a first state for a graph, or else a message. */
  inputOfTask(name: string, input: Json): Json {
    return isRecord(input) && !isAgent(this.program(name)) ? input : this.inputFor(name, parseContent(input));
  }

  /**
   * Returns once the message is stored. The same id and input again make no second run, and other input is refused.
   * `outdated` says that nothing was stored, as `alongWith` no longer fits.
   */
  async start(order: Order): Promise<"stored" | "repeated" | "outdated"> {
    const { caller, runId, alongWith, ...sent } = order;
    const { owner, tenant, deps } = caller;
    const message = this.messageOf(caller, sent);
    await this.checkMayStart(caller, sent.name);
    const { maxRunsPerOwner: max } = this.limits;
    const result = await this.runner.submit({
      runId,
      key: sent.name,
      message,
      deps,
      room: { owner, tenant, max },
      alongWith,
    });
    if (result !== "refused") return result;
    const unfinished = alongWith && (await this.inside.rows({ owner, tenant, isUnfinished: true }));
    if (unfinished && unfinished.filter(({ status }) => status !== "paused").length < max) return "outdated";
    throw tooManyRuns(max);
  }

  /** What is stored of an order. */
  messageOf(sender: Partial<Caller>, sent: Omit<Order, "caller" | "runId" | "alongWith">): Submission["message"] {
    const { name: key, input, history, ...fields } = sent;
    const program = this.program(key);
    const redactors = redactorsOf(program);
    return {
      ...fields,
      ...redactedInput(redactors, { input, history: isAgent(program) ? history : undefined }),
      ...whose(sender),
      clientTools: fields.clientTools?.map((spec) => ({
        ...spec,
        description: redactJson(redactors, spec.description),
        parameters: mapStrings(spec.parameters, (text) => redactJson(redactors, text)),
      })),
      name: program.name ?? key,
      budget: this.limits.budget,
      quotas: checkedQuotas(sender.quota, sender),
      whenBusy: fields.session !== undefined && isAgent(program) ? "steer" : undefined,
      redacts: rulesOf(redactors),
    };
  }

  /** One of the caller's own runs, or any run for an admin. */
  async find(caller: Caller, runId: string): Promise<RunDetails> {
    const run = await this.store.getRun(runId);
    if (!run) throw noSuchRun();
    if (isAdminOf(caller, run)) return run;
    if (!isSameOwner(caller, run) || (await this.isForAdmins(runId))) throw noSuchRun();
    return run;
  }

  /** A fork is the staff's experiment, and a note to the model quotes what only the model may read. */
  async isForAdmins(runId: string): Promise<boolean> {
    const { noteOn, forkedFrom } = await this.inside.header(runId);
    return noteOn !== undefined || forkedFrom !== undefined;
  }

  /** A whole page of the runs that the caller may see. */
  async list(caller: Caller, filter: ListRunsOptions & { limit?: number }): Promise<RunSummary[]> {
    if (caller.isAdmin === true) return this.store.listRuns(filter);
    const { limit = Infinity } = filter;
    const runs: RunSummary[] = [];
    for (let { after } = filter; ; ) {
      const page = await this.store.listRuns({ ...filter, after });
      for (const { problems: _problems, ...run } of page)
        if (runs.length < limit && isSameOwner(caller, run) && !(await this.isForAdmins(run.id).catch(isGone)))
          runs.push(run);
      if (runs.length >= limit || page.length < limit) return runs;
      after = page.at(-1)?.id;
    }
  }

  /**
   * Gives all of the decisions, or none if the caller may not give one of them. It throws 409 if another answer came
   * first, and giving the same answer again is harmless.
   */
  async answer(
    caller: Caller,
    runId: string,
    decisions: ReadonlyMap<string, Decision>,
  ): Promise<{ isRepeat: boolean }> {
    const run = await this.store.getRun(runId);
    // No `mayAnswer` opens one tenant's runs to another's people.
    const isOverAllTenants = caller.isAdmin === true && caller.tenant === undefined;
    if (!run || (!isOverAllTenants && caller.tenant !== run.tenant)) throw noSuchRun();
    let isRepeat = true;
    const { fold } = (await this.inside.run(runId)) ?? {};
    if (fold?.start?.forkedFrom && caller.isAdmin !== true) throw noSuchRun();
    const isVisible = maySee(caller, run);
    const refuse = (status: number, code: string, message: string): HttpError =>
      isVisible ? new HttpError(status, code, message) : noSuchRun();
    for (const [waitId, decision] of decisions) {
      const asked = fold?.waits.get(waitId);
      if (!fold || !asked)
        throw refuse(404, "wait_not_found", "The run has no such wait. Its `waits` lists the open ones.");
      if (!(await this.#mayAnswer({ caller, run, wait: asked.wait, decision }))) {
        throw refuse(
          403,
          "may_not_answer",
          "You may not answer this. Someone who may will see it among the open waits.",
        );
      }
      const isAnswered = !asked.isOpen;
      if (!isAnswered && !isUnfinished(run))
        throw new HttpError(409, "run_ended", "The run has ended, so it waits for nothing.");
      if (!isAnswered) checkWhole(decision);
      if (!isAnswered) await checkEdit(fold, asked.wait, decision);
      isRepeat &&= isAnswered;
    }
    const stands: boolean[] = [];
    const redactors = await this.redactorsFor(runId);
    for (const [waitId, decision] of decisions)
      stands.push(await this.inside.decide(runId, { waitId, decision, by: caller.owner }, redactors));
    await this.runner.wake(runId);
    if (stands.includes(false)) {
      throw new HttpError(
        409,
        "already_decided",
        "Someone else has answered first, or the time has run out. That stands.",
      );
    }
    return { isRepeat };
  }

  /** Those of a run's program that the store cannot apply by itself. */
  async redactorsFor(runId: string): Promise<Redactor[]> {
    const { route } = (await this.inside.row(runId)) ?? {};
    const programs = Object.entries(this.#options.agents).filter(([key, { name = key }]) =>
      [ROUTES.served(key), ROUTES.submitted(key), ROUTES.named(name)].includes(route ?? ""),
    );
    return programs.flatMap(([, program]) => withoutRules(redactorsOf(program)));
  }

  /** Whether `answer` would take one of these decisions from the caller. It gives none of them. */
  async mayGiveAny(
    caller: Caller,
    runId: string,
    { wait, decisions }: { wait: Wait; decisions: readonly Decision[] },
  ): Promise<boolean> {
    const run = await this.find(caller, runId);
    for (const decision of decisions) {
      if (await this.#mayAnswer({ caller, run, wait, decision })) return true;
    }
    return false;
  }

  /** A run that has ended or has been erased stays as it is. */
  async cancel(runId: string): Promise<void> {
    await this.store.cancel(runId).catch((error: unknown) => {
      if (errorCode(error) !== "run_not_found") throw error;
    });
    await this.runner.wake(runId);
  }

  /** What a client is told of an error. One of the server's own goes to the log, and its text stays there. */
  explain(error: unknown): HttpError {
    const refusal = asRefusal(error);
    if (refusal) return refusal;
    this.log({ event: "error", code: errorCode(error), error: errorMessage(error) });
    if (isStoreFault(error)) return storeIsDown();
    return new HttpError(500, "server_failed", "The server failed. Its log says why.");
  }

  async close(timeoutMs: number): Promise<void> {
    this.#closing.abort();
    await this.runner.close(timeoutMs);
    this.feed.close();
    this.#live.close();
  }

  /** Only the owner's browser can run a client tool, so no rule about people keeps its result out. */
  async #mayAnswer(asked: WaitToAnswer<Caller>): Promise<boolean> {
    const { mayAnswer = isOwnQuestionOrAdmin } = this.#options;
    if (asked.wait.kind === "client" && isSameOwner(asked.caller, asked.run)) return true;
    return (await mayAnswer(asked)) === true;
  }

  async #mayStart(caller: Caller, name: string): Promise<boolean> {
    const { mayStart } = this.#options;
    return !mayStart || (await mayStart({ caller, name })) === true;
  }

  log(line: LogLine): void {
    const { log = (each): void => console.error(JSON.stringify({ time: new Date(), ...each })) } = this.#options;
    try {
      log(line.error === undefined ? line : { ...line, error: hideSecrets(line.error) });
    } catch {
      // A log that fails must not take a run with it, and there is nowhere else to say so.
    }
  }
}

function isOwnQuestionOrAdmin({ caller, run, wait }: WaitToAnswer<Caller>): boolean {
  return isAdminOf(caller, run) || (takesText(wait) && isSameOwner(caller, run));
}

/** A part of an id that no client can make equal to another owner's. */
export function hashOf(...values: readonly (Json | undefined)[]): string {
  return createHash("sha256").update(JSON.stringify(values)).digest("hex").slice(0, 24);
}

/** A run may be erased between its listing and the reading of its header. */
function isGone(error: unknown): true {
  if (errorCode(error) !== "run_not_found") throw error;
  return true;
}
