/** The routes of OpenAI's Chat Completions. The model is an agent's name, and each request is one stored run. */
import { errorCode } from "../../core/internal.ts";
import { nameForIds } from "../access.ts";
import type { App } from "../app.ts";
import { readChatBody } from "../chat-body.ts";
import { type Events, events, eventStream } from "../event-stream.ts";
import type { Updates } from "../feed.ts";
import { HttpError, toResponse } from "../http-error.ts";
import { checkedId } from "../request.ts";
import { hashOf, type Order, type Service } from "../service.ts";
import { completionChunks, wholeCompletion } from "./completion.ts";
import { parseCompletionRequest } from "./completion-request.ts";
import { type Found, Retries } from "./retries.ts";

export function addOpenAiRoutes(app: App, service: Service): void {
  const { feed, store } = service;
  const retries = new Retries(service);
  const nowInSeconds = (): number => Math.floor(store.clock.now() / 1000);
  const servedSince = nowInSeconds();
  const modelOf = (id: string): object => ({ id, object: "model", created: servedSince, owned_by: "agentlite" });

  app.get("/v1/models", async ({ var: { caller } }) =>
    Response.json({ object: "list", data: (await service.startable(caller)).map(modelOf) }),
  );

  app.get("/v1/models/:name", ({ req }) => {
    service.program(req.param("name"));
    return Response.json(modelOf(req.param("name")));
  });

  app.post("/v1/chat/completions", async ({ req, var: { caller } }) => {
    const request = parseCompletionRequest(await readChatBody(req.raw, service.limits.maxBodyBytes));
    const { model, prompt, history } = request;
    const input = service.inputFor(model, prompt);
    const requestHash = hashOf(nameForIds(caller), model, input, JSON.stringify(history));
    const key = req.header("idempotency-key");
    const order = { caller, name: model, input, history, metadata: { requestHash } };
    const found =
      key === undefined
        ? await retries.runFor(requestHash, {
            isMarked: Number(req.header("x-stainless-retry-count")) > 0,
            start: async (runId) => (await service.start({ ...order, runId })) === "stored",
          })
        : await startWithKey(service, order, key);
    const { runId } = found;
    if (found.isRetry) await service.runner.wake(runId);
    async function* updates(signal: AbortSignal): Updates {
      let hasEnded = false;
      try {
        for await (const batch of feed.run(runId, signal)) {
          hasEnded = batch.at(-1)?.type === "end";
          yield batch;
        }
      } finally {
        if (key === undefined) await retries.note(found, { hasArrived: hasEnded && !signal.aborted });
      }
    }

    // The run exists from here on, so the client must not try again by itself, whatever goes wrong.
    const headers = {
      "x-request-id": runId,
      "x-should-retry": "false",
      ...(request.warning && { "x-agentlite-warning": request.warning }),
    };
    const heading = { id: runId, model, created: nowInSeconds() };
    if (request.isStreamed) {
      return eventStream({
        write: (signal) => completionChunks(heading, updates(signal), request),
        onError(error): Events {
          const { code, message } = service.explain(error);
          return events([{ error: { code, message } }]);
        },
        headers,
      });
    }
    const response = await wholeCompletion(heading, updates(req.raw.signal)).then(
      (completion) => Response.json(completion),
      (error: unknown) => toResponse(service.explain(error)),
    );
    for (const [name, value] of Object.entries(headers)) response.headers.set(name, value);
    return response;
  });
}

async function startWithKey(service: Service, order: Omit<Order, "runId">, key: string): Promise<Found> {
  const runId = `chatcmpl-${hashOf(nameForIds(order.caller), checkedId("The Idempotency-Key", key))}`;
  const result = await service.start({ ...order, runId }).catch((error: unknown) => {
    if (errorCode(error) !== "run_mismatch") throw error;
  });
  const stored = result === "stored" ? order : await service.find(order.caller, runId);
  if (stored.metadata?.requestHash === order.metadata?.requestHash) return { runId, isRetry: false };
  throw new HttpError(422, "key_reused", "This Idempotency-Key was used for another request. Send a new key.");
}
