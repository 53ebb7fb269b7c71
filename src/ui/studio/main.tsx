import { render, type VNode } from "preact";
import { useEffect } from "preact/hooks";
import { ThemeButton } from "../report/page/index.ts";
import type { About } from "../../server/internal.ts";
import { useApi } from "./api.ts";
import { ChatView } from "./chat/chat-view.tsx";
import { EvalsView } from "./evals/evals-view.tsx";
import { CompareView } from "./fork/compare-view.tsx";
import { InboxCount, InboxView } from "./inbox/inbox-view.tsx";
import { MemoryView } from "./memory/memory-view.tsx";
import { linkTo, usePlace } from "./place.ts";
import { RunPage } from "./runs/run-page.tsx";
import { RunsView } from "./runs/runs-view.tsx";
import { Empty, WhenLoaded } from "./states.tsx";
import type { View } from "./views.ts";

/** The tabs are in this order. */
const VIEWS: readonly View[] = [
  { name: "runs", title: "Runs", component: RunsView },
  { name: "run", title: "Run", component: RunPage, under: "runs" },
  { name: "compare", title: "Fork", component: CompareView, under: "runs" },
  { name: "inbox", title: "Waiting", component: InboxView, marker: InboxCount },
  { name: "chat", title: "Chat", component: ChatView },
  { name: "memory", title: "Memory", component: MemoryView },
  { name: "evals", title: "Evals", component: EvalsView },
];

function Studio(): VNode {
  const {
    path: [name = "runs", ...path],
    query,
  } = usePlace();
  const about = useApi<About>("/studio/api/about");
  const view = VIEWS.find((each) => each.name === name);
  useEffect(() => {
    document.title = `${view?.title ?? "Not found"} · AgentLite`;
  }, [view]);
  return (
    <>
      <header class="top">
        <a class="brand" href={linkTo([])}>
          AgentLite
        </a>
        <nav aria-label="Views">
          {VIEWS.filter((each) => !each.under && (each.name !== "evals" || about.data?.tenant === undefined)).map(
            ({ name: tab, title, marker: Marker }) => (
              <a key={tab} href={linkTo([tab])} aria-current={tab === (view?.under ?? name) ? "page" : undefined}>
                {title}
                {Marker && about.data && <Marker />}
              </a>
            ),
          )}
        </nav>
        <ThemeButton />
      </header>
      <main>
        <WhenLoaded loaded={about}>
          {(data) =>
            view ? (
              <view.component key={[name, ...path].join("/")} place={{ path, query }} about={data} />
            ) : (
              <Empty title="There is no such page">Choose one above.</Empty>
            )
          }
        </WhenLoaded>
      </main>
    </>
  );
}

// The token has become a cookie, and must not be in the links that people copy.
history.replaceState(null, "", location.pathname + location.hash);
render(<Studio />, document.body);
