/** Keeps track of what one reader has been shown of one turn, so that no text is lost or doubled. */
import { splitAtKeys } from "../core/internal.ts";
import type { Draft } from "../runner/internal.ts";
import type { UpdateBody } from "../views/internal.ts";

type Texts = Record<"reasoning" | "text", string>;
const KINDS = ["reasoning", "text"] as const;

export class ShownText {
  readonly #kinds: readonly (keyof Texts)[];
  #shown: Texts = { reasoning: "", text: "" };
  /** What has streamed and is not shown yet, as it may be the beginning of an API key. */
  #held: Texts = { reasoning: "", text: "" };
  #draft: Draft | undefined;
  #piecesRead = 0;

  constructor({ sendReasoning }: { sendReasoning: boolean }) {
    this.#kinds = sendReasoning ? KINDS : ["text"];
  }

  /** The rest of the draft that is being shown, even if another has taken its place. */
  continueDraft(): UpdateBody[] {
    return this.#draft ? this.catchUp(this.#draft) : [];
  }

  /** What has streamed since the last call. Another draft means that the model has started over. */
  catchUp(draft: Draft): UpdateBody[] {
    const updates = draft === this.#draft ? [] : this.retract();
    this.#draft = draft;
    for (const { type, text } of draft.pieces.slice(this.#piecesRead)) this.#held[type] += text;
    this.#piecesRead = draft.pieces.length;
    for (const kind of this.#kinds) {
      const [safe, doubtful] = splitAtKeys(this.#held[kind]);
      this.#held[kind] = doubtful;
      updates.push(...this.#show(kind, safe));
    }
    return updates;
  }

  /** Shows the rest of the stored reply. If the reply does not begin with what was shown, it replaces that. */
  complete(reply: Partial<Texts>): UpdateBody[] {
    // Providers trim the space between reasoning and text in the reply, and not in the stream.
    const restOf = (kind: keyof Texts): string | undefined => {
      const [whole, shown] = [reply[kind], this.#shown[kind].trimStart()];
      if (whole === undefined || whole.trim() === shown.trim()) return "";
      if (shown === "") return whole;
      return whole.trimStart().startsWith(shown) ? whole.trimStart().slice(shown.length) : undefined;
    };
    const updates = restOf("text") === undefined ? this.retract() : [];
    for (const kind of this.#kinds) updates.push(...this.#show(kind, restOf(kind) ?? ""));
    return updates;
  }

  retract(): UpdateBody[] {
    const hasShown = this.#shown.text !== "" || this.#shown.reasoning !== "";
    this.#shown = { reasoning: "", text: "" };
    this.#held = { reasoning: "", text: "" };
    this.#draft = undefined;
    this.#piecesRead = 0;
    return hasShown ? [{ type: "retract" }] : [];
  }

  #show(type: keyof Texts, text: string): UpdateBody[] {
    this.#shown[type] += text;
    return text === "" ? [] : [{ type, text }];
  }
}
