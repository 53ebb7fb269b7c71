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
  /** The names of the tools that a model was offered. */
  readonly offered = new Set<string>();
  /** Each history plays its own copy of a script. */
  readonly #scripts = new Map<ChatProvider, ChatProvider>();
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
    for (const { name } of request.tools) this.offered.add(name);
    const owners = new Set(this.#ledger.messagesIn(JSON.stringify(request.messages)).map(({ owner }) => owner));
    if (owners.size > 1)
      this.#ledger.broken("keeps_apart", `One request to the model holds the words of ${[...owners].join(" and ")}.`);
    await sleep(20 + Math.random() * 300, signal);
    if (Date.now() < this.downUntil) throw new APIStatusError(503, OUTAGE);
    const reply = (await this.#scriptedReply(own, request)) ?? playedReply(request, this.#seed);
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

  async #scriptedReply(own: ChatProvider, request: ChatRequest): Promise<Reply | undefined> {
    if (!isScripted(own)) return undefined;
    const script = this.#scripts.get(own) ?? own.copy();
    this.#scripts.set(own, script);
    try {
      return await script.chat({ ...request, onDelta() {} });
    } catch (error) {
      if (errorCode(error) === "mock_exhausted") return undefined;
      throw error;
    }
  }
}

/** A `MockProvider` is known by its shape, as a module may have its own copy of the library. */
function isScripted(provider: ChatProvider): provider is ChatProvider & { copy(): ChatProvider } {
  return "remaining" in provider && "copy" in provider && typeof provider.copy === "function";
}
