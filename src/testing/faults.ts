import {
  AgentLiteError,
  APIConnectionError,
  APIStatusError,
  type ChatProvider,
  type ChatRequest,
  extractText,
  type Reply,
  type Store,
  type Tool,
} from "../index.ts";
import { errorMessage, parseReply } from "../core/internal.ts";
import { withRetries } from "../providers/internal.ts";
import { seededRandom } from "./random.ts";
import { watchWrites } from "./watch-writes.ts";

export interface FaultOptions {
  /** The first seed. `AGENTLITE_SEED` runs that one alone. @default 1 */
  readonly seed?: number;
  /** How many seeds to try. @default 20 */
  readonly runs?: number;
  /** The chance that a call or a write goes wrong. @default 0.2 */
  readonly rate?: number;
}

/** Wraps the parts of a program so that they fail now and then, the same way for the same seed. */
export class Faults {
  readonly seed: number;
  /** The faults so far. */
  readonly log: string[] = [];
  readonly #rate: number;
  readonly #random: () => number;

  /** @internal */
  constructor(seed: number, rate: number) {
    this.seed = seed;
    this.#rate = rate;
    this.#random = seededRandom(seed);
  }

  /** Rate limits and cut replies, which are retried as a real provider's are but without the wait, and broken JSON in calls. */
  provider(inner: ChatProvider): ChatProvider {
    const { name, model, contextTokens, prices, lookUpFacts } = inner;
    return { name, model, contextTokens, prices, lookUpFacts, chat: (request) => this.#chat(inner, request) };
  }

  /** Throws, before or after the tool has acted. */
  tool<Deps, Input>(inner: Tool<Deps, Input>): Tool<Deps, Input> {
    const run: Tool<Deps, Input>["run"] = async (input, context) => {
      const fault = this.#pick(inner.name, ["fails before acting", "fails after acting"]);
      const result = fault === "fails before acting" ? undefined : await inner.run(input, context);
      if (fault) throw new Error(`Injected fault: ${inner.name} ${fault}.`);
      return result;
    };
    return { ...inner, run };
  }

  /** Writes that fail, having been made or not. Each fails the run, which can then be resumed. */
  store(inner: Store): Store {
    const around: Parameters<typeof watchWrites>[1] = async (write, label) => {
      const fault = this.#pick(label, ["is not written", "is written, but not confirmed"]);
      const result = fault === "is not written" ? undefined : await write();
      if (fault) throw new Error(`Injected fault: ${label} ${fault}`);
      return result;
    };
    return inner.changed({ backend: (backend) => watchWrites(backend, around) });
  }

  /** The inner model is asked once, however often its reply is spoiled, so that a mock's queue stays in step. */
  async #chat(inner: ChatProvider, request: ChatRequest): Promise<Reply> {
    let whole: Reply | undefined;
    return withRetries(request, { retryDelayMs: 0 }, async () => {
      const reply = parseReply((whole ??= await inner.chat({ ...request, onDelta() {} })));
      const { toolCalls = [] } = reply;
      const fault = this.#pick("model", ["rate limit", "cut reply", ...(toolCalls.length ? ["broken JSON"] : [])]);
      if (fault === "rate limit") throw new APIStatusError(429, "Injected fault: rate limit.");
      if (fault === "cut reply") {
        const text = extractText(reply);
        request.onDelta({ type: "text", text: text.slice(0, text.length >> 1) });
        throw new APIConnectionError("Injected fault: cut reply.");
      }
      return fault
        ? { ...reply, toolCalls: toolCalls.map((call) => ({ ...call, arguments: `${call.arguments.slice(0, -1)},` })) }
        : reply;
    });
  }

  #pick(where: string, faults: readonly string[]): string | undefined {
    if (this.#random() >= this.#rate) return undefined;
    const fault = faults[Math.floor(this.#random() * faults.length)];
    this.log.push(`${where}: ${fault}`);
    return fault;
  }
}

/**
 * Runs a test once for each of several seeds. A failure names the seed that repeats it, and the faults that led to it.
 *
 * @example
 * await withFaults(async (faults) => {
 *   await new Agent({ provider: faults.provider(model), tools: [faults.tool(refund)] }).start("Refund order 17").outcome;
 * });
 */
export async function withFaults(
  test: (faults: Faults) => unknown,
  { seed = 1, runs = 20, rate = 0.2 }: FaultOptions = {},
): Promise<void> {
  const only = Number.parseInt(globalThis.process?.env.AGENTLITE_SEED ?? "", 10);
  for (const each of Number.isNaN(only) ? Array.from({ length: runs }, (_, i) => seed + i) : [only]) {
    const faults = new Faults(each, rate);
    try {
      await test(faults);
    } catch (cause) {
      const message = `${errorMessage(cause)}\nFaults: ${faults.log.join("; ") || "none"}\nRepeat this with AGENTLITE_SEED=${each}.`;
      throw new AgentLiteError("fault_test_failed", message, { cause });
    }
  }
}
