import type { VNode } from "preact";
import { isRecord } from "../../../util/index.ts";
import { Marked } from "./marked.tsx";

/** What is deeper or longer than this is shown as JSON text, which is still whole. */
const MAX_DEPTH = 4;
const MAX_ENTRIES = 100;

export function isInlineImage(url: string): boolean {
  return /^data:image\/[\w.+-]+[;,]/i.test(url);
}

/** Any JSON. Texts are shown as they are, since JSON would hide their lines. */
export function Value({ value, depth = 0 }: { readonly value: unknown; readonly depth?: number }): VNode {
  if (typeof value === "string" && isInlineImage(value))
    return <img class="value-image" src={value} alt="Attachment" />;
  if (typeof value === "string" && value !== "") return <Text text={value} />;
  const entries = typeof value === "object" && value !== null ? Object.entries(value) : [];
  const isListed = entries.length > 0 && entries.length <= MAX_ENTRIES && depth < MAX_DEPTH;
  if (!isListed) {
    return (
      <pre class="value-json">
        <Marked text={JSON.stringify(value, null, 2) ?? ""} />
      </pre>
    );
  }
  return (
    <dl class={isRecord(value) ? "value-fields" : "value-fields value-list"}>
      {entries.map(([name, each]) => (
        <div key={name}>
          <dt>
            <Marked text={name} />
          </dt>
          <dd>
            <Value value={each} depth={depth + 1} />
          </dd>
        </div>
      ))}
    </dl>
  );
}

export function Text({ text }: { readonly text: string }): VNode {
  return (
    <pre>
      <Marked text={text} />
    </pre>
  );
}
