/** The studio's page, and what it asks for beside the routes under /runs. */
import { isAgent } from "../../runner/internal.ts";
import type { App } from "../app.ts";
import { HttpError } from "../http-error.ts";
import type { Service } from "../service.ts";
import { addAnswers } from "./answers.ts";
import { addChatPages } from "./chat-pages.ts";
import { addEvals } from "./evals.ts";
import { addInbox } from "./inbox.ts";
import { addMemory } from "./memory.ts";
import { addProblems } from "./problems.ts";
import { addRunPages } from "./run-pages.ts";

export interface About {
  /** What this server can run. With none, it can only read and answer. */
  readonly programs: readonly {
    readonly name: string;
    readonly kind: "agent" | "graph";
    readonly description?: string;
  }[];
  /** What a fork can be tried on. */
  readonly models: readonly string[];
  /** Set for an admin of one tenant. */
  readonly tenant?: string;
}

export function addStudioRoutes(app: App, service: Service): void {
  app.get("/studio", async () => (await import("./page.ts")).studioPage());

  // The studio shows every owner's prompts and errors.
  app.use("/studio/api/*", async ({ var: { caller } }, next) => {
    if (caller.isAdmin !== true)
      throw new HttpError(403, "admin_only", "The studio is for admins. Have `authenticate` give isAdmin: true.");
    await next();
  });
  app.get("/studio/api/about", ({ var: { caller } }) => {
    const programs = Object.entries(service.agents).map(
      ([name, program]) =>
        ({ name, kind: isAgent(program) ? "agent" : "graph", description: program.description }) as const,
    );
    return Response.json({ programs, models: [...service.models.keys()], tenant: caller.tenant } satisfies About);
  });
  addRunPages(app, service);
  addInbox(app, service);
  addAnswers(app, service);
  addProblems(app, service);
  addChatPages(app, service);
  addMemory(app, service);
  addEvals(app, service);
}
