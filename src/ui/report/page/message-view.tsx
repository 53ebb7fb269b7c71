import type { VNode } from "preact";
import type { ContentPart, Json, Message } from "../../../index.ts";
import { Badge } from "./badge.tsx";
import { Marked } from "./marked.tsx";
import { Prose } from "./prose.tsx";
import { Source } from "./source.tsx";
import { isInlineImage, Text } from "./value.tsx";

const CUT_OFF: Readonly<Record<string, string>> = {
  length: "cut off by the token limit",
  content_filter: "cut off by a filter",
};

export function MessageView({ message }: { readonly message: Message }): VNode {
  const { role, content } = message;
  const isError = role === "tool" && message.isError;
  const cutOff = role === "assistant" ? CUT_OFF[message.finish] : undefined;
  const calls = role === "assistant" ? (message.toolCalls ?? []) : [];
  return (
    <div class={`message-view from-${role}`}>
      <div class="message-role row">
        <Marked text={role} />
        {role === "tool" && <CallId id={message.toolCallId} />}
        {isError && <Badge status="failed" text="error" />}
        {cutOff && <Badge status="stopped" text={cutOff} />}
      </div>
      {content.map((part) => (
        <Part part={part} isProse={role === "assistant"} />
      ))}
      {calls.map((call) => (
        <div>
          <div class="row">
            <b class="kind-tool">
              → <Marked text={call.name} />
            </b>
            <CallId id={call.id} />
          </div>
          <Text text={call.arguments} />
        </div>
      ))}
      {content.length + calls.length === 0 && <p class="quiet">It is empty.</p>}
    </div>
  );
}

function CallId({ id }: { readonly id: string }): VNode {
  return (
    <code class="message-id">
      <Marked text={id} />
    </code>
  );
}

function Part({ part, isProse }: { readonly part: ContentPart; readonly isProse: boolean }): VNode {
  if (part.type === "text") return isProse ? <Prose text={part.text} /> : <Text text={part.text} />;
  if (part.type === "reasoning") {
    return (
      <div class="quiet">
        <i>Reasoning</i>
        <Text text={part.text} />
      </div>
    );
  }
  if (part.type === "source") return <Source source={part} />;
  if (part.type === "data") return <Labelled label={`The client's ${part.name}`} value={part.data} />;
  if (part.type === "provider_call") return <Labelled label={`The provider ran ${part.name}`} value={part.input} />;
  if (part.type === "provider_result")
    return <Labelled label={part.isError ? "It failed" : "Its result"} value={part.output} />;
  if (isInlineImage(part.url)) return <img class="value-image" src={part.url} alt={part.filename ?? "Attachment"} />;
  const name = part.filename ?? { image_url: "An image", audio_url: "A sound", file: "A file" }[part.type];
  if (part.url.startsWith("data:")) {
    return (
      <a href={part.url} download={part.filename ?? "attachment"}>
        <Marked text={name} />
      </a>
    );
  }
  return (
    <div>
      <i class="quiet">
        <Marked text={name} />, which this page does not load
      </i>
      <Text text={part.url} />
    </div>
  );
}

function Labelled({ label, value }: { readonly label: string; readonly value: Json }): VNode {
  return (
    <div>
      <i class="quiet">
        <Marked text={label} />
      </i>
      <Text text={typeof value === "string" ? value : JSON.stringify(value, undefined, 2)} />
    </div>
  );
}
