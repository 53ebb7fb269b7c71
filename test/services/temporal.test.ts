import { readFileSync, writeFileSync } from "node:fs";
import { text } from "node:stream/consumers";
import { setTimeout as delay } from "node:timers/promises";
import { ServiceError, WorkflowClient } from "@temporalio/client";
import { Worker } from "@temporalio/worker";
import { Agent, APIStatusError, extractText, OpenAIProvider, StoreError } from "agentlite";
import { redact } from "agentlite/extensions";
import { AutoDebugAgent } from "agentlite/fix";
import { END, Graph } from "agentlite/graph";
import { resolvePipeline } from "agentlite/pipelines";
import { openPostgresStore } from "agentlite/postgres";
import { Team } from "agentlite/supervisor";
import { connectTemporal, runWorker } from "agentlite/temporal";
import { callTool, MockProvider } from "agentlite/testing";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { calls, gate, resultsOf, root, simple, tempDir, untilAborted } from "../support/basics.ts";
import { bin, startNode } from "../support/cli.ts";
import { TOKEN } from "../support/github.ts";
import { FIX, forgeWith, HAPPY, revised, shell, triage } from "../support/pipelines.ts";
import { until } from "../support/served.ts";
import { callsTool, listen, modelServer, says } from "../support/server.ts";
import { freePort, startPostgres, startTemporal } from "../support/services.ts";

let postgres, temporal;
beforeAll(async () => {
  postgres = await startPostgres();
  temporal = await startTemporal();
});
afterAll(() => Promise.all([postgres?.stop(), temporal?.stop()]));

const PATIENT = { timeout: 240_000, interval: 100 };
let queues = 0;

async function cluster(takeoverMs = 30_000) {
  const url = await postgres.database();
  const site = { address: temporal.address, queue: `queue-${++queues}`, store: await openPostgresStore(url) };
  const client = await connectTemporal({ ...site, takeoverMs });
  // These run last first, so the workers go before the store.
  onTestFinished(() => client.close().then(() => site.store.close()));
  const flags = ["--temporal", site.address, "--store", url];
  const startWorker = async (args, options) => {
    const worker = startNode([bin, "worker", ...args, "--queue", site.queue, ...flags], options);
    await Promise.race([
      worker.shows("Ready to run"),
      worker.done.then(({ stderr }) => Promise.reject(new Error(stderr))),
    ]);
    return worker;
  };
  return {
    ...site,
    client,
    command: (name, ...args) =>
      startNode(
        [
          bin,
          name,
          ...args,
          ...(name === "show" || name === "runs" ? flags.slice(2) : flags),
          ...(name === "submit" ? ["--queue", site.queue] : []),
        ],
        {
          stdio: ["ignore", "pipe", "pipe"],
        },
      ).done,
    work: (programs, options = {}) => {
      const controller = new AbortController();
      const running = runWorker({ ...site, programs, signal: controller.signal, graceMs: 0, ...options });
      const stop = () => (controller.abort(), running);
      onTestFinished(stop);
      return stop;
    },
    startWorker,
    workerProcess: (WORLD_URL) =>
      startWorker(["--module", "test/services/worker-programs.mjs", "--concurrency", "20"], {
        env: { ...process.env, WORLD_URL },
      }),
  };
}

/** The model counts three up from its prompt, by the tool. `onEffect` may hold an effect back. */
const world = (onEffect) =>
  listen(async (request, response) => {
    const body = JSON.parse(await text(request));
    if (request.url === "/effect") return response.end(await onEffect(body));
    const last = body.messages.at(-1).content;
    response.end(body.messages.length < 7 ? callsTool("next", { n: Number(last) }) : says(last));
  });

const historyOf = (runId) => temporal.ask("workflow", "show", "--workflow-id", runId, "--detailed");

