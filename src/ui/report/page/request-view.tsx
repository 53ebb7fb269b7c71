import type { VNode } from "preact";
import type { ShownRequest } from "../request.ts";
import { Fold } from "./fold.tsx";
import { MessageView } from "./message-view.tsx";
import { Text, Value } from "./value.tsx";
import { count } from "./words.ts";

/** A request in the order in which it was sent. The messages since the model last spoke are open. */
export function RequestView({ request }: { readonly request: ShownRequest }): VNode {
  const { model, systemPrompt, messages, tools, settings, notes } = request;
  const firstNew = messages.findLastIndex(({ role }) => role === "assistant") + 1;
  const earlier = messages.slice(0, firstNew);
  const given = Object.entries(settings ?? {}).filter(([, value]) => value !== undefined);
  return (
    <>
      {notes.map((note) => (
        <p class="notice">{note}</p>
      ))}
      <Value value={{ model, ...Object.fromEntries(given) }} />
      {systemPrompt && (
        <Fold title="System prompt" holds={systemPrompt}>
          <Text text={systemPrompt} />
        </Fold>
      )}
      {tools.length > 0 && (
        <Fold title={count(tools.length, "tool")} holds={tools}>
          <Text text={JSON.stringify(tools, null, 2)} />
        </Fold>
      )}
      {earlier.length > 0 && (
        <Fold title={count(earlier.length, "earlier message")} holds={earlier}>
          {earlier.map((message) => (
            <MessageView message={message} />
          ))}
        </Fold>
      )}
      {messages.slice(firstNew).map((message) => (
        <MessageView message={message} />
      ))}
    </>
  );
}
