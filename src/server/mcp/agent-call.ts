/** One `tools/call` request: it starts a run, follows it, and puts the run's waits to the client. */
import {
  type CallToolResult,
  inputRequired,
  type InputRequiredResult,
  type ProtocolEra,
  SdkError,
  type ServerContext,
} from "@modelcontextprotocol/server";
import type { Wait } from "../../index.ts";
import { randomId } from "../../util/index.ts";
import { type EndUpdate, waitToken } from "../../views/internal.ts";
import { nameForIds } from "../access.ts";
import { Chat } from "../chat.ts";
import { asRefusal, badRequest } from "../http-error.ts";
import type { Caller } from "../options.ts";
import { hashOf, type Service } from "../service.ts";
import { decisionOf, formFor, sampleDecisions } from "./forms.ts";
import { parsePlace, type Place } from "./place.ts";
import { Progress } from "./progress.ts";
import { errorResult, resultOf } from "./results.ts";

const FORM_TIMEOUT_MS = 10 * 60 * 1000;

interface Request {
  readonly name: string;
  readonly input: Readonly<Record<string, unknown>>;
  readonly client: { readonly era: ProtocolEra; readonly caller: Caller; readonly showsForms: boolean };
  readonly context: ServerContext;
}

/** What the client has sent back for each form, by the id of its wait. */
type Responses = Record<string, unknown>;

export class AgentCall {
  readonly #service: Service;
  readonly #request: Request;
  readonly #caller: Caller;
  readonly #signal: AbortSignal;
  readonly #progress: Progress;
  /** Why answers were not taken. */
  readonly #refusals: string[] = [];
  #place: Place | undefined;

  constructor(service: Service, request: Request) {
    this.#service = service;
    this.#request = request;
    this.#caller = request.client.caller;
    this.#signal = request.context.mcpReq.signal;
    this.#progress = new Progress(request.context);
  }