test("200 runs on three workers all end rightly, though one is killed and one is frozen and woken", async () => {
  const { client, store, workerProcess } = await cluster(8000);
  const effects: { key: string; pid: number }[] = [];
  const [held, holding] = [gate(), new Set<number>()];
  const stranded: typeof effects = [];
  const url = await world(async (effect) => {
    effects.push(effect);
    if (!holding.has(effect.pid)) return delay(20);
    stranded.push(effect);
    return held.opened;
  });
  const [killed, frozen] = await Promise.all([workerProcess(url), workerProcess(url), workerProcess(url)]);
  const ids = Array.from({ length: 200 }, (_, n) => `many-${n}`);
  const submitted = Promise.all(
    ids.map((runId, n) =>
      n % 2 ? client.submit("graph", { n }, { runId }) : client.submit("default", `${n}`, { runId }),
    ),
  );

  // Each is stopped in the middle of several runs that have finished steps behind them.
  await vi.waitFor(() => expect(effects.length).toBeGreaterThan(100), PATIENT);
  const strandedOn = ({ child }) => stranded.filter(({ pid }) => pid === child.pid).map(({ key }) => key.split("/")[0]);
  for (const { child } of [killed, frozen]) holding.add(child.pid!);
  await vi.waitFor(
    () => expect(Math.min(strandedOn(killed).length, strandedOn(frozen).length)).toBeGreaterThan(4),
    PATIENT,
  );
  killed.child.kill("SIGKILL");
  frozen.child.kill("SIGSTOP");
  holding.clear();
  held.open();
  const lost = strandedOn(frozen);
  await vi.waitFor(async () => {
    for (const runId of lost)
      expect(await store.getRecords(runId)).toContainEqual(expect.objectContaining({ type: "run_resume" }));
  }, PATIENT);
  frozen.child.kill("SIGCONT");
  await Promise.all(lost.map((runId) => frozen.shows(`${runId}: `)));

  await submitted;
  const answers: unknown[] = [];
  for (const runId of ids) answers.push(((await client.follow(runId)) as any).answer);
  expect(answers).toEqual(ids.map((_, n) => (n % 2 ? { n: n + 4 } : `${n + 3}`)));
  const starts = new Map<string, number>();
  for (const runId of ids) {
    const finished = new Set();
    for (const { type, key } of (await store.backend.entries(runId)) as any[]) {
      if (type === "started" || type === "finished") expect(finished).not.toContain(key);
      if (type === "started") starts.set(`${runId}/${key}`, (starts.get(`${runId}/${key}`) ?? 0) + 1);
      if (type === "finished") finished.add(key);
    }
  }
  // An effect happens again only for a step that had not finished, and was started anew.
  const times = (key) => effects.filter((each) => each.key === key).length;
  expect(effects.filter(({ key }) => times(key) > starts.get(key)!)).toEqual([]);
  expect(new Set(effects.map(({ key }) => key)).size).toBe(700);
  expect(stranded.filter(({ key }) => times(key) < 2)).toEqual([]);
  expect(await store.listRuns()).toHaveLength(200);
});

test("a transcript stays out of Temporal, and an id that is submitted again makes one run", async () => {
  const { client, work, store } = await cluster();
  const provider = new MockProvider(({ history }) => `secret-answer ${history.length}`);
  const prompt = `secret-prompt ${"x".repeat(3_000_000)}`;
  await Promise.all([1, 2].map(() => client.submit("a", prompt, { runId: "twice" })));
  const listed = async (status?) => (await store.listRuns({ status })).map((run) => `${run.id} ${run.status}`);
  expect([await listed(), await listed("queued"), await listed("paused")]).toEqual([
    ["twice queued"],
    ["twice queued"],
    [],
  ]);
  work({ a: new Agent({ provider }) });
  expect(await client.follow("twice")).toMatchObject({
    answer: "secret-answer 1",
    usage: { modelCalls: 1 },
  });
  await client.follow(await client.submit("a", prompt, { runId: "twice" }));
  await expect(client.submit("a", "Another.", { runId: "twice" })).rejects.toMatchObject({ code: "run_mismatch" });
  expect([provider.calls.length, (await store.listRuns()).length]).toEqual([1, 1]);
  expect(historyOf("twice")).toMatch(/"program":"a"|program: a/);
  expect(historyOf("twice")).not.toContain("secret-");
  for (const answer of ["secret-answer 1", "secret-answer 3"])
    expect(await client.follow(await client.submit("a", "Hi.", { session: "s" }))).toMatchObject({ answer });
});

