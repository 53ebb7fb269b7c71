/** The routes under /runs: list, follow, answer, signal, rate, cancel, resume and fork. */
import type { Decision, Json, JsonObject, Quota, RunDetails } from "../index.ts";
import { errorCode, errorMessage, redactJson } from "../core/internal.ts";
import { randomId } from "../util/index.ts";
import { ourMetadata } from "../runner/internal.ts";
import { nameForIds } from "./access.ts";
import type { App, RouteContext } from "./app.ts";
import { type Events, events, eventStream } from "./event-stream.ts";
import { badRequest, HttpError } from "./http-error.ts";
import { checkContentType, checkedId, parseBody, readJson, readText } from "./request.ts";
import { filterOf, ratingOf, runIdOf, seqOf } from "./run-filter.ts";
import { hashOf, type Service } from "./service.ts";
import { whyNoModel } from "./studio/run-pages.ts";

const MAX_COMMENT_CHARS = 2000;

export function addRunRoutes(app: App, service: Service): void {
  const { store } = service;
  const bodyOf = ({ req }: RouteContext): Promise<Record<string, unknown>> =>
    readJson(req.raw, service.limits.maxBodyBytes);
  const runOf = (context: RouteContext): Promise<RunDetails> => service.find(context.var.caller, runIdOf(context));
  const runForAdmin = async (context: RouteContext): Promise<RunDetails> => {
    const run = await runOf(context);
    if (context.var.caller.isAdmin === true) return run;
    throw new HttpError(403, "admin_only", "Only an admin may do this.");
  };
  const onError = (error: unknown): Events => events([{ type: "error", message: service.explain(error).message }]);

  app.post("/agents/:name/runs", async (context) => {
    const { caller } = context.var;
    const name = context.req.param("name");
    const { input, id = randomId() } = await bodyOf(context);
    if (input === undefined)
      throw badRequest('Send { "input": … }: a prompt for an agent, or a first state for a graph.');
    const runId = `run_${hashOf(nameForIds(caller), name, checkedId("The id", id))}`;
    // `readJson` has passed it.
    await service.start({ caller, name, runId, input: service.inputOfTask(name, input as Json) });
    return Response.json({ id: runId }, { status: 202 });
  });

  app.get("/runs", async (context) => {
    const { caller } = context.var;
    const filter = filterOf(caller, context.req.query());
    if (filter.after !== undefined) await service.find(caller, filter.after);
    const runs = await service.list(caller, filter);
    if (filter.status !== "paused") return Response.json({ runs });
    const withWaits = runs.map(async (run) => ({
      ...run,
      waits: (await store.getRun(run.id))?.waits ?? [],
      otherCalls: await service.inside.otherCalls(run),
    }));
    return Response.json({ runs: await Promise.all(withWaits) });
  });

  app.get("/runs/:id", async (context) => {
    const run = await runOf(context);
    const { error: _error, problems: _problems, metadata: _metadata, ...forOwner } = run;
    return Response.json(context.var.caller.isAdmin === true ? run : forOwner);
  });

  app.get("/runs/:id/events", async (context) => {
    const { id } = await runOf(context);
    async function* write(signal: AbortSignal): AsyncGenerator<Events> {
      for await (const updates of service.feed.run(id, signal)) yield events(updates);
    }
    return eventStream({ write, onError });
  });

  app.get("/runs/:id/records", async (context) => {
    const { id } = await runForAdmin(context);
    const after = seqOf(context.req.query("after"));
    return Response.json({ records: await store.getRecords(id, { after }) });
  });

  app.post("/runs/:id/answer", async (context) => {
    const { waitId, decision } = await bodyOf(context);
    if (typeof waitId !== "string" || decision === undefined) {
      throw badRequest(
        'Send { "waitId": …, "decision": … }. A decision is true, false, { approved, reason, arguments } or text.',
      );
    }
    // The store checks that the decision fits its wait.
    const { isRepeat } = await service.answer(
      context.var.caller,
      runIdOf(context),
      new Map([[waitId, decision as Decision]]),
    );
    return Response.json({ status: "answered", isRepeat });
  });

  app.post("/runs/:id/signal", async (context) => {
    const run = await runForAdmin(context);
    const { channel, value, id } = await bodyOf(context);
    const options = id === undefined ? {} : { id: checkedId("The id", id) };
    // `readJson` has passed the value.
    const redacted = redactJson(await service.redactorsFor(run.id), value as Json);
    await store.send(run.id, checkedId("The channel", channel), redacted, options).catch(blameRequest);
    await service.runner.wake(run.id);
    return Response.json({ status: "sent" });
  });

  app.post("/runs/:id/feedback", async (context) => {
    const { id } = await runOf(context);
    const { rating, comment } = await bodyOf(context);
    if (comment !== undefined && (typeof comment !== "string" || comment.length > MAX_COMMENT_CHARS))
      throw badRequest(`comment must be text of up to ${MAX_COMMENT_CHARS} characters.`);
    // The reply to a message that has steered a run is that run's.
    const { hostId: runId = id } = (await service.inside.hostOf(await service.inside.row(id))) ?? {};
    const redacted = redactJson(await service.redactorsFor(runId), comment);
    await service.inside.addFeedback(runId, {
      rating: ratingOf("rating", rating),
      comment: redacted || undefined,
      by: context.var.caller.owner,
    });
    return Response.json({ status: "recorded" });
  });

  app.post("/runs/:id/cancel", async (context) => {
    const { id } = await runOf(context);
    await service.cancel(id);
    return Response.json({ status: (await store.getRun(id))?.status ?? "stopped" });
  });

  app.post("/runs/:id/resume", async (context) => {
    const run = await runForAdmin(context);
    const body = await readText(context.req.raw, service.limits.maxBodyBytes);
    const { quota } = body === "" ? {} : parseBody(body);
    if (quota !== undefined) checkContentType(context.req.raw);
    // A tenant's own admin does not get to raise what the tenant may spend.
    const caller = context.get("caller");
    if (quota !== undefined && caller.tenant !== undefined)
      throw new HttpError(403, "forbidden", "Only an admin of all tenants may give a run another quota.");
    // The runner checks its shape.
    if (run.status !== "done")
      await service.runner.resume(run.id, { quota: quota as Quota | undefined }).catch(blameRequest);
    return Response.json({ id: run.id }, { status: 202 });
  });

  app.post("/runs/:id/fork", async (context) => {
    const run = await runForAdmin(context);
    const { at, value, model, asksFirst = true } = await bodyOf(context);
    if (typeof at !== "string")
      throw badRequest('Send { "at": "turn-1/tool-1" }, with a "value" to change that step\'s result.');
    if (typeof asksFirst !== "boolean") throw badRequest("asksFirst must be true or false.");
    checkCanFork(run, model, service);
    const metadata = model === undefined ? undefined : withForkModel(run, model, service);
    // `readJson` has passed the value.
    const options = { at, value: value as Json | undefined, asksFirst, metadata };
    const forkId = await store.forkRun(run.id, options).catch(blameRequest);
    // The fork is listed as soon as it exists, so somebody may have cancelled it already.
    await service.runner.resume(forkId, { keepsCancel: true });
    return Response.json({ id: forkId }, { status: 202 });
  });
}

/** This comes first, so that a refusal leaves no fork behind. */
function checkCanFork(run: RunDetails, model: unknown, service: Service): void {
  if (!service.runner.canRun(run))
    throw new HttpError(409, "not_served", "This server lacks that run's program. Fork it where it was begun.");
  const why = model === undefined ? whyNoModel(service, run) : undefined;
  if (why) throw new HttpError(409, "not_served", `${why} Choose another model.`);
}

/** The model's name is stored with the fork, so that it holds after a pause or a restart. */
function withForkModel(run: RunDetails, model: unknown, { models, agents }: Service): JsonObject {
  if (typeof model === "string" && models.has(model)) {
    // Only this server knows the name, so a fork of the user's own run becomes the server's.
    const ours = ourMetadata(run) ?? { served: Object.keys(agents).find((name) => agents[name]!.name === run.name) };
    return { ...run.metadata, agentlite: { ...ours, forkModel: model } };
  }
  const known = [...models.keys()].join(", ") || "none";
  throw badRequest(`This server has no such model. It has ${known}, and createHandler takes more as \`models\`.`);
}

/** For a call whose options all came from the request. */
function blameRequest(error: unknown): never {
  throw errorCode(error) === "invalid_option" ? badRequest(errorMessage(error)) : error;
}
