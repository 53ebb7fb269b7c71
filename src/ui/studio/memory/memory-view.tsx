/** What the agents remember of one owner. */
import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";
import type { MemoryPage } from "../../../server/internal.ts";
import { api, useAction, useApi } from "../api.ts";
import { Dialog } from "../dialog.tsx";
import { linkTo, type Query, searchOf } from "../place.ts";
import { Empty, Problem, WhenLoaded } from "../states.tsx";
import { TextFilter } from "../text-filter.tsx";
import { Time } from "../time.tsx";
import type { ViewProps } from "../views.ts";

/** What is about to be deleted. */
interface Doomed {
  readonly text: string;
  readonly body: object;
}

export function MemoryView({ place: { query }, about }: ViewProps): VNode {
  return (
    <div class="page stack">
      <h1>Memory</h1>
      <div class="filters">
        {about.tenant === undefined && <TextFilter name="tenant" label="Tenant" hint="none" query={query} />}
        <TextFilter name="owner" label="Owner" hint="a name" query={query} />
        <TextFilter name="search" label="Search" query={query} />
      </div>
      {query.owner ? (
        <Remembered query={query} />
      ) : (
        <Empty title="Name an owner">What the agents remember of them appears here.</Empty>
      )}
    </div>
  );
}

function Remembered({ query: { owner, tenant, search } }: { readonly query: Query }): VNode {
  const page = useApi<MemoryPage>(`/studio/api/memory${searchOf({ owner, tenant, search })}`);
  const [doomed, setDoomed] = useState<Doomed>();
  const deletion = useAction();
  const remove = async ({ body }: Doomed): Promise<void> => {
    await api(`/studio/api/memory/forget${searchOf({ owner, tenant })}`, { body });
    setDoomed(undefined);
    page.reload();
  };
  return (
    <WhenLoaded loaded={page}>
      {({ facts, messages }) =>
        facts.length + messages.length === 0 ? (
          <Empty title={search ? "Nothing fits that search" : "Nothing is remembered of this owner"} />
        ) : (
          <>
            {facts.length > 0 && <h2>Facts</h2>}
            {facts.map((fact) => (
              <Item key={fact.id} {...fact} onDelete={() => setDoomed({ text: fact.text, body: { fact: fact.id } })}>
                Kept from their message
              </Item>
            ))}
            {messages.length > 0 && <h2>{search ? "Messages that fit" : "Last messages"}</h2>}
            {messages.map(({ id, session, role, name, text, at }) => (
              <Item
                key={`${session} ${id}`}
                {...{ session, text, at }}
                onDelete={() => setDoomed({ text, body: { message: { id, session } } })}
              >
                {name ?? (role === "user" ? "The user" : "The agent")}
              </Item>
            ))}
            <div>
              <button
                type="button"
                onClick={() => setDoomed({ text: `All that is remembered of ${owner}`, body: { all: true } })}
              >
                Delete all…
              </button>
            </div>
            {doomed && (
              <Dialog title="Delete from memory?" onClose={() => setDoomed(undefined)}>
                <p class="prose">{doomed.text.slice(0, 500)}</p>
                <p class="quiet">The agents will no longer recall it. The chats themselves stay.</p>
                <Problem error={deletion.error} />
                <button type="button" disabled={deletion.isBusy} onClick={() => deletion.run(() => remove(doomed))}>
                  Delete for good
                </button>
              </Dialog>
            )}
          </>
        )
      }
    </WhenLoaded>
  );
}

interface ItemProps {
  readonly text: string;
  readonly at: number;
  readonly session?: string;
  readonly onDelete: () => void;
  readonly children: ComponentChildren;
}

function Item({ text, at, session, onDelete, children }: ItemProps): VNode {
  return (
    <article class="card stack">
      <p class="prose">{text}</p>
      <div class="row quiet">
        <span>
          {children}, <Time at={at} />
        </span>
        {session !== undefined && <a href={linkTo(["runs"], { session })}>Its chat</a>}
        <button type="button" onClick={onDelete}>
          Delete…
        </button>
      </div>
    </article>
  );
}