  /** It never rejects, since the MCP library would send the error's text to the client. */
  async respond(): Promise<CallToolResult | InputRequiredResult> {
    try {
      const result = await this.#converse();
      if (this.#wasCancelled()) await this.#cancel();
      return result ?? errorResult("The call has ended before its run.", this.#place?.runId);
    } catch (error) {
      return errorResult(this.#service.explain(error).message, this.#place?.runId);
    }
  }

  /** Gives nothing if the request ends first. */
  async #converse(): Promise<CallToolResult | InputRequiredResult | undefined> {
    const { context, client } = this.#request;
    const state = context.mcpReq.requestState<string>();
    let place = state === undefined ? await this.#start() : await this.#takeUp(state);
    for (;;) {
      this.#place = place;
      const reply = await this.#follow(place);
      if (!reply) return undefined;
      const { end, text, seq } = reply;
      const { runId, waits } = (await this.#waitsToAsk(end, place)) ?? {};
      if (runId === undefined || !waits) return resultOf(end, { text, refusals: this.#refusals });

      const asked = [...place.asked, ...waits.map(({ id }) => waitToken(runId, id))];
      place = runId === end.runId ? { ...place, runId, seq, asked } : { ...place, runId, seq, asked, earlier: "asked" };
      // In the protocol of 2026, the client shows the forms and then repeats its request with the responses.
      if (client.era === "modern") {
        const inputRequests = Object.fromEntries(waits.map((wait) => [wait.id, formFor(wait)]));
        return inputRequired({ inputRequests, requestState: JSON.stringify(place) });
      }
      for (const wait of waits) place = await this.#answer(place, [wait], await this.#showForm(wait));
    }
  }

  async #start(): Promise<Place> {
    const { name, input } = this.#request;
    const { prompt } = input;
    if (typeof prompt !== "string") throw badRequest("Send `prompt`, as text.");
    const id = randomId();
    const runId = (await this.#chat()?.send({ id, content: prompt }))?.id ?? (await this.#startAlone(name, id, prompt));
    await this.#progress.say(`Run ${runId} has started.`);
    return { messageId: runId, runId, seq: 0, asked: [] };
  }

  async #startAlone(name: string, id: string, prompt: string): Promise<string> {
    const runId = `mcp_${hashOf(nameForIds(this.#caller), name, id)}`;
    await this.#service.start({ caller: this.#caller, name, runId, input: this.#service.inputFor(name, prompt) });
    return runId;
  }

  /** The state has been in the client's hands, so it gives no right that the caller lacks. */
  async #takeUp(state: string): Promise<Place> {
    const place = parsePlace(state);
    await this.#service.find(this.#caller, place.messageId);
    const run = await this.#service.find(this.#caller, place.runId);
    return this.#answer(place, run.waits, this.#request.context.mcpReq.inputResponses ?? {});
  }

  /** Reads the reply until the run settles. `text` is what the agent has said in its last turn. */
  async #follow(place: Place): Promise<{ end: EndUpdate; text: string; seq: number } | undefined> {
    const { feed } = this.#service;
    const start = { id: place.messageId, runId: place.messageId };
    const reply =
      place.earlier === "answered"
        ? feed.run(place.runId, this.#signal)
        : feed.reply(start, this.#signal, { withLate: true });
    let text = "";
    try {
      for await (const updates of reply) {
        await this.#progress.report(updates.filter(({ seq }) => seq > place.seq));
        for (const update of updates) {
          if (update.type === "turn" || update.type === "retract") text = "";
          if (update.type === "text") text += update.text;
          if (update.type === "end") return { end: update, text, seq: update.seq };
        }
      }
    } catch (error) {
      if (!this.#signal.aborted) throw error;
    }
    return undefined;
  }

  /** A wait is put to the client once, and only if its answer could count. The run's own come before the chat's others. */
  async #waitsToAsk(end: EndUpdate, { asked }: Place): Promise<{ runId: string; waits: Wait[] } | undefined> {
    if (!this.#request.client.showsForms) return undefined;
    const own = end.waits.map(({ wait }) => ({ runId: end.runId, wait }));
    const toAsk: typeof own = [];
    for (const { runId, wait } of [...own, ...((await this.#chat()?.openWaits()) ?? [])]) {
      const isListed = toAsk.some((each) => each.runId !== runId || each.wait.id === wait.id);
      if (isListed || asked.includes(waitToken(runId, wait.id))) continue;
      if (await this.#service.mayGiveAny(this.#caller, runId, { wait, decisions: sampleDecisions(wait) }))
        toAsk.push({ runId, wait });
    }
    return toAsk[0] && { runId: toAsk[0].runId, waits: toAsk.map(({ wait }) => wait) };
  }

  /** A form that fails, or that nobody fills in, leaves its wait open. */
  async #showForm(wait: Wait): Promise<Responses> {
    const { mcpReq, http } = this.#request.context;
    const signal = AbortSignal.any([this.#signal, this.#service.closing, ...(http?.req ? [http.req.signal] : [])]);
    try {
      return { [wait.id]: await mcpReq.send(formFor(wait), { signal, timeout: FORM_TIMEOUT_MS }) };
    } catch {
      return {};
    }
  }

  async #answer(place: Place, waits: readonly Wait[], responses: Responses): Promise<Place> {
    let { earlier } = place;
    for (const wait of waits) {
      const decision = decisionOf(wait, responses);
      if (decision === undefined) continue;
      try {
        await this.#service.answer(this.#caller, place.runId, new Map([[wait.id, decision]]));
        earlier &&= "answered";
      } catch (error) {
        const refusal = asRefusal(error);
        if (!refusal) throw error;
        this.#refusals.push(refusal.message);
      }
    }
    return { ...place, earlier };
  }

  /**
   * A closed connection aborts with the library's own error, and `notifications/cancelled` with the client's reason. Over
   * HTTP, the protocol of 2026 cancels by closing the connection, which a server that shuts down does too.
   */
  #wasCancelled(): boolean {
    const { client, context } = this.#request;
    const closingCancels = client.era === "modern" && context.http !== undefined && !this.#service.closing.aborted;
    return this.#signal.aborted && (closingCancels || !(this.#signal.reason instanceof SdkError));
  }

  async #cancel(): Promise<void> {
    if (!this.#place) return;
    const { inside } = this.#service;
    const { messageId } = this.#place;
    await this.#service.cancel(messageId);
    // A message to a busy chat joins a run that has another id.
    const host = await inside.hostOf(await inside.row(messageId));
    if (host && host.refused === undefined) await this.#service.cancel(host.hostId);
  }

  #chat(): Chat | undefined {
    const { name, input } = this.#request;
    // A model often fills an optional argument with null or with empty text.
    const id = input.chat ?? "";
    return id === "" ? undefined : new Chat(this.#service, { caller: this.#caller, name, id });
  }
}
