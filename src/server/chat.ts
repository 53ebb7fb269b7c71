/** One owner's conversation with one agent. The same chat id from another owner, or to another agent, is another chat. */
import {
  type Content,
  type ContentPart,
  type Decision,
  extractText,
  type Json,
  type ToolSpec,
  type Wait,
} from "../index.ts";
import { redactedInput, redactorsOf } from "../agent/internal.ts";
import { errorCode, parseContent } from "../core/internal.ts";
import { sameJson, sleep } from "../util/index.ts";
import { isAgent } from "../runner/internal.ts";
import { type Commit, QUEUED, type RunRow } from "../runs/internal.ts";
import { wasSent } from "../sessions/internal.ts";
import { mayHaveActed, waitToken } from "../views/internal.ts";
import { clientIdOf, endOf, type Exchange, readExchanges } from "./exchanges.ts";
import type { ReplyStart } from "./feed.ts";
import { chatChanged, HttpError } from "./http-error.ts";
import type { Caller } from "./options.ts";
import { checkedId } from "./request.ts";
import { hashOf, type Service } from "./service.ts";

/** A rewind waits this long for a late reply that it may not cut off. */
const REWIND_WITHIN_MS = 10_000;
const REWIND_POLL_MS = 50;

export interface Sent {
  /** The client's id for the message. */
  readonly id: string;
  readonly content: Content;
  /** Those that its client has brought. */
  readonly tools?: readonly ToolSpec[];
  /** For a client whose edits look like its retries: its id for the request. */
  readonly requestId?: string;
}

/** What a message takes the place of. */
interface Replacing {
  /** The message that it replaces, or else the last one before it. */
  readonly after?: string;
  readonly isRegenerated?: boolean;
  readonly rewind?: Commit;
}

/** By service and session, the last change under way. Changes to one chat take turns, so its messages keep their order. */
const changing = new WeakMap<Service, Map<string, Promise<unknown>>>();

/** How the sessions of a caller's chats with one agent begin. */
export function sessionPrefix({ tenant, owner }: Caller, name: string): string {
  return [...(tenant === undefined ? [] : [tenant]), owner, name, ""].map(encodeURIComponent).join("/");
}

export class Chat {
  readonly session: string;
  readonly #service: Service;
  readonly #caller: Caller;
  readonly #name: string;
  readonly #isGraph: boolean;

  constructor(service: Service, { caller, name, id }: { caller: Caller; name: string; id: unknown }) {
    this.#isGraph = !isAgent(service.program(name));
    this.#service = service;
    this.#caller = caller;
    this.#name = name;
    this.session = sessionPrefix(caller, name) + encodeURIComponent(checkedId("The chat's id", id));
  }

