/** Turns the marks in a reply into sources. A mark of something that was not retrieved is taken out of the text. */
import { type AssistantMessage, extractText, type Message, type SourcePart, type TextFilter } from "../index.ts";
import { record, text as textOf, tryParseJson } from "../util/index.ts";

/** What may become a citation when more text has come. */
const OPEN_END = / ?(\[[\w,; -]{0,200}\]?)?$/;

export class Citations {
  readonly #sources: ReadonlyMap<string, SourcePart>;
  readonly #pattern: RegExp;

  constructor(prefix: string, sources: ReadonlyMap<string, SourcePart>) {
    this.#sources = sources;
    const mark = String.raw`${prefix}-\w{1,12}`;
    // Models also put several marks into one pair of brackets. A link of Markdown is no citation.
    this.#pattern = new RegExp(String.raw`( ?)\[(${mark}(?:[,;] ?${mark})*)\](?!\()`, "g");
  }

  /** For text that streams, so that no reader sees a mark that is then taken back. */
  filter(text: string): ReturnType<TextFilter> {
    const [held = ""] = OPEN_END.exec(text) ?? [];
    return { shown: this.#checked(text.slice(0, text.length - held.length), new Set()), held };
  }

  withSources(reply: AssistantMessage): AssistantMessage {
    const cited = new Set<SourcePart>();
    const content = reply.content.map((part) =>
      part.type === "text" ? { ...part, text: this.#checked(part.text, cited) } : part,
    );
    return { ...reply, content: [...content, ...cited] };
  }

  #checked(text: string, cited: Set<SourcePart>): string {
    return text.replace(this.#pattern, (whole, space: string, marks: string) => {
      const ids = marks.split(/[,;] ?/);
      const kept = ids.flatMap((id) => this.#sources.get(id) ?? []);
      for (const source of kept) cited.add(source);
      if (kept.length === ids.length) return whole;
      return kept.length === 0 ? "" : `${space}[${kept.map(({ id }) => id).join(", ")}]`;
    });
  }
}

/** What this request has retrieved, and what earlier replies of the chat have cited. */
export function knownSources(
  messages: readonly Message[],
  { note, toolName }: { note: string; toolName: string },
): Map<string, SourcePart> {
  const calls = messages.flatMap((message) => (message.role === "assistant" ? (message.toolCalls ?? []) : []));
  const searches = new Set(calls.filter(({ name }) => name === toolName).map(({ id }) => id));
  const results = messages.filter((message) => message.role === "tool" && searches.has(message.toolCallId));
  const cited = messages.flatMap(({ role, content }) =>
    role === "assistant" ? content.filter((part) => part.type === "source") : [],
  );
  const found = [...results.map(extractText), note].flatMap((text) => text.split("\n")).map(sourceOfLine);
  return new Map([...cited, ...found].map((source) => [source.id, source]));
}

function sourceOfLine(line: string): SourcePart {
  const { source, title, url } = record(tryParseJson(line));
  return {
    type: "source",
    id: textOf(source).slice(1, -1),
    ...(typeof title === "string" && { title }),
    ...(typeof url === "string" && { url }),
  };
}
