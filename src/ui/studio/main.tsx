import { render, type VNode } from "preact";
import { useEffect } from "preact/hooks";
import { ProblemsView } from "./problems/problems-view.tsx";
import { Shell } from "../report/page/index.ts";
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
  { name: "problems", title: "Problems", component: ProblemsView },
  { name: "chat", title: "Chat", component: ChatView },
  { name: "memory", title: "Memory", component: MemoryView },
  { name: "evals", title: "Evals", component: EvalsView },
];

/** A tab leads back to where the reader left it. */
const lastLinks = new Map<string, string>();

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
  const shown = VIEWS.filter((each) => !each.under && (each.name !== "evals" || about.data?.tenant === undefined));
  if (view && !view.under) lastLinks.set(name, location.hash);
  const tabs = shown.map(({ name: tab, title, marker: Marker }) => {
    const isCurrent = tab === (view?.under ?? name);
    return (
      <a
        key={tab}
        href={(tab !== name && lastLinks.get(tab)) || linkTo([tab])}
        aria-current={isCurrent ? "page" : undefined}
      >
        {title}
        {Marker && about.data && <Marker />}
      </a>
    );
  });
  return (
    <Shell place={linkTo([name, ...path], { after: query.after })} nav={tabs}>
      <WhenLoaded loaded={about}>
        {(data) =>
          view ? (
            <view.component key={[name, ...path].join("/")} place={{ path, query }} about={data} />
          ) : (
            <Empty title="There is no such page">Choose one above.</Empty>
          )
        }
      </WhenLoaded>
    </Shell>
  );
}

// The token has become a cookie, and must not be in the links that people copy.
history.replaceState(null, "", location.pathname + location.hash);
render(<Studio />, document.getElementById("page")!);
