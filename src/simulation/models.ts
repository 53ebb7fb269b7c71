/** The models of a history: scripted or played, with the time that they take and the ways in which they fail. */
import {
  APIConnectionError,
  APIStatusError,
  type ChatProvider,
  type ChatRequest,
  extractText,
  type Reply,
} from "../index.ts";
import { errorCode, parseReply } from "../core/internal.ts";
import { sleep } from "../util/index.ts";
import type { Ledger } from "./ledger.ts";
import { playedReply } from "./played-model.ts";

export const OUTAGE = "The simulated model is down.";

export class Models {
  calls = 0;
  downUntil = 0;
  /** How many of the next replies break off. */
  cutOffs = 0;
  readonly #ledger: Ledger;
  readonly #seed: number;

  constructor(ledger: Ledger, seed: number) {
    this.#ledger = ledger;
    this.#seed = seed;
  }

  readonly standInFor = (own: ChatProvider): ChatProvider => ({
    model: own.model,
    chat: (request) => this.#chat(own, request),
  });

  async #chat(own: ChatProvider, request: ChatRequest): Promise<Reply> {
    const { signal, onDelta } = request;
    this.calls++;
    const owners = new Set(this.#ledger.messagesIn(JSON.stringify(request.messages)).map(({ owner }) => owner));
    if (owners.size > 1)
      this.#ledger.broken("keeps_apart", `One request to the model holds the words of ${[...owners].join(" and ")}.`);
    await sleep(20 + Math.random() * 300, signal);
    if (Date.now() < this.downUntil) throw new APIStatusError(503, OUTAGE);
    const reply = (await scriptedReply(own, request)) ?? playedReply(request, this.#seed);
    const text = extractText(parseReply(reply));
    const half = Math.ceil(text.length / 2);
    if (text) onDelta({ type: "text", text: text.slice(0, half) });
    await sleep(Math.random() < 0.2 ? 1500 : 30, signal);
    if (this.cutOffs > 0) {
      this.cutOffs--;
      throw new APIConnectionError(OUTAGE);
    }
    if (text) onDelta({ type: "text", text: text.slice(half) });
    return reply;
  }
}

/** Only a `MockProvider` is asked, and only while it has replies. It is known by its shape, as a module may have its own copy. */
async function scriptedReply(own: ChatProvider, request: ChatRequest): Promise<Reply | undefined> {
  if (!("remaining" in own && "calls" in own && Array.isArray(own.calls))) return undefined;
  try {
    return await own.chat({ ...request, onDelta() {} });
  } catch (error) {
    if (errorCode(error) === "mock_exhausted") return undefined;
    throw error;
  } finally {
    // One that all processes share would keep every request of every history.
    own.calls.length = 0;
  }
}
