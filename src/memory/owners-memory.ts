/** One owner's messages and facts. */
import { checkName } from "../core/internal.ts";
import {
  type Found,
  type MaybePromise,
  ORIGINS,
  type Passage,
  type PassageFilter,
  type Shelf,
  type Whose,
} from "../runs/internal.ts";
import { digest } from "../util/index.ts";
import { bestOf, scoreByWords, type Scores } from "./by-words.ts";
import type { Library, NewItem, Search } from "./library.ts";
import { queryWordsOf } from "./terms.ts";

export interface RememberedMessage {
  /** Unique within its chat. For a message that an agent was sent, it is the id of its run. */
  readonly id: string;
  readonly role: "user" | "assistant";
  /** Who said it. */
  readonly name?: string;
  readonly text: string;
  /** Absent for a run that had no session. */
  readonly session?: string;
  /** Milliseconds since 1970. */
  readonly at: number;
}

/** Words of the user's that the agent has chosen to keep. */
export interface Fact {
  readonly id: string;
  readonly text: string;
  /** The message that they are from. */
  readonly messageId: string;
  readonly session?: string;
  readonly at: number;
}

/** The runs that a message or a fact has come from. The first is the one that has answered it. */
export interface FromRuns {
  readonly runIds?: readonly string[];
}

/** A message gains these shares of the scores of the one before it and the one after it, which often ask and answer. */
const NEIGHBOURS = { before: 0.5, after: 0.5 };
const NEXT_BUT_ONE = 0.5;
/** A message counts this much more if the query names its speaker. */
const NAMED_SPEAKER = 1.5;
const SHORTLIST = 100;
const DATE_IN_WORDS = new Intl.DateTimeFormat("en", { dateStyle: "long", timeZone: "UTC" });

export class OwnersMemory {
  readonly #library: Library;
  readonly #messages: Shelf;
  readonly #facts: Shelf;

  constructor(library: Library, { owner, tenant }: Whose) {
    checkName("owner", owner);
    if (tenant !== undefined) checkName("tenant", tenant);
    this.#library = library;
    this.#messages = { name: "messages", owner, tenant };
    this.#facts = { name: "facts", owner, tenant };
  }

  /** A message that is there already, with the same text, keeps its place. */
  async add(
    messages: readonly (RememberedMessage & FromRuns)[],
    options?: Parameters<Library["put"]>[2],
  ): Promise<void> {
    const items = new Map(messages.map(toItem).map((item) => [item.id, item]));
    for (const known of await this.#passages(this.#messages, { itemIds: [...items.keys()] })) {
      const id = itemIdOf(toMessage(known));
      if (items.get(id)?.passages[0]?.text === known.text) items.delete(id);
    }
    if (items.size > 0) await this.#library.put(this.#messages, [...items.values()], options);
  }

