import { type Agent, AgentLiteError, type Store, toChatResponse } from "agentlite";
import { z } from "zod";
import type { Deps, Shop } from "./agent.ts";

const Chat = z.object({ message: z.string().trim().min(1).max(4000) });
const Verdict = z.object({
  runId: z.string(),
  waitId: z.string(),
  approved: z.boolean(),
  reason: z.string().optional(),
});

export interface Services {
  readonly agent: Agent<Deps>;
  readonly store: Store;
  readonly shop: Shop;
}

/** The `x-user` header stands in for your own sign-in, and only the user `staff` may approve. */
export async function route(request: Request, { agent, store, shop }: Services): Promise<Response> {
  const user = request.headers.get("x-user");
  const action = `${request.method} ${new URL(request.url).pathname}`;
  if (!user) return refuse(401, "Send an x-user header.");
  if (action.endsWith("/approvals") && user !== "staff") return refuse(403, "Only staff see approvals.");
  try {
    switch (action) {
      case "POST /chat": {
        const { message } = Chat.parse(await request.json());
        return toChatResponse(
          agent.start(message, { store, session: user, deps: { user, shop }, budget: { maxTokens: 50_000 } }),
        );
      }
      case "GET /chat":
        return Response.json((await store.getSession(user)) ?? []);
      case "GET /approvals": {
        const runs = await Promise.all((await store.listRuns({ status: "paused" })).map(({ id }) => store.getRun(id)));
        return Response.json(
          runs.flatMap((run) => run?.waits.map((wait) => ({ runId: run.id, user: run.session, wait })) ?? []),
        );
      }
      case "POST /approvals": {
        const { runId, waitId, ...decision } = Verdict.parse(await request.json());
        const customer = (await store.getRun(runId))?.session;
        if (!customer) return refuse(404, "There is no such run.");
        if (!(await store.decide(runId, waitId, decision))) return refuse(409, "That was already decided otherwise.");
        return Response.json({ answer: await agent.resume(runId, { store, deps: { user: customer, shop } }) });
      }
      default:
        return refuse(404, "The routes are /chat and /approvals.");
    }
  } catch (error) {
    if (error instanceof z.ZodError) return refuse(400, z.prettifyError(error));
    if (error instanceof SyntaxError) return refuse(400, "The body must be JSON.");
    if (error instanceof AgentLiteError) return refuse(409, error.message);
    throw error;
  }
}

function refuse(status: number, error: string): Response {
  return Response.json({ error }, { status });
}
