/** What the studio reads in order to chat with an agent, or to start a graph. */
import type { Json } from "../../index.ts";
import { ourMetadata } from "../../runner/internal.ts";
import type { App } from "../app.ts";
import type { ChatSummary } from "../chat-list.ts";
import { Chat } from "../chat.ts";
import type { Service } from "../service.ts";
import { readConversation } from "./conversation.ts";

const MAX_RUNS_FOR_INPUT = 20;

export interface ChatsPage {
  /** The caller's own, with the one that had the last message first. */
  readonly chats: readonly ChatSummary[];
}

export interface GraphPage {
  /** The first state of the graph's last run. */
  readonly lastInput?: Json;
}

export function addChatPages(app: App, service: Service): void {
  const { store } = service;

  app.get("/studio/api/chats/:name/:id", async ({ req, var: { caller } }) => {
    const chat = new Chat(service, { caller, name: req.param("name"), id: req.param("id") });
    return Response.json(await readConversation(service, chat));
  });

  app.get("/studio/api/graphs/:name", async ({ req, var: { caller } }) => {
    const name = req.param("name");
    const runs = await store.listRuns({
      tenant: caller.tenant,
      program: service.program(name).name,
      limit: MAX_RUNS_FOR_INPUT,
    });
    for (const { id } of runs.filter(({ kind }) => kind === "graph")) {
      const run = await store.getRun(id);
      // Graphs that were given no name of their own all have the same one.
      const isOwn = run !== undefined && (ourMetadata(run)?.served ?? name) === name;
      if (isOwn) return Response.json({ lastInput: run.input } satisfies GraphPage);
    }
    return Response.json({} satisfies GraphPage);
  });
}