test("a paused run holds no worker, and goes on at a decision or at its deadline", async () => {
  const { client, work } = await cluster();
  const ask = async ({ timeoutMs }, context) => ({
    said: (await context.ask("q", { question: "Well?", timeoutMs })) ?? "nothing",
  });
  work({ g: new Graph<any>({ entry: "ask", nodes: { ask }, edges: { ask: END } }) }, { concurrency: 1 });
  const [first, second, third] = [
    await client.submit("g", {}),
    await client.submit("g", { timeoutMs: 1500 }),
    await client.submit("g", {}),
  ];
  const { waits } = (await client.follow(first)) as any;
  await vi.waitFor(
    async () => expect(await client.follow(second)).toMatchObject({ answer: { said: "nothing" } }),
    PATIENT,
  );
  expect(await client.decide(first, waits[0].id, "Yes.")).toBe(true);
  expect(await client.follow(first)).toMatchObject({ answer: { said: "Yes." } });
  await client.follow(third);
  await client.cancel(third);
  expect(await client.follow(third)).toMatchObject({ status: "stopped", reason: "cancelled" });
});

test("a run that is resumed straight after its cancellation goes on, with or without a worker then", async () => {
  const { client, work, store } = await cluster();
  await client.submit("a", "Go.", { runId: "early" });
  await client.cancel("early");
  await client.resume("early");
  const started = gate();
  const provider = new MockProvider(["Early.", ({ signal }) => (started.open(), untilAborted(signal)), "Late."]);
  work({ a: new Agent({ provider }) });
  expect(await client.follow("early")).toMatchObject({ answer: "Early." });

  await client.submit("a", "Go.", { runId: "late" });
  await started.opened;
  expect((await store.listRuns()).map(({ status }) => status)).toEqual(["running", "done"]);
  await client.cancel("late");
  expect(await client.follow(await client.submit("a", "Go.", { runId: "late" }))).toMatchObject({
    reason: "cancelled",
  });
  await client.resume("late");
  expect(await client.follow("late")).toMatchObject({ answer: "Late." });
});

test("a run that waits to be resumed is not pruned, and following it outlasts the store's outage", async () => {
  const { client, work, store } = await cluster();
  const agent = new Agent({ provider: new MockProvider([new Error("No."), "Done."]) });
  const stop = work({ agent });
  expect((await client.follow(await client.submit("agent", "Go.", { runId: "again" }))).status).toBe("failed");
  await stop();
  await client.submit("agent", "Go.", { runId: "again" });
  expect(await store.prune({ olderThanMs: 0 })).toEqual([]);
  vi.spyOn(store.backend, "run").mockRejectedValueOnce(new StoreError("store_failed", "Down."));
  const outcome = client.follow("again");
  work({ agent });
  expect([await outcome, await store.prune({ olderThanMs: 0 })]).toMatchObject([{ answer: "Done." }, ["again"]]);
});

test("a submission that Temporal refuses leaves nothing", async () => {
  const { store, address } = await cluster();
  const lost = await connectTemporal({ address, store, namespace: "none" });
  await expect(lost.submit("a", "Go.").finally(() => lost.close())).rejects.toMatchObject({ code: "temporal_failed" });
  expect(await store.listRuns()).toEqual([]);
});

test("a submission that never reaches Temporal is delivered by a worker", async () => {
  const { client, work } = await cluster();
  vi.spyOn(WorkflowClient.prototype, "signalWithStart").mockImplementationOnce(async () => {
    throw new ServiceError("Failed to start Workflow", { cause: Object.assign(new Error("Too late"), { code: 4 }) });
  });
  await expect(client.submit("a", "Go.", { runId: "unsure" })).rejects.toThrow("unsure is stored");
  work({ a: new Agent({ provider: new MockProvider(["Done."]) }) });
  expect(await client.follow("unsure")).toMatchObject({ answer: "Done." });
});

test("a listener that throws does not hide why a run could not begin", async () => {
  const { client, work } = await cluster();
  const onEvent = () => {
    throw new Error("The log is full.");
  };
  work({ a: new Agent({ provider: new MockProvider([]) }) }, { onEvent });
  expect(await client.follow(await client.submit("b", "Go."))).toMatchObject({ error: { code: "unknown_program" } });
});

test("two fixes in one folder take turns", async () => {
  const { client, work } = await cluster();
  work({ fix: new AutoDebugAgent({ provider: new MockProvider([]), cwd: tempDir(), command: "sleep 1" }) });
  const ids = await Promise.all([1, 2].map(() => client.submit("fix", {})));
  for (const runId of ids) expect(await client.follow(runId)).toMatchObject({ answer: { result: { success: true } } });
});

