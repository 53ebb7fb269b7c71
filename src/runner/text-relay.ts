/**
 * Passes the text that a model is writing to the readers in other processes, where the store has a channel. A reader
 * that misses some gets the reply whole from the store, so nothing here has to arrive.
 */
import { isRecord, tryParseJson } from "../util/json.ts";
import { splitAtKeys } from "../core/secrets.ts";
import { randomId } from "../util/text.ts";
import type { Channel } from "../journal/backend.ts";

/** A process says this often which runs it reads, and is believed for a few times as long. */
export const WANT_EVERY_MS = 3000;
const WANTED_FOR_MS = 10_000;
/** Even with every character escaped, a piece and its run's id fit one notification. */
const PIECE_CHARS = 900;

/** One try at a reply of the outermost agent. All of a run's readers share it. */
export interface Draft {
  readonly turn: string;
  readonly pieces: Piece[];
}

type Piece = { readonly type: "text" | "reasoning"; readonly text: string };

type Note =
  /** With `fromStart`, the reader lacks some of what has been sent. */
  | { readonly type: "want"; readonly runId: string; readonly fromStart?: true }
  | {
      readonly type: "piece";
      readonly runId: string;
      readonly draftId: string;
      readonly turn: string;
      readonly index: number;
      readonly piece: Piece;
    };

/** What has been sent of one draft. Keys are masked before they leave, as the readers may not know them. */
interface Sent {
  readonly id: string;
  readonly pieces: Piece[];
  readonly doubtful: Record<Piece["type"], string>;
  piecesRead: number;
}

export interface RelayHost {
  /** The draft of a run that this process drives. */
  ownDraft(runId: string): Draft | undefined;
  /** Whether this process reads a run that it does not drive. */
  reads(runId: string): boolean;
  onText(runId: string, news: { isNewDraft: boolean }): void;
}

export class TextRelay {
  readonly #channel: Channel;
  readonly #host: RelayHost;
  readonly #wantedUntil = new Map<string, number>();
  readonly #sent = new WeakMap<Draft, Sent>();
  readonly #received = new Map<string, Draft & { readonly id: string }>();
  readonly close: () => void;

  constructor(channel: Channel, host: RelayHost) {
    this.#channel = channel;
    this.#host = host;
    this.close = channel.listen((text) => this.#receive(text));
  }

  draftOf(runId: string): Draft | undefined {
    return this.#received.get(runId);
  }

  want(runId: string): void {
    this.#publish({ type: "want", runId, fromStart: this.#received.has(runId) ? undefined : true });
  }

  forget(runId: string): void {
    this.#received.delete(runId);
  }

  /** Sends what is new of a run's draft, if another process reads it. */
  send(runId: string, { fromStart = false } = {}): void {
    const draft = this.#host.ownDraft(runId);
    if (!draft || (this.#wantedUntil.get(runId) ?? 0) < Date.now()) return;
    const sent = this.#sent.get(draft) ?? {
      id: randomId(),
      pieces: [],
      doubtful: { text: "", reasoning: "" },
      piecesRead: 0,
    };
    this.#sent.set(draft, sent);
    const first = fromStart ? 0 : sent.pieces.length;
    for (const { type, text } of draft.pieces.slice(sent.piecesRead)) sent.doubtful[type] += text;
    sent.piecesRead = draft.pieces.length;
    for (const type of ["reasoning", "text"] as const) {
      const [safe, doubtful] = splitAtKeys(sent.doubtful[type]);
      sent.doubtful[type] = doubtful;
      for (let at = 0; at < safe.length; at += PIECE_CHARS)
        sent.pieces.push({ type, text: safe.slice(at, at + PIECE_CHARS) });
    }
    for (const [offset, piece] of sent.pieces.slice(first).entries()) {
      this.#publish({ type: "piece", runId, draftId: sent.id, turn: draft.turn, index: first + offset, piece });
    }
  }

  #receive(text: string): void {
    const parsed = tryParseJson(text);
    // Only this class writes to the channel.
    const note = isRecord(parsed) ? (parsed as Note) : undefined;
    if (note?.type === "want") this.#takeWish(note);
    if (note?.type === "piece" && this.#host.reads(note.runId)) this.#takePiece(note);
  }

  #takeWish({ runId, fromStart }: Extract<Note, { type: "want" }>): void {
    const now = Date.now();
    // The map is in the order of the times, so the wishes that have run out come first.
    this.#wantedUntil.delete(runId);
    this.#wantedUntil.set(runId, now + WANTED_FOR_MS);
    for (const [id, until] of this.#wantedUntil) {
      if (until >= now) break;
      this.#wantedUntil.delete(id);
    }
    if (fromStart) this.send(runId, { fromStart });
  }

  #takePiece({ runId, draftId: id, turn, index, piece }: Extract<Note, { type: "piece" }>): void {
    const known = this.#received.get(runId);
    const draft = known?.id === id ? known : { id, turn, pieces: [] };
    // A piece after a gap is left out. If the draft's start is missing, the next wish asks for all of it.
    if (index !== draft.pieces.length) return draft === known ? undefined : this.forget(runId);
    draft.pieces.push(piece);
    this.#received.set(runId, draft);
    this.#host.onText(runId, { isNewDraft: draft !== known });
  }

  #publish(note: Note): void {
    this.#channel.publish(JSON.stringify(note));
  }
}
