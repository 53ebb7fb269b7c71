/** Tries a model as an agent would use it, with calls of a few dozen tokens each. */
import { Agent, type AgentOptions, type AgentRunOptions, type ChatProvider, type RunEvent, tool } from "../index.ts";
import { errorMessage, factsOf } from "../core/internal.ts";
import { excerpt } from "../util/index.ts";
import type { Finding } from "./finding.ts";

/** A square of 64 pixels, all red. */
const RED_SQUARE =
  "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAEAAAABACAIAAAAlC+aJAAAAS0lEQVR42u3PQQkAAAgAsetfWiP4FgYrsKZeS0BAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEDgsqnc8OJg6Ln3AAAAAElFTkSuQmCC";
/** The model cannot guess it, so an answer that holds it has come from the tool. */
const CODE = "4817";

type Verdict = Omit<Finding, "check">;
type Model = Pick<AgentOptions, "toolMode"> & { readonly provider: ChatProvider };
type Options = AgentRunOptions & { readonly signal: AbortSignal };

const ABILITIES: Readonly<Record<string, (model: Model, options: Options) => Promise<Verdict>>> = {
  tools: tryTools,
  "structured output": tryOutput,
  images: tryImage,
};

/** Gives each finding as soon as it and those before it are known. */
export async function* checkModel(model: Model, options: Options): AsyncGenerator<Finding> {
  const { provider } = model;
  const warnings: string[] = [];
  let pieces = 0;
  const onEvent = (event: RunEvent): void => {
    if (event.type === "text") pieces++;
    if (event.type === "warning") warnings.push(event.text);
  };
  try {
    await new Agent({ provider }).run("Count from 1 to 10, in words.", { ...options, onEvent });
  } catch (error) {
    options.signal.throwIfAborted();
    yield { check: "key", status: "failed", detail: errorMessage(error) };
    const detail = "The model could not be called.";
    for (const check of ["streaming", ...Object.keys(ABILITIES)]) yield { check, status: "skipped", detail };
    return;
  }
  yield { check: "key", status: "ok", detail: `${provider.model} answers` };
  yield pieces > 1
    ? { check: "streaming", status: "ok", detail: `the reply came in ${pieces} pieces` }
    : { check: "streaming", status: "missing", detail: "The reply came all at once." };

  const trials = Object.entries(ABILITIES).map(async ([check, attempt]): Promise<Finding> => {
    const failure = (error: unknown): Verdict => ({ status: "failed", detail: errorMessage(error) });
    return { check, ...(await attempt(model, options).catch(failure)) };
  });
  for (const trial of trials) {
    const finding = await trial;
    options.signal.throwIfAborted();
    yield finding;
  }
  yield* await describeFacts(provider, options.signal, warnings);
}

async function tryTools(model: Model, options: Options): Promise<Verdict> {
  let wasCalled = false;
  const doorCode = tool({
    name: "door_code",
    description: "Gives the code of the door.",
    run() {
      wasCalled = true;
      return CODE;
    },
  });
  const agent = new Agent({ ...model, tools: [doorCode], maxIterations: 3 });
  const answer = await agent.run("What is the code of the door? Use the tool.", options);
  if (answer.includes(CODE)) return { status: "ok", detail: "it called a tool and used the result" };
  const what = wasCalled ? "It called the tool, but did not use its result." : "It called no tool.";
  const next =
    model.toolMode === "text" ? "Try another model." : "Try another model, or tool_mode: text in the config.";
  return { status: "failed", detail: `${what} ${next}` };
}

async function tryOutput({ provider }: Model, options: Options): Promise<Verdict> {
  const output = { type: "object", properties: { sum: { type: "number" } }, required: ["sum"] };
  const answer = await new Agent({ provider, output, maxOutputRetries: 1 }).run("What is 2 + 3?", options);
  return { status: "ok", detail: `it answered ${excerpt(JSON.stringify(answer), 60)}` };
}

async function tryImage({ provider }: Model, options: Options): Promise<Verdict> {
  let refusal: string | undefined;
  const run = new Agent({ provider }).start(
    ["What colour is this image? Answer in one word.", { type: "image_url", url: RED_SQUARE }],
    options,
  );
  for await (const event of run) {
    if (event.type === "warning") refusal = event.text;
  }
  if (refusal) return { status: "missing", detail: refusal };
  const outcome = await run.outcome;
  if (outcome.status !== "done") {
    const why = outcome.status === "failed" ? outcome.error.message : "It gave no answer.";
    return { status: "missing", detail: why };
  }
  if (/\bred\b/i.test(outcome.answer)) return { status: "ok", detail: "it saw a red square" };
  return { status: "missing", detail: `Shown a red square, it said: ${excerpt(outcome.answer, 60)}` };
}

async function describeFacts(provider: ChatProvider, signal: AbortSignal, warnings: string[]): Promise<Finding[]> {
  const onWarning = (text: string): void => void warnings.push(text);
  const { contextTokens, prices } = await factsOf(provider, { signal, mayAsk: true, onWarning });
  const size = contextTokens
    ? `${contextTokens.toLocaleString("en")} tokens`
    : "Unknown. Set context_tokens in the config";
  const cost = prices
    ? `$${prices.input} in and $${prices.output} out, for a million tokens`
    : "Unknown. Set prices in the config to use --max-cost.";
  return [
    { check: "context", status: contextTokens ? "ok" : "missing", detail: [size, ...warnings].join(". ") },
    { check: "prices", status: prices ? "ok" : "missing", detail: cost },
  ];
}
