import { checkKeys, checkLimit, checkName } from "../core/internal.ts";
import { ConfigError, type Context, type Extension, type Hooks, type Store, type ThisRun } from "../index.ts";
import { Masking } from "../runs/internal.ts";
import { type Embed, Embedder } from "./by-meaning.ts";
import { warn } from "./in-run.ts";
import { checkResultLimit, Library } from "./library.ts";
import { type Fact, OwnersMemory, type RememberedMessage } from "./owners-memory.ts";
import { MESSAGE_CHARS, withMemory } from "./recall.ts";

const MESSAGES_AT_ONCE = 500;

export interface MemoryOptions {
  /** Without it, the memory is kept in the store of each run, and its methods cannot be called. */
  readonly store?: Store;
  /** With it, messages are found by their meaning too. */
  readonly embed?: Embed;
  /** How many messages the agent is given before a reply, and by each search. @default 10 */
  readonly limit?: number;
}

/** Whose memory is meant. The same name in another tenant is another person. */
export interface MemoryOwner {
  readonly owner: string;
  readonly tenant?: string;
}

export interface ChatToAdd extends MemoryOwner {
  readonly session: string;
  /** In the order in which they were said. */
  readonly messages: readonly (Omit<RememberedMessage, "session" | "at"> & { readonly at?: number })[];
}

/** An extension for `use`, with methods for your own code. */
export interface Memory extends Extension {
  /** Adds a chat from elsewhere. A message takes the place of one with the same id in that session. */
  add(chat: ChatToAdd): Promise<void>;
  /** The messages that fit best, best first. */
  search(search: MemoryOwner & { readonly query: string; readonly limit?: number }): Promise<RememberedMessage[]>;
  /** All facts, and the last messages, newest first. `limit` is 100 unless set. */
  list(whose: MemoryOwner & { readonly limit?: number }): Promise<{ facts: Fact[]; messages: RememberedMessage[] }>;
  /** Deletes a fact with its message, one message, or with neither all that is remembered. The chats stay. Says whether there was any. */
  forget(
    what: MemoryOwner & { readonly fact?: string; readonly message?: Pick<RememberedMessage, "id" | "session"> },
  ): Promise<boolean>;
}

/**
 * Lets an agent remember each owner's earlier chats, and keep short facts about them.
 *
 * @example
 * const agent = new Agent({ provider, store, use: [memory({ store })] });
 * await agent.run("What did I order last time?", { owner: "ann", session: "ann-2" });
 */
export function memory(options: MemoryOptions = {}): Memory {
  checkKeys("memory", options, ["store", "embed", "limit"]);
  checkResultLimit(options.limit ?? 10);
  return new StoredMemory(options);
}

class StoredMemory implements Memory {
  readonly name = "memory";
  readonly runsForHandoffs = true;
  readonly #store: Store | undefined;
  readonly #embedder: Embedder | undefined;
  readonly #limit: number;

  constructor({ store, embed, limit = 10 }: MemoryOptions) {
    this.#store = store;
    this.#embedder = embed === undefined ? undefined : new Embedder(embed);
    this.#limit = limit;
  }

  async run<T>(next: (hooks?: Hooks) => Promise<T>, context: Context, run: ThisRun): Promise<T> {
    const { owner, tenant, runId } = context;
    if (owner === undefined) {
      warn(context, "This run has no owner, so it has no memory. Give it one.");
      return next();
    }
    const library = new Library(this.#store ?? run.store, this.#embedder);
    const isInThisStore = run.store?.backend === library.backend || (run.store && (await library.backend.run(runId)));
    const setup = { run, limit: this.#limit, whileRunExists: isInThisStore ? runId : undefined };
    return withMemory(next, context, { ...setup, memory: new OwnersMemory(library, { owner, tenant }) });
  }

  async add(chat: ChatToAdd): Promise<void> {
    checkKeys("memory.add", chat, ["owner", "tenant", "session", "messages"]);
    const own = this.#of(chat);
    const messages = checkedMessages(chat);
    for (let from = 0; from < messages.length; from += MESSAGES_AT_ONCE)
      await own.add(messages.slice(from, from + MESSAGES_AT_ONCE));
  }

  async search(search: Parameters<Memory["search"]>[0]): Promise<RememberedMessage[]> {
    checkKeys("memory.search", search, ["owner", "tenant", "query", "limit"]);
    const own = this.#of(search);
    const { query, limit = this.#limit } = search;
    checkResultLimit(limit);
    return own.messages(await own.find({ query, limit }));
  }

  async list(whose: Parameters<Memory["list"]>[0]): ReturnType<Memory["list"]> {
    checkKeys("memory.list", whose, ["owner", "tenant", "limit"]);
    const own = this.#of(whose);
    checkLimit("limit", whose.limit);
    return { facts: [...(await own.facts()).values()].reverse(), messages: await own.lastMessages(whose.limit ?? 100) };
  }

  async forget(what: Parameters<Memory["forget"]>[0]): Promise<boolean> {
    checkKeys("memory.forget", what, ["owner", "tenant", "fact", "message"]);
    const own = this.#of(what);
    const { fact, message } = what;
    // An id that is `undefined` by mistake must not delete everything.
    if (!("fact" in what) && !("message" in what)) return own.forgetAll();
    checkName("The id of what is to be forgotten", fact ?? message?.id);
    return message ? own.forgetMessages([message]) : own.forgetFact(fact!);
  }

  #of(whose: MemoryOwner): OwnersMemory {
    return new OwnersMemory(new Library(this.#store, this.#embedder), whose ?? {});
  }
}

function checkedMessages({ session, messages }: ChatToAdd): RememberedMessage[] {
  checkName("session", session);
  if (!Array.isArray(messages))
    throw new ConfigError("invalid_option", "messages must be a list of { id, role, text }.");
  return messages.map((message: ChatToAdd["messages"][number], index) => {
    const refuse = (what: string): ConfigError =>
      new ConfigError("invalid_option", `messages[${index}] needs ${what}. Nothing was added.`);
    const { id, role, name, text, at = Date.now() } = message ?? {};
    checkName(`messages[${index}].id`, id);
    if (role !== "user" && role !== "assistant") throw refuse('a role of "user" or "assistant"');
    if (typeof text !== "string" || text.length > MESSAGE_CHARS)
      throw refuse(`a text of at most ${MESSAGE_CHARS} characters`);
    if (name !== undefined && typeof name !== "string") throw refuse("a name that is text, or none");
    if (typeof at !== "number" || Number.isNaN(new Date(at).getTime()))
      throw refuse("an `at` in milliseconds since 1970");
    return { id, role, name, text: new Masking().mask({ text }).text, session, at };
  });
}