test("a graph's answer is stored without a provider's key", async () => {
  const { client, work } = await cluster();
  const apiKey = "sk-0123456789abcdef";
  const agent = new Agent({
    provider: new OpenAIProvider({ model: "m", apiKey, baseUrl: (await modelServer(says(apiKey))).baseUrl }),
  });
  work({
    g: new Graph<any>({
      entry: "a",
      nodes: { a: async (_, context) => ({ said: await agent.run("Hi", context) }) },
      edges: { a: END },
    }),
  });
  expect(await client.follow(await client.submit("g", {}))).toMatchObject({
    answer: { said: expect.stringMatching(/^\*{3}/) },
  });
});

test("cancelling reaches the tool of a team's child", async () => {
  const { client, work } = await cluster();
  const started = gate();
  const child = {
    provider: new MockProvider([calls("hang")]),
    tools: [simple("hang", ({ signal }) => (started.open(signal), untilAborted(signal)))],
  };
  const provider = new MockProvider([
    callTool("agent__spawn", { agent: "child", prompt: "Go." }),
    callTool("agent__collect", { id: "a1" }),
  ]);
  work({ team: new Team({ provider, agents: { child } }) });
  const runId = await client.submit("team", "Go.");
  const signal = await started.opened;
  await client.cancel(runId);
  expect([await client.follow(runId), signal.aborted]).toMatchObject([
    { status: "stopped", reason: "cancelled" },
    true,
  ]);
});

test("a failure ends the run until it is submitted again", async () => {
  const { client, work } = await cluster();
  const provider = new MockProvider([new APIStatusError(400, "secret-refusal"), "Done."]);
  work({ agent: new Agent({ provider }) });
  const run = async (program, runId) => client.follow(await client.submit(program, "Go.", { runId }));
  expect(await run("agent", "failing")).toMatchObject({
    status: "failed",
    error: { statusCode: 400, message: "secret-refusal" },
  });
  expect(historyOf("failing")).not.toContain("secret-");
  expect(await run("default", "failing")).toMatchObject({ answer: "Done." });
  expect(await run("agnet", "misspelled")).toMatchObject({
    error: { code: "unknown_program", message: expect.stringContaining('"agent"') },
  });
  await expect(client.follow("nobody")).rejects.toMatchObject({ code: "run_not_found" });
});

test("a pipeline that moves to another worker rebuilds its worktree from the journal", async () => {
  const { client, work } = await cluster();
  const { hub, optionsFor } = await forgeWith();
  const reached = gate();
  const stop = work({
    resolve: resolvePipeline(
      optionsFor([triage("action_direct"), FIX, ({ signal }) => (reached.open(), untilAborted(signal))]),
    ),
  });
  const runId = await client.submit("resolve", { target: `${hub.url}/acme/shop/issues/1` });
  await reached.opened;
  await stop();
  const second = optionsFor([callTool("read", { path: "double.sh" }), ...HAPPY.slice(2)], {
    workDir: tempDir(),
    cwd: tempDir(),
  });
  work({ resolve: resolvePipeline(second) });
  expect(((await client.follow(runId)) as any).answer).toEqual({
    target: `${hub.url}/acme/shop/issues/1`,
    stage: "craft_pr",
    sent: [expect.objectContaining({ kind: "pull_request" })],
  });
  expect(resultsOf(second.provider.calls[1].history).at(-1)).toContain("* 2");
  expect(hub.remote("show", "agentlite/issue-1:double.sh")).toContain("* 2");
});

test("a followed pull request is revised and seen to its merge", async () => {
  const { client, work } = await cluster();
  const { hub, optionsFor } = await forgeWith();
  const replies = [triage("action_direct"), ...HAPPY.slice(1), shell("echo '# Doubles.' >> double.sh"), revised()];
  work({ resolve: resolvePipeline(optionsFor(replies, { settings: { follow: { every_seconds: 1 } } })) });
  const runId = await client.submit("resolve", { target: `${hub.url}/acme/shop/issues/1`, follow: true });
  await until(() => expect(hub.pulls).toHaveLength(1));
  hub.add("comments", { issue: 2, body: "Add a comment too." }, { login: "colleague", type: "User" });
  await until(() => expect(hub.reviews).toHaveLength(1));
  Object.assign(hub.pulls[0], { state: "closed", merged_at: "2026-01-01T00:00:00Z" });
  await until(async () => expect(await client.follow(runId)).toMatchObject({ answer: { ending: "merged" } }));
  expect(hub.remote("show", "agentlite/issue-1:double.sh")).toContain("# Doubles.");
});