  async has(message: Pick<RememberedMessage, "id" | "session">): Promise<boolean> {
    return (await this.#passages(this.#messages, { itemIds: [itemIdOf(message)] })).length > 0;
  }

  /** The numbers of the messages that fit best. `shown` are the last messages of a chat, which the model has anyway. */
  async find({
    limit,
    shown,
    ...search
  }: Search & { limit: number; shown?: { chat: string; count: number } }): Promise<number[]> {
    const inChat = shown ? await this.#library.backend.readShelf(this.#messages, "numbersIn", shown.chat) : [];
    const except = inChat.sort((a, b) => b - a).slice(0, shown?.count);
    const scores = await this.#withNeighbours(await this.#library.score([this.#messages], { ...search, except }));
    for (const number of except) scores.delete(number);
    const shortlist = bestOf(scores, Math.max(SHORTLIST, limit)).map(([number]) => number);
    const words = new Set(queryWordsOf(search.query));
    const final: Scores = new Map();
    for (const { number, data } of await this.#library.read([this.#messages], shortlist)) {
      const isNamed = typeof data.heading === "string" && queryWordsOf(data.heading).some((word) => words.has(word));
      final.set(number, scores.get(number)! * (isNamed ? NAMED_SPEAKER : 1));
    }
    return bestOf(final, limit).map(([number]) => number);
  }

  async messages(numbers: readonly number[]): Promise<RememberedMessage[]> {
    return (await this.#library.read([this.#messages], numbers)).map(toMessage);
  }

  /** Newest first. */
  async lastMessages(limit: number): Promise<RememberedMessage[]> {
    return (await this.#passages(this.#messages, { limit })).map(toMessage);
  }

  /** By their numbers, oldest first. */
  async facts(numbers?: readonly number[]): Promise<Map<number, Fact>> {
    const passages = (await this.#passages(this.#facts, { numbers })).reverse();
    return new Map(passages.map((passage) => [passage.number, toFact(passage)]));
  }

  /** Gives the fact's id, which follows from its text. Each chat that says it has a copy, which is erased with that chat. */
  async keep(
    { text, runIds = [], ...from }: Omit<Fact, "id"> & FromRuns,
    how: { replaces?: string; whileRunExists?: string },
  ): Promise<string> {
    const id = digest(text).slice(0, 8);
    const origins = [
      ...runIds.map(ORIGINS.run),
      ...(from.session === undefined ? [] : [ORIGINS.session(from.session)]),
    ];
    const items: NewItem[] = [
      { id: itemIdOf({ id, ...from }), group: id, origins, passages: [{ text, data: { id, ...from } }] },
    ];
    const replaced = how.replaces === id ? [] : await this.#factsWithId(how.replaces);
    items.push(...replaced.map((fact) => ({ id: itemIdOf(fact), group: id, origins: [], passages: [] })));
    await this.#library.put(this.#facts, items, { embeds: false, whileRunExists: how.whileRunExists });
    return id;
  }

  /** The messages that say it and the replies to those go too, or the agent would still recall it. */
  async forgetFact(id: string): Promise<boolean> {
    const facts = await this.#factsWithId(id);
    const { text } = facts[0] ?? {};
    if (text === undefined) return false;
    const likely = bestOf(await scoreByWords(this.#library.backend, [this.#messages], text), SHORTLIST).map(
      ([number]) => number,
    );
    const saying = (await this.messages(likely)).filter((message) => message.text.includes(text));
    const all = [...saying, ...facts.map(({ messageId, session }) => ({ id: messageId, session }))];
    await this.forgetMessages(all.flatMap((message) => [message, { ...message, id: replyIdOf(message.id) }]));
    return this.#library.erase(this.#facts, facts.map(itemIdOf));
  }

  forgetMessages(messages: readonly Pick<RememberedMessage, "id" | "session">[]): Promise<boolean> {
    return this.#library.erase(this.#messages, messages.map(itemIdOf));
  }

  async forgetAll(): Promise<boolean> {
    const facts = Array.from((await this.facts()).values(), itemIdOf);
    let hadAny = await this.#library.erase(this.#facts, facts);
    while (await this.forgetMessages(await this.lastMessages(5000))) hadAny = true;
    return hadAny;
  }

  async #factsWithId(id: string | undefined): Promise<Fact[]> {
    return id === undefined ? [] : [...(await this.facts()).values()].filter((fact) => fact.id === id);
  }

  async #passages(shelf: Shelf, filter: PassageFilter): Promise<Passage[]> {
    return this.#library.backend.readShelf(shelf, "passages", filter);
  }

  async #withNeighbours(own: Scores): Promise<Scores> {
    const gains: Scores = new Map();
    const around = (numbers: number[]): MaybePromise<Found<"neighbours">> =>
      this.#library.backend.readShelf(this.#messages, "neighbours", numbers);
    const first = await around(bestOf(own, SHORTLIST).map(([number]) => number));
    const second = await around(first.flatMap(({ before, after }) => [before ?? [], after ?? []].flat()));
    const further = new Map(second.map((each) => [each.number, each]));
    const offer = (number: number | null | undefined, gain: number): void => {
      if (number) gains.set(number, Math.max(gains.get(number) ?? 0, gain));
    };
    for (const { number, before, after } of first) {
      const score = own.get(number)!;
      offer(after, score * NEIGHBOURS.before);
      offer(before, score * NEIGHBOURS.after);
      offer(after && further.get(after)?.after, score * NEXT_BUT_ONE);
      offer(before && further.get(before)?.before, score * NEXT_BUT_ONE);
    }
    const scores = new Map(own);
    for (const [number, gain] of gains) scores.set(number, (own.get(number) ?? 0) + gain);
    return scores;
  }
}

export function replyIdOf(messageId: string): string {
  return `${messageId}/reply`;
}

function itemIdOf({ id, session }: Pick<RememberedMessage, "id" | "session">): string {
  return JSON.stringify([session, id]);
}

function toItem({ runIds = [], ...message }: RememberedMessage & FromRuns): NewItem {
  const { text, name, ...data } = message;
  const { session, at } = message;
  const origins = [
    ...runIds.map(ORIGINS.run),
    ...runIds.map(ORIGINS.record),
    ...(session === undefined ? [] : [ORIGINS.session(session)]),
  ];
  const passages =
    text.trim() === "" ? [] : [{ text, data: { ...data, heading: name }, alsoFoundBy: DATE_IN_WORDS.format(at) }];
  return { id: itemIdOf(message), group: session ?? runIds[0] ?? "", origins, passages };
}

function toMessage({ text, data: { heading, ...data } }: Passage): RememberedMessage {
  // `toItem` has written these fields.
  return { ...data, ...(heading !== undefined && { name: heading }), text } as unknown as RememberedMessage;
}

function toFact({ text, data }: Passage): Fact {
  // `keep` has written these fields.
  return { ...data, text } as unknown as Fact;
}
