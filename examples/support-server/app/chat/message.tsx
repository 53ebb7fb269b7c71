import type { ReactNode } from "react";
import Markdown from "react-markdown";
import remarkBreaks from "remark-breaks";
import remarkGfm from "remark-gfm";
import type { SupportMessage } from "./use-support-chat.ts";

type Part = SupportMessage["parts"][number];
type Call = Extract<Part, { type: `tool-${string}` }>;

const CALL_NAMES: Readonly<Record<string, string>> = {
  "tool-list_orders": "Look up orders",
  "tool-refund": "Refund",
  "tool-remind": "Reminder",
  "tool-transfer_to_billing": "Transfer to billing",
  "tool-transfer_to_support": "Transfer to support",
};

export function Message({ message }: { message: SupportMessage }): ReactNode {
  const problem = message.metadata?.problem;
  return (
    <article className={message.role}>
      {message.parts.map((part, index) =>
        part.type === "text" && message.role === "assistant" ? (
          <Reply key={index} text={part.text} />
        ) : (
          <MessagePart key={index} part={part} />
        ),
      )}
      {problem && <p className="note problem">{problem}</p>}
    </article>
  );
}

/** HTML stays text. A picture is left out, as its address could carry the chat to another site. */
function Reply({ text }: { text: string }): ReactNode {
  return (
    <div className="bubble markdown">
      <Markdown remarkPlugins={[remarkGfm, remarkBreaks]} disallowedElements={["img"]}>
        {text}
      </Markdown>
    </div>
  );
}

/** React escapes the text, so nothing that a model or a user writes becomes markup. */
function MessagePart({ part }: { part: Part }): ReactNode {
  if (part.type === "text") return <p className="bubble">{part.text}</p>;
  if (part.type === "data-wait") {
    const { deadline, isOver } = part.data;
    if (isOver || deadline === undefined) return null;
    const time = new Date(deadline).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
    return <p className="note waiting">Timer set for {time}</p>;
  }
  if (!isCall(part)) return null;
  return (
    <p className={part.state === "approval-requested" ? "note waiting" : "note"}>
      {CALL_NAMES[part.type] ?? part.type}: {describe(part)}
    </p>
  );
}

function isCall(part: Part): part is Call {
  return part.type.startsWith("tool-");
}

function describe(call: Call): string {
  switch (call.state) {
    case "approval-requested":
      return "waiting for staff";
    case "output-denied":
      return "denied by staff";
    case "output-error":
      return call.errorText;
    case "output-available":
      // Staff may have changed the amount, so it is the result that says what was paid.
      return call.type === "tool-refund" ? String(call.output) : "done";
    default:
      return "under way";
  }
}