test("the command submits, follows, approves and cancels", async () => {
  const { command, workerProcess } = await cluster();
  const worker = await workerProcess(await world(() => ""));
  expect(await command("submit", "1", "--program", "careful", "--id", "one")).toMatchObject({
    code: 0,
    stdout: "one\n",
  });
  expect(await command("follow", "one")).toMatchObject({
    code: 3,
    stderr: expect.stringMatching(/agentlite approve one .* --temporal/),
  });
  expect(await command("approve", "one")).toMatchObject({ code: 0, stdout: "4\n" });
  const { stdout } = await command("submit", "--program", "graph", "--input", '{"n":1}', "--follow", "--json");
  expect(JSON.parse(stdout)).toMatchObject({ status: "done", answer: { n: 5 } });
  expect((await command("submit", "1", "--program", "careful", "--id", "two", "--follow")).code).toBe(3);
  expect((await command("cancel", "two")).code).toBe(0);
  expect(await command("follow", "two")).toMatchObject({
    code: 130,
    stderr: expect.stringContaining("agentlite submit --id two"),
  });
  expect((await command("submit", "--id", "two", "--follow")).code).toBe(3);
  expect((await command("submit", "--id", "three")).stderr).toContain("no prompt");
  await command("submit", "1", "--program", "carefull", "--id", "four");
  await worker.shows("four: failed (unknown_program)");
  expect((await command("cancel", "three")).code).toBe(2);
  worker.child.kill("SIGTERM");
  expect((await worker.done).code).toBe(0);
});

test("without a module, the command's worker runs the config's agent and the pipelines", async () => {
  const { command, startWorker } = await cluster();
  const { hub } = await forgeWith();
  const finding = JSON.stringify({ findings: [{ title: "No README", body: "Explain double.sh:1." }] });
  const { baseUrl } = await modelServer(says("Hello."), callsTool("read", { path: "double.sh" }), says(finding));
  const cwd = tempDir();
  writeFileSync(`${cwd}/agentlite.yaml`, `forges:\n  ours: { url: "${hub.url}", token: "${TOKEN}" }\n`);
  await command("submit", "Hi.", "--id", "waiting");
  await command("submit", "--program", "none", "--input", "{}", "--id", "empty");
  expect((await command("runs")).stdout).toMatch(/^empty +queued[^]*^waiting +queued/m);
  expect((await command("show", "waiting")).stdout).toContain("or for a worker");
  await startWorker(["--model", "openai/m", "--base-url", baseUrl], {
    cwd,
    env: { ...process.env, XDG_CACHE_HOME: cwd },
  });

  expect(await command("follow", "waiting")).toMatchObject({ code: 0, stdout: "Hello.\n" });
  const input = JSON.stringify({ target: `${hub.url}/acme/shop`, kind: "docs" });
  expect(await command("submit", "--program", "audit", "--input", input, "--follow")).toMatchObject({ code: 0 });
  expect(hub.issues.at(-1).title).toBe("No README");
});

test.each([1, 2])("a workflow of the release with store format %i still replays", async (format) => {
  const history = JSON.parse(readFileSync(`${root}/test/stores/golden/workflow-${format}.json`, "utf8"));
  await expect(
    Worker.runReplayHistory({ workflowsPath: `${root}/dist/runner/temporal/workflow.js` }, history),
  ).resolves.toBeUndefined();
});

test("a server that is down is named", async () => {
  const address = `127.0.0.1:${await freePort()}`;
  const args = [bin, "worker", "--model", "openai/m", "--base-url", "http://127.0.0.1:1/v1", "--temporal", address];
  expect(await startNode(args, { cwd: tempDir() }).done).toMatchObject({
    code: 4,
    stderr: expect.stringContaining(`Temporal at ${address} failed`),
  });
});

