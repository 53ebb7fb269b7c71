import type * as Api from "@opentelemetry/api";
import type { RunEvent } from "../core/event.ts";
import { requireFromHere } from "../util/installed.ts";
import { extractText } from "../core/message.ts";
import { checkKeys } from "../core/options.ts";
import { missingPeer } from "../core/peer.ts";
import { enclosing } from "../journal/past.ts";
import { finishReason, inputMessages, outputMessages } from "./content.ts";

export interface TraceOptions {
  /** Also records prompts, replies, and tools' arguments and results. @default false */
  readonly content?: boolean;
  /** @default the global one */
  readonly tracerProvider?: Api.TracerProvider;
  /** @default the global one */
  readonly meterProvider?: Api.MeterProvider;
}

interface Open {
  readonly span: Api.Span;
  readonly startMs: number;
  /** Those that its metrics have too. */
  readonly attributes: Api.Attributes;
}

/** The spans of one run that have not ended, by path; and who spawned whom in its teams. */
interface Trace {
  readonly open: Map<string, Open>;
  readonly spawners: Map<string, string>;
}

const SECONDS = Array.from({ length: 14 }, (_, i) => 0.01 * 2 ** i);
const TOKENS = Array.from({ length: 14 }, (_, i) => 4 ** i);

/**
 * Gives an `onEvent` that turns runs into OpenTelemetry spans and metrics, by version 1.41 of the GenAI conventions.
 * One serves any number of runs at once.
 *
 * @example
 * await agent.run("Refund order 17", { onEvent: traceRuns() });
 */
export function traceRuns(options: TraceOptions = {}): (event: RunEvent) => void {
  checkKeys("traceRuns", options, ["content", "tracerProvider", "meterProvider"]);
  const tracing = new Tracing(loadApi(), options);
  return (event) => tracing.on(event);
}

type Histograms = Readonly<Record<"duration" | "tokens", Api.Histogram>>;

class Tracing {
  readonly #api: typeof Api;
  readonly #tracer: Api.Tracer;
  readonly #meters: Pick<Api.MeterProvider, "getMeter">;
  #histograms: Histograms | undefined;
  readonly #hasContent: boolean;
  readonly #traces = new Map<string, Trace>();

  constructor(api: typeof Api, { content = false, tracerProvider, meterProvider }: TraceOptions) {
    this.#api = api;
    this.#tracer = (tracerProvider ?? api.trace).getTracer("agentlite");
    this.#meters = meterProvider ?? api.metrics;
    this.#hasContent = content;
  }

