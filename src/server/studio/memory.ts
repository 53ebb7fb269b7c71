/** What is remembered of an owner, for the staff to read and to delete. */
import type { Memory, MemoryOwner } from "../../memory/index.ts";
import { record, text } from "../../util/index.ts";
import type { App, RouteContext } from "../app.ts";
import { badRequest } from "../http-error.ts";
import { readJson } from "../request.ts";
import { filterOf } from "../run-filter.ts";
import type { Service } from "../service.ts";

const LISTED = 100;

export type MemoryPage = Awaited<ReturnType<Memory["list"]>>;

export function addMemory(app: App, { store, limits }: Service): void {
  const open = async (): Promise<Memory> => (await import("../../memory/index.ts")).memory({ store });

  app.get("/studio/api/memory", async (context) => {
    const [memory, whose, { search: query }] = [await open(), ownerOf(context), context.req.query()];
    const listed = await memory.list({ ...whose, limit: LISTED });
    const messages = query ? await memory.search({ ...whose, query, limit: LISTED }) : listed.messages;
    return Response.json({ ...listed, messages } satisfies MemoryPage);
  });

  app.post("/studio/api/memory/forget", async (context) => {
    const { fact, message, all } = await readJson(context.req.raw, limits.maxBodyBytes);
    const { id, session } = record(message);
    const ofMessage = text(id) ? { message: { id: text(id), session: text(session) || undefined } } : undefined;
    const what = text(fact) ? { fact: text(fact) } : ofMessage;
    if (!what && all !== true)
      throw badRequest('Send a "fact", a "message" with its id and session, or { "all": true }.');
    await (await open()).forget({ ...ownerOf(context), ...what });
    return new Response(null, { status: 204 });
  });
}

function ownerOf({ req, var: { caller } }: RouteContext): MemoryOwner {
  const { owner, tenant } = filterOf(caller, req.query());
  if (owner === undefined) throw badRequest("Name an owner, as in ?owner=ann.");
  return { owner, tenant };
}
