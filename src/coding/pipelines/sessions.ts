import { type AgentRun, type Context, type Message, parseMessage } from "../../index.ts";
import { type AddedMessages, addedMessages } from "../../agent/internal.ts";
import { earlierStepResults } from "../../runs/internal.ts";

/** Where one agent run stands among a pipeline's conversations. */
interface Place {
  readonly id: string;
  /** The id of the part that it went on from. */
  readonly from?: string;
  /** The sessions that end with it. */
  readonly sessions: readonly string[];
}

/** What one agent run added to a conversation. It is stored with its stage's result. */
export type SessionPart = Place & AddedMessages;

/** The conversations of one run. Those of an earlier process are rebuilt from their parts when a stage needs them. */
export class Sessions {
  readonly #histories = new Map<string, readonly Message[]>();

  /** Keeps the conversation of a run that has ended, and gives the part to store for it. */
  add(place: Place, run: AgentRun<unknown>): SessionPart {
    this.#histories.set(place.id, run.history);
    return { ...place, ...addedMessages(run) };
  }

  /** The conversation up to the end of the part with this id. With no such part it is empty. */
  historyAt(id: string | undefined, parts: readonly SessionPart[], context: Context): readonly Message[] {
    const part = parts.find((each) => each.id === id);
    if (!part) return [];
    const known = this.#histories.get(part.id);
    if (known) return known;
    const before = part.continues ? this.historyAt(part.from, parts, context) : [];
    const results = earlierStepResults(context);
    const added = part.items.map((item) => parseMessage(typeof item === "string" ? results.get(item) : item));
    const history = [...before, ...added];
    this.#histories.set(part.id, history);
    return history;
  }
}