  read(): Promise<Exchange[]> {
    return readExchanges(this.#service, this.session, this.#caller.owner);
  }

  /** It changes whenever what `read` gives may have, and costs far less. */
  async version(): Promise<string> {
    const { inside } = this.#service;
    const { head } = await inside.sessionState(this.session);
    const rows = await inside.rows({ session: this.session });
    return hashOf(
      JSON.stringify(head),
      rows.map(({ id, lastSeq, epoch }) => [id, lastSeq, epoch]),
    );
  }

  /** The same message again starts nothing, and gets the same reply. */
  send(sent: Sent): Promise<ReplyStart> {
    return this.#inTurn(async () => (await this.#post(sent, {}))!);
  }

  /** Takes the chat back to before its message with this id, and sends a new one in its place. */
  sendInPlaceOf(replacedId: string, sent: Sent): Promise<ReplyStart> {
    return this.#rewinding(async () => {
      const exchanges = await this.read();
      const index = exchanges.findIndex(({ id }) => id === replacedId);
      // A retry finds the chat rewound already.
      if (index === -1) return this.#post(sent, {});
      return this.#post(sent, { rewind: await this.#planRewind(exchanges.slice(index)) });
    });
  }

  /** Whether this is what the chat has as one of its messages, whatever a client has sent along with either. */
  isSameMessage(sent: Content, stored: Content): boolean {
    const said = (content: Content): ContentPart[] => parseContent(content).filter(({ type }) => type !== "data");
    return sameJson(this.#stored(said(sent)), this.#stored(said(stored)));
  }

  /** For a message that `read` does not give: whether the chat had it before a rewind. */
  async hasDropped(messageId: string): Promise<boolean> {
    return (await this.#versionsOf(messageId)).length > 0;
  }

  /** Whether a request may change a message: that came with a request's id, and no version of it came with this one. */
  async isNewRequest({ id: messageId, requestId }: Sent): Promise<boolean> {
    const { inside } = this.#service;
    const versions = await this.#versionsOf(messageId);
    const earlier = await Promise.all(versions.map(async ({ id }) => (await inside.header(id)).metadata?.requestId));
    return earlier[0] !== undefined && !earlier.includes(requestId);
  }

  /** Takes the chat back to before one of its messages, and sends that again. Without `isEdit`, it asks for another reply. */
  replace(sent: Sent, { isEdit }: { isEdit: boolean }): Promise<ReplyStart> {
    return this.#rewinding(async () => {
      try {
        return await this.#tryToReplace(sent, { isEdit });
      } catch (error) {
        // Another server has just put another edit in the same place.
        if (errorCode(error) === "run_mismatch") return undefined;
        throw error;
      }
    });
  }

  /** `attempt` gives nothing if the chat has changed meanwhile, and is then made again. */
  #rewinding(attempt: () => Promise<ReplyStart | undefined>): Promise<ReplyStart> {
    return this.#inTurn(async () => {
      await this.#service.checkMayStart(this.#caller, this.#name);
      for (
        const giveUpAt = Date.now() + REWIND_WITHIN_MS;
        ;
        await sleep(REWIND_POLL_MS, new AbortController().signal)
      ) {
        try {
          const start = await attempt();
          if (start) return start;
        } catch (error) {
          if (errorCode(error) !== "session_busy") throw error;
        }
        if (Date.now() > giveUpAt)
          throw new HttpError(409, "session_busy", "The chat is busy. Try again once its reply has ended.");
      }
    });
  }

  /** A person's Retry resumes a run that has failed. Says `false` if the chat has gone on without that run. */
  async retry(runId: string): Promise<boolean> {
    try {
      await this.#service.runner.resume(runId, { quota: this.#caller.quota });
      return true;
    } catch (error) {
      if (errorCode(error) === "session_moved_on") return false;
      throw error;
    }
  }

  /** Answers waits by their tokens. Tokens of another chat are passed over. */
  async answer(decisions: ReadonlyMap<string, Decision>): Promise<void> {
    for (const { id } of await this.#service.inside.rows({ session: this.session, owner: this.#caller.owner })) {
      const prefix = waitToken(id, "");
      const own = [...decisions].flatMap(([token, decision]) =>
        token.startsWith(prefix) ? [[token.slice(prefix.length), decision] as const] : [],
      );
      if (own.length > 0) await this.#service.answer(this.#caller, id, new Map(own));
    }
  }

  async openWaits(): Promise<{ runId: string; wait: Wait }[]> {
    const rows = (await this.#unfinished()).filter(({ kind }) => kind !== QUEUED);
    const runs = await Promise.all(rows.map(({ id }) => this.#service.store.getRun(id)));
    return runs.flatMap((run) => run?.waits.map((wait) => ({ runId: run.id, wait })) ?? []);
  }

  /** Those of the decisions that answer an open wait, and that the caller may give. */
  givable(decisions: ReadonlyMap<string, Decision>): Promise<Map<string, Decision>> {
    return this.#givable((token) => decisions.get(token));
  }

  /** Stops the reply that is being written, and the messages that are queued for it. A run that waits goes on waiting. */
  stop(): Promise<void> {
    return this.#inTurn(async () => {
      const { inside } = this.#service;
      const rows = await this.#unfinished();
      const { holder } = await inside.sessionState(this.session);
      const working = rows.filter(({ status }) => status !== "paused");
      const replying = working.filter(({ id, kind }) => kind === QUEUED || kind === "graph" || id === holder?.id);
      await this.#cancel(replying.filter(({ kind }) => kind === QUEUED));
      for (const { id, kind } of replying) {
        if (kind !== QUEUED && !(await inside.stopReply(id))) await this.#service.cancel(id);
      }
    });
  }

  async erase(): Promise<void> {
    await this.#inTurn(() => this.#service.store.erase({ session: this.session }));
  }

  /** Gives nothing if the chat has changed meanwhile. */
  async #tryToReplace(sent: Sent, { isEdit }: { isEdit: boolean }): Promise<ReplyStart | undefined> {
    const exchanges = await this.read();
    const index = exchanges.findIndex(({ id, message }) => message?.role === "user" && clientIdOf(id) === sent.id);
    const found = exchanges[index];
    if (!found?.message) {
      // A retry may overtake the message itself, and must then be the same run.
      if (!(await this.hasDropped(sent.id))) return this.#post(sent, {});
      if ((await this.read()).some(({ id }) => clientIdOf(id) === sent.id)) return undefined;
      // The chat has gone on without it, so nothing would keep its calls from being made again.
      throw chatChanged("That message is no longer in the chat, which has gone back to an earlier one.");
    }
    const later = exchanges.slice(index + 1);
    // A Retry after an edit that never arrived asks for another reply to the edited message.
    const hasContent = isEdit || parseContent(sent.content).length > 0;
    const isSame = !hasContent || this.isSameMessage(sent.content, found.message.content);
    const isLast = !later.some(({ message }) => message);
    if (isSame && (isLast || this.#isGraph) && (await this.#keepsItsRun(found, { isEdit })))
      return { id: found.id, runId: found.id };

    const next = { ...sent, content: hasContent ? sent.content : found.message.content };
    // Only an edit may undo an edit, and not even that for a graph, whose new run would do it all again.
    if (this.#isGraph || (!isSame && !isEdit)) await this.#refuseOldVersion(next);
    const rewind = await this.#planRewind([found, ...later]);
    return this.#post(next, { after: found.id, isRegenerated: !isEdit, rewind });
  }

  /** Each edit and each regeneration of a message has a row of its own. */
  async #versionsOf(messageId: string): Promise<RunRow[]> {
    const rows = await this.#service.inside.rows({ session: this.session });
    return rows.filter(({ id }) => clientIdOf(id) === messageId);
  }

  /** Refuses a message that a run has already had in these words. It comes from an old page, or an edit has overtaken it. */
  async #refuseOldVersion({ id, content }: Sent): Promise<void> {
    const begun = (await this.#versionsOf(id)).filter(({ kind }) => kind !== QUEUED);
    const headers = await Promise.all(begun.map((row) => this.#service.inside.header(row.id)));
    const input = this.#stored(content);
    if (!headers.some((header) => wasSent(header, input))) return;
    throw chatChanged("That message had these words before an edit. To ask for them again, send a new message.");
  }

  /** It first stops the replies that are being written to these, of which there is at least one. */
  async #planRewind(exchanges: readonly Exchange[]): Promise<Commit> {
    const dropped = new Set(exchanges.flatMap(({ runId, message }) => (message ? runId : [])));
    const rows = (await this.#unfinished()).filter(({ id, status }) => dropped.has(id) && status !== "paused");
    if (rows.some(({ status }) => status === "running")) await this.#cancel(rows);
    return this.#service.inside.planRewind(this.session, exchanges[0]!.id);
  }

  /**
   * A last message that comes again unchanged is a retry. Its run is followed, and resumed if it has failed. Only a wish for
   * another reply, or a run that has stopped, gets a new one.
   */
  async #keepsItsRun(exchange: Exchange, { isEdit }: { isEdit: boolean }): Promise<boolean> {
    const { store, inside, runner } = this.#service;
    const { runId } = exchange;
    const status = endOf(exchange)?.status;
    // A graph cannot be told what its last run did, so a second run would do it all again.
    if (this.#isGraph && status === "stopped") return this.retry(runId);
    if (status === "failed") return this.retry(runId);
    if (status === "stopped") return false;
    if (status !== undefined) return isEdit || this.#isGraph;
    await runner.wake(runId);
    const run = await store.getRun(runId);
    const calls = [...((await inside.run(runId))?.fold.calls.values() ?? [])];
    // A second wish for another reply looks just like the first, so it is a repeat only while that is being written.
    const isRepeat = run?.metadata?.change === "regenerate";
    return isEdit || this.#isGraph || isRepeat || run?.status !== "running" || calls.some(mayHaveActed);
  }

  /** Gives nothing if the rewind no longer fits. */
  async #post(
    { id, content, tools, requestId }: Sent,
    { after, isRegenerated, rewind }: Replacing,
  ): Promise<ReplyStart | undefined> {
    const service = this.#service;
    const runId = this.#runIdOf(id, after);
    const input = service.inputFor(this.#name, content);
    const rows = await this.#unfinished();
    const queued = rows.filter((row) => row.kind === QUEUED && row.id !== runId);
    const { maxQueuedPerChat } = service.limits;
    if (queued.length >= maxQueuedPerChat && !rewind) {
      throw new HttpError(
        429,
        "queue_full",
        `${maxQueuedPerChat} messages are waiting in this chat. Wait for a reply.`,
      );
    }
    const asAnswer = extractText({ content });
    const questions =
      rows.length === 0 ? [] : await this.#givable((_token, kind) => (kind === "question" ? asAnswer : undefined));
    const result = await service.start({
      caller: this.#caller,
      name: this.#name,
      runId,
      input,
      session: this.session,
      metadata:
        isRegenerated || requestId
          ? { ...(isRegenerated && { change: "regenerate" }), ...(requestId && { requestId }) }
          : undefined,
      mayAnswer: [...new Map(questions).keys()],
      clientTools: this.#isGraph ? undefined : tools,
      alongWith: rewind,
    });
    return result === "outdated" ? undefined : { id: runId, runId };
  }

  #runIdOf(messageId: string, after: string | undefined): string {
    return `msg_${hashOf(this.session, messageId, after)}_${checkedId("The message's id", messageId)}`;
  }

  /** A message as it would be stored. */
  #stored(content: Content): Json {
    const input = this.#service.inputFor(this.#name, content);
    return redactedInput(redactorsOf(this.#service.program(this.#name)), { input, history: undefined }).input;
  }

  async #givable(decisionFor: (token: string, kind: string) => Decision | undefined): Promise<Map<string, Decision>> {
    const givable = new Map<string, Decision>();
    for (const { runId, wait } of await this.openWaits()) {
      const token = waitToken(runId, wait.id);
      const decision = decisionFor(token, wait.kind);
      if (decision === undefined) continue;
      if (await this.#service.mayGiveAny(this.#caller, runId, { wait, decisions: [decision] }))
        givable.set(token, decision);
    }
    return givable;
  }

  /** Newest first, without the messages that ask for no reply. */
  async #unfinished(): Promise<RunRow[]> {
    const rows = await this.#service.inside.rows({ session: this.session, isUnfinished: true });
    return rows.filter(({ owner, whenBusy }) => owner === this.#caller.owner && whenBusy !== "append");
  }

  /** The queue goes first, from its end, or its next message would begin a run. */
  async #cancel(rows: readonly RunRow[]): Promise<void> {
    for (const { id } of rows.filter(({ kind }) => kind === QUEUED)) await this.#service.cancel(id);
    await Promise.all(rows.filter(({ kind }) => kind !== QUEUED).map(({ id }) => this.#service.cancel(id)));
  }

  #inTurn<T>(change: () => Promise<T>): Promise<T> {
    const bySession = changing.get(this.#service) ?? new Map<string, Promise<unknown>>();
    changing.set(this.#service, bySession);
    const mine = bySession.get(this.session)?.then(change, change) ?? change();
    bySession.set(this.session, mine);
    return mine.finally(() => bySession.get(this.session) === mine && bySession.delete(this.session));
  }
}
