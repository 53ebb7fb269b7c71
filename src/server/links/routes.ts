/** The routes of signed links. They take no sign-in. Opening one answers nothing, as mail scanners open links. */

import { needsPerson } from "../../core/internal.ts";
import type { Decision, RunDetails, Wait } from "../../index.ts";
import { isUnfinished } from "../../runs/internal.ts";
import type { FoldedWait } from "../../views/internal.ts";
import type { App, RouteContext } from "../app.ts";
import { HttpError } from "../http-error.ts";
import type { LinkOptions } from "../options.ts";
import { readText } from "../request.ts";
import type { Service } from "../service.ts";
import { answeredPage, askingPage, refusalPage } from "./page.ts";
import { type LinkClaims, readToken } from "./signed-link.ts";

const MAX_FORM_BYTES = 100_000;

interface Opened {
  readonly claims: LinkClaims;
  readonly run: RunDetails;
  readonly wait: Wait;
}

export function addLinkRoutes(app: App, service: Service, options: LinkOptions): void {
  const route =
    (respond: (opened: Opened, request: Request) => Response | Promise<Response>) =>
    async ({ req }: RouteContext): Promise<Response> => {
      try {
        return await respond(await open(service, readToken(req.param("token") ?? "", options)), req.raw);
      } catch (error) {
        return refusalPage(service.explain(error));
      }
    };

  app.get(
    "/links/:token",
    route(({ claims, run, wait }) => askingPage({ program: run.name, wait, by: claims.by })),
  );

  app.post(
    "/links/:token",
    route(async ({ claims, wait }, request) => {
      const { runId, waitId, by } = claims;
      const decision = decisionIn(new URLSearchParams(await readText(request, MAX_FORM_BYTES)), wait);
      const stands = await service.inside.decide(runId, { waitId, decision, by }, await service.redactorsFor(runId));
      await service.runner.wake(runId);
      const standing = (await service.inside.run(runId))?.fold.waits.get(waitId);
      if (!stands || standing?.by !== by) throw noLongerOpen(standing);
      return answeredPage(decision, by);
    }),
  );
}

async function open({ store, inside }: Service, claims: LinkClaims | undefined): Promise<Opened> {
  if (!claims)
    throw new HttpError(
      403,
      "invalid_link",
      "This link is not valid. Check that you have all of it, or ask for a new one.",
    );
  const now = store.clock.now();
  if (now >= claims.expiresAt) throw new HttpError(410, "link_expired", "This link has expired. Ask for a new one.");
  const run = await store.getRun(claims.runId);
  if (run?.createdAt !== claims.createdAt) throw noLongerOpen(undefined);
  const asked = (await inside.run(run.id))?.fold.waits.get(claims.waitId);
  const isOpen =
    asked?.isOpen && needsPerson(asked.wait) && isUnfinished(run) && now < (asked.wait.deadline ?? Infinity);
  if (!isOpen) throw noLongerOpen(asked);
  return { claims, run, wait: asked.wait };
}

function noLongerOpen(asked: FoldedWait | undefined): HttpError {
  const { decision } = asked ?? {};
  if (decision === undefined)
    return new HttpError(
      410,
      "wait_ended",
      "This request has been withdrawn, or its time has run out. Nothing is needed from you.",
    );
  const verb = typeof decision !== "object" ? "answered" : decision.approved ? "approved" : "denied";
  return new HttpError(
    410,
    "already_decided",
    `This request has already been ${verb}. Nothing more is needed from you.`,
  );
}

function decisionIn(form: URLSearchParams, { kind }: Wait): Decision {
  const answer = form.get("answer") ?? "";
  if (kind === "question" && answer.trim()) return answer;
  if (answer === "approve" || answer === "deny")
    return { approved: answer === "approve", reason: form.get("reason")?.trim() || undefined };
  throw new HttpError(400, "invalid_decision", "The form had no answer. Open the link again, and give one.");
}
