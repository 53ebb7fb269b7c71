/** One chat, with the steps of one of its replies beside it. */
import type { ComponentChildren, VNode } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { ChatPage } from "../../../server/internal.ts";
import { useApi } from "../api.ts";
import { changeQuery, linkTo, type Query } from "../place.ts";
import { Empty, WhenLoaded } from "../states.tsx";
import { Composer } from "./composer.tsx";
import { ExchangeView } from "./exchange-view.tsx";
import type { Program } from "./sidebar.tsx";
import { Steps } from "./steps.tsx";

const WORKING_MS = 150;
const IDLE_MS = 2000;
/** A reader who is this near the end is following it. */
const NEAR_END_PX = 60;

interface Props {
  readonly program: Program;
  readonly id: string;
  readonly query: Query;
  readonly onShowSteps: () => void;
}

export function Conversation({ program: { name, description }, id, query, onShowSteps }: Props): VNode {
  const [everyMs, setEveryMs] = useState(IDLE_MS);
  const chat = useApi<ChatPage>(`/studio/api/chats/${encodeURIComponent(name)}/${encodeURIComponent(id)}`, { everyMs });
  const { exchanges = [], canStop = false } = chat.data ?? {};
  const isWorking = exchanges.some(({ status }) => ["running", "queued", "due"].includes(status));
  useEffect(() => setEveryMs(isWorking ? WORKING_MS : IDLE_MS), [isWorking]);

  const queued = exchanges.flatMap(({ status, message }) => (status === "queued" ? (message ?? []) : []));
  const begun = exchanges.filter(({ status }) => status !== "queued");
  const chosen = begun.findLast(({ runId }) => runId === query.run) ?? begun.at(-1);
  const [timesSent, setTimesSent] = useState(0);
  const onSent = (): void => {
    setTimesSent((count) => count + 1);
    if (query.run ?? query.step) changeQuery({ run: undefined, step: undefined });
    chat.reload();
  };
  const showSteps = (run: string, step?: string): void => {
    changeQuery({ run, step });
    onShowSteps();
  };
  return (
    <>
      <section class="chat-main" aria-label="Conversation">
        <header class="chat-head">
          <h1>{name}</h1>
          <a class="button" href={linkTo(["chat", name])}>
            New chat
          </a>
        </header>
        <Following timesSent={timesSent}>
          <WhenLoaded loaded={chat}>
            {() =>
              exchanges.length === 0 ? (
                <Empty title={`Chat with ${name}`}>{description ?? "Write a message below to begin."}</Empty>
              ) : (
                exchanges.map((exchange) => (
                  <ExchangeView
                    key={exchange.id}
                    exchange={exchange}
                    isChosen={exchange.runId === chosen?.runId}
                    onShowSteps={(step) => showSteps(exchange.runId, step)}
                    onAnswered={chat.reload}
                  />
                ))
              )
            }
          </WhenLoaded>
        </Following>
        <Composer name={name} chatId={id} canStop={canStop} queued={queued} onSent={onSent} onStopped={chat.reload} />
      </section>
      <Steps runId={chosen?.runId} status={chosen?.status} stepKey={query.step} />
    </>
  );
}

/** Keeps the end in view as it grows, unless the reader has scrolled up since they last sent a message. */
function Following({ timesSent, children }: { timesSent: number; children: ComponentChildren }): VNode {
  const log = useRef<HTMLDivElement>(null);
  const isFollowing = useRef(true);
  useLayoutEffect(() => {
    isFollowing.current = true;
  }, [timesSent]);
  useLayoutEffect(() => {
    if (isFollowing.current) log.current?.scrollTo(0, log.current.scrollHeight);
  });
  return (
    <div
      ref={log}
      class="chat-log"
      role="log"
      aria-label="Messages"
      tabIndex={0}
      onScroll={({ currentTarget: { scrollHeight, scrollTop, clientHeight } }) => {
        isFollowing.current = scrollHeight - scrollTop - clientHeight < NEAR_END_PX;
      }}
    >
      {children}
    </div>
  );
}
