/** Chats with an agent at `#/chat/AGENT/ID`, and starts a graph at `#/chat/GRAPH`. */
import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { linkTo } from "../place.ts";
import { Empty } from "../states.tsx";
import type { ViewProps } from "../views.ts";
import { Conversation } from "./conversation.tsx";
import { GraphForm } from "./graph-form.tsx";
import { newId } from "./ids.ts";
import { Sidebar } from "./sidebar.tsx";

/** A narrow window has room for one of them at a time. */
type Pane = "list" | "main" | "steps";

export function ChatView({ place, about: { programs } }: ViewProps): VNode | null {
  const [name = programs[0]?.name, id] = place.path;
  const program = programs.find((each) => each.name === name);
  const [pane, setPane] = useState<Pane>("main");
  const needsId = program?.kind === "agent" && id === undefined;
  useEffect(() => {
    if (needsId) location.replace(linkTo(["chat", program.name, newId()]));
  }, [needsId, program]);

  if (programs.length === 0) {
    return (
      <Empty title="There is no agent to chat with">
        The studio has a store but no program, so it can only read runs and answer them. Start it with{" "}
        <code>agentlite studio --module FILE</code>, where the file exports your agent or graph.
      </Empty>
    );
  }
  if (!program) {
    return (
      <Empty title={`This server has no program "${name}"`}>
        <a href={linkTo(["chat"])}>See those that it has</a>
      </Empty>
    );
  }
  if (needsId) return null;

  const chatId = program.kind === "agent" ? id : undefined;
  const panes: Partial<Record<Pane, string>> = chatId
    ? { list: "Chats", main: "Conversation", steps: "Steps" }
    : { list: "Programs", main: "Form" };
  return (
    <div class={`chat shows-${pane}`}>
      <div class="chat-panes" role="group" aria-label="Show">
        {(["list", "main", "steps"] as const)
          .filter((each) => panes[each])
          .map((each) => (
            <button key={each} type="button" aria-pressed={each === pane} onClick={() => setPane(each)}>
              {panes[each]}
            </button>
          ))}
      </div>
      <Sidebar programs={programs} program={program} chatId={chatId} onChosen={() => setPane("main")} />
      {chatId ? (
        <Conversation program={program} id={chatId} query={place.query} onShowSteps={() => setPane("steps")} />
      ) : (
        <GraphForm program={program} />
      )}
    </div>
  );
}
