/** The programs to choose from, and the earlier chats with the one that is chosen. */
import type { VNode } from "preact";
import type { About, ChatsPage } from "../../../server/internal.ts";
import { useApi } from "../api.ts";
import { linkTo } from "../place.ts";
import { Problem } from "../states.tsx";
import { Time } from "../time.tsx";

const REFRESH_MS = 3000;

export type Program = About["programs"][number];

interface Props {
  readonly programs: readonly Program[];
  readonly program: Program;
  readonly chatId: string | undefined;
  readonly onChosen: () => void;
}

export function Sidebar({ programs, program, chatId, onChosen }: Props): VNode {
  return (
    <div class="chat-list stack">
      <nav aria-label="Programs">
        <h2>Programs</h2>
        {programs.map(({ name, kind }) => (
          <a key={name} href={linkTo(["chat", name])} aria-current={name === program.name} onClick={onChosen}>
            <span>{name}</span> <small class="quiet">{kind}</small>
          </a>
        ))}
      </nav>
      {chatId && <Chats name={program.name} chatId={chatId} onChosen={onChosen} />}
    </div>
  );
}

function Chats({ name, chatId, onChosen }: { name: string; chatId: string; onChosen: () => void }): VNode {
  const { data, error } = useApi<ChatsPage>(`/agents/${encodeURIComponent(name)}/chat`, { everyMs: REFRESH_MS });
  return (
    <nav aria-label="Your chats">
      <h2>Your chats</h2>
      {data?.chats.map(({ id, title, updatedAt }) => (
        <a key={id} href={linkTo(["chat", name, id])} aria-current={id === chatId} onClick={onChosen}>
          <span>{title}</span>{" "}
          <small class="quiet">
            <Time at={updatedAt} />
          </small>
        </a>
      ))}
      {data?.chats.length === 0 && <p class="quiet">None yet.</p>}
      {!data && !error && <p class="quiet">Loading…</p>}
      {!error?.isPassing && <Problem error={error} />}
    </nav>
  );
}