  /** Made at their first use: unlike a tracer, a meter that is had before the SDK starts stays mute. */
  get #metrics(): Histograms {
    const create = (name: string, unit: string, explicitBucketBoundaries: number[]): Api.Histogram =>
      this.#meters.getMeter("agentlite").createHistogram(name, { unit, advice: { explicitBucketBoundaries } });
    return (this.#histograms ??= {
      duration: create("gen_ai.client.operation.duration", "s", SECONDS),
      tokens: create("gen_ai.client.token.usage", "{token}", TOKENS),
    });
  }

  on(event: RunEvent): void {
    const { runId, path } = event;
    if (event.type === "run_start" && !this.#traces.has(runId))
      this.#traces.set(runId, { open: new Map(), spawners: new Map() });
    const trace = this.#traces.get(runId);
    if (!trace) return;
    const chat = `${path}/model`;
    switch (event.type) {
      case "run_start": {
        const [operation, field] =
          event.kind === "graph" ? ["invoke_workflow", "gen_ai.workflow.name"] : ["invoke_agent", "gen_ai.agent.name"];
        const span = this.#start(trace, path, { operation, name: event.source, attributes: { [field]: event.source } });
        span.setAttributes({
          "agentlite.run.id": runId,
          "agentlite.tenant": event.tenant,
          "gen_ai.conversation.id": event.session,
        });
        if (this.#hasContent && event.kind !== "graph")
          span.setAttribute("gen_ai.input.messages", inputMessages(event.input));
        return;
      }
      case "run_end": {
        const { status, code, usage } = event;
        trace.open.get(path)?.span.setAttributes({
          "agentlite.run.status": status,
          "agentlite.cost_usd": usage.costUsd,
          "agentlite.cost_is_partial": usage.isCostPartial,
        });
        const error = status === "failed" || status === "stopped" ? (code ?? "_OTHER") : undefined;
        // A pause or a failure leaves those inside it without an event of their own.
        const inside = [...trace.open.keys()].filter(
          (key) => path === "" || key === path || key.startsWith(`${path}/`),
        );
        for (const key of inside.reverse()) this.#end(trace, key, error);
        if (trace.open.size === 0) this.#traces.delete(runId);
        return;
      }
      case "node_start":
        return void this.#start(trace, path, { name: event.node, attributes: {} });
      case "node_end":
        return this.#end(trace, path);
      case "turn_start": {
        const attributes = { "gen_ai.provider.name": event.provider, "gen_ai.request.model": event.model };
        this.#nearest(trace, chat)?.setAttributes(attributes);
        return void this.#start(trace, chat, { operation: "chat", name: event.model, attributes });
      }
      case "usage": {
        const { inputTokens, outputTokens, cachedTokens } = event.usage;
        const { span, attributes = { "gen_ai.operation.name": "chat" } } = trace.open.get(chat) ?? {};
        this.#metrics.tokens.record(inputTokens, { ...attributes, "gen_ai.token.type": "input" });
        this.#metrics.tokens.record(outputTokens, { ...attributes, "gen_ai.token.type": "output" });
        return void span?.setAttributes({
          "gen_ai.usage.input_tokens": inputTokens,
          "gen_ai.usage.output_tokens": outputTokens,
          "gen_ai.usage.cache_read.input_tokens": cachedTokens,
          "gen_ai.usage.cache_write.input_tokens": event.usage.cacheWriteTokens,
          "agentlite.cost_usd": event.costUsd,
        });
      }
      case "turn_end": {
        const [{ reply }, span] = [event, trace.open.get(chat)?.span];
        if (reply) span?.setAttribute("gen_ai.response.finish_reasons", [finishReason(reply.finish)]);
        if (reply && this.#hasContent) span?.setAttribute("gen_ai.output.messages", outputMessages(reply));
        return this.#end(trace, chat, reply ? undefined : (event.code ?? "_OTHER"));
      }
      case "tool_call": {
        const { id, name, arguments: given } = event.call;
        const span = this.#start(trace, event.key, { operation: "execute_tool", name, attributes: {} });
        span.setAttributes({ "gen_ai.tool.name": name, "gen_ai.tool.call.id": id, "gen_ai.tool.type": "function" });
        if (this.#hasContent) span.setAttribute("gen_ai.tool.call.arguments", given);
        return;
      }
      case "tool_result":
        if (this.#hasContent)
          trace.open.get(event.key)?.span.setAttribute("gen_ai.tool.call.result", extractText(event.result));
        return this.#end(trace, event.key, event.result.isError ? "tool_error" : undefined);
      case "child": {
        const team = path ? `${path}/` : "";
        return void trace.spawners.set(`${team}child-${event.id}`, `${team}child-${event.parent}/agent-1`);
      }
      case "retry":
      case "wait":
      case "compaction":
        return void (trace.open.get(chat)?.span ?? this.#nearest(trace, chat))?.addEvent(`agentlite.${event.type}`);
      default:
    }
  }

  #start(
    trace: Trace,
    path: string,
    { operation, name, attributes: own }: { operation?: string; name: string; attributes: Api.Attributes },
  ): Api.Span {
    const { context, trace: traces, SpanKind } = this.#api;
    const attributes = operation ? { "gen_ai.operation.name": operation, ...own } : own;
    const parent = this.#nearest(trace, path);
    const span = this.#tracer.startSpan(
      `${operation ?? "node"} ${name}`,
      { kind: operation === "chat" ? SpanKind.CLIENT : SpanKind.INTERNAL, attributes },
      parent ? traces.setSpan(context.active(), parent) : context.active(),
    );
    trace.open.set(path, { span, startMs: performance.now(), attributes });
    return span;
  }

  /** An error's message may quote content, so only its code is recorded. */
  #end({ open }: Trace, path: string, error?: string): void {
    const { span, startMs, attributes } = open.get(path) ?? {};
    if (!span) return;
    open.delete(path);
    const failure = error ? { "error.type": error } : {};
    if (error) span.setAttributes(failure).setStatus({ code: this.#api.SpanStatusCode.ERROR });
    span.end();
    if (attributes?.["gen_ai.operation.name"])
      this.#metrics.duration.record((performance.now() - startMs!) / 1000, { ...attributes, ...failure });
  }

  #nearest({ open, spawners }: Trace, path: string): Api.Span | undefined {
    for (const outer of enclosing(path).reverse()) {
      const found = open.get(spawners.get(outer) ?? outer);
      if (found) return found.span;
    }
    return undefined;
  }
}

function loadApi(): typeof Api {
  try {
    return requireFromHere()("@opentelemetry/api");
  } catch (cause) {
    throw missingPeer(cause, { feature: "Tracing", install: "@opentelemetry/api" });
  }
}