test.each<[string, (store: any, runId: string) => Promise<unknown>]>([
  ["erasing its owner", (store) => store.erase({ owner: "ann" })],
  ["cancelling it through the store", (store, runId) => store.cancel(runId)],
  ["rewinding its session", (store, runId) => store.rewindSession("s", { before: runId })],
])("%s ends the workflow of a paused run", async (_, end) => {
  const { client, store, work } = await cluster();
  const provider = new MockProvider([calls("pay")]);
  work({ support: new Agent({ provider, tools: [simple("pay", () => 1, { needsApproval: true })] }) });
  const runId = await client.submit("support", "Pay.", { session: "s", owner: "ann" });
  expect((await client.follow(runId)).status).toBe("paused");
  await end(store, runId);
  await vi.waitFor(() => expect(historyOf(runId)).toContain("The run was cancelled."), PATIENT);
});

test("a worker that is stopped in a long tool hands its run on, and the message behind it is answered", async () => {
  const { client, work } = await cluster();
  const begun = gate();
  const desk = (run) =>
    new Agent({
      provider: new MockProvider(({ history }) => (extractText(history.at(-1)!) === "work" ? calls("work") : "Done.")),
      tools: [simple("work", run, { onCrash: "rerun" })],
    });
  const stop = work({ desk: desk(({ signal }) => (begun.open(), untilAborted(signal))) });
  const first = await client.submit("desk", "work", { session: "s", whenBusy: "queue" });
  await begun.opened;
  const second = await client.submit("desk", "next", { session: "s", whenBusy: "queue" });
  await stop();
  work({ desk: desk(() => "ok") });
  expect([await client.follow(first), await client.follow(second)]).toMatchObject([
    { answer: "Done." },
    { answer: "Done." },
  ]);
});

/** Waits for a parcel or sleeps when it is told to, and else repeats the last line that it got. */
function parcelDesk() {
  const provider = new MockProvider(({ history }) => {
    const text = extractText(history.at(-1)!).split("\n").at(-1);
    return text === "track" || text === "nap" ? calls(text) : `Re: ${text}`;
  });
  const tools = [
    simple("track", ({ receive }) => receive("parcel", "parcels")),
    simple("nap", ({ sleep }) => sleep("nap", 2 * 24 * 3_600_000)),
  ];
  return { desk: new Agent({ provider, tools }) };
}

test("queued messages keep their order behind a paused run, and cancelling one leaves that run alone", async () => {
  const { client, store, work } = await cluster();
  work(parcelDesk());
  const submit = (text) => client.submit("desk", text, { runId: `queued-${text}`, session: "s", whenBusy: "queue" });
  for (const text of ["track", "a", "dropped", "b"]) await submit(text);
  expect(await client.follow("queued-track")).toMatchObject({ status: "paused" });
  await client.cancel("queued-dropped");
  expect(await client.follow("queued-dropped")).toMatchObject({ status: "stopped", reason: "cancelled" });
  expect(await store.getRun("queued-track")).toMatchObject({ status: "paused" });
  await client.send("queued-track", "parcels", "arrived");
  expect(await client.follow("queued-b")).toMatchObject({ answer: "Re: b" });
  const texts = (await store.getTranscript("s"))!.map(({ content }: any) => content[0].text);
  expect(texts).toEqual(["track", "Re: arrived", "a", "Re: a", "dropped", "b", "Re: b"]);
});

test("steered messages are answered while a run sleeps, and its timer stays", async () => {
  const { client, work } = await cluster();
  work(parcelDesk());
  const steer = async (text) => client.follow(await client.submit("desk", text, { session: "s", whenBusy: "steer" }));
  const { runId, waits }: any = await steer("nap");
  expect(await steer("any news?")).toMatchObject({ answer: "Re: any news?" });
  const tracking = await steer("track");
  await client.send(tracking.runId, "parcels", "arrived");
  expect(await client.follow(tracking.runId)).toMatchObject({ answer: "Re: arrived" });
  expect(await client.follow(runId)).toMatchObject({ status: "paused", waits });
  await client.cancel(runId);
});

test("a prompt is redacted before it is stored, by what a worker has published", async () => {
  const { client, store, work } = await cluster();
  const agent = new Agent({ provider: new MockProvider(["Noted."]), use: [redact([/\d{16}/])] });
  const ready = gate();
  const stop = work({ support: agent }, { onReady: ready.open });
  await ready.opened;
  await stop();
  const runId = await client.submit("support", "My card is 4111111111111111.");
  expect(await store.getRun(runId)).toMatchObject({ status: "queued", input: "My card is [redacted]." });
  work({ support: agent });
  expect(await client.follow(runId)).toMatchObject({ status: "done", answer: "Noted." });
});
