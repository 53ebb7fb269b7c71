import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { Agent } from "agentlite";
import { END, Graph } from "agentlite/graph";
import { callTool, MockProvider, replay } from "agentlite/testing";
import { beforeEach, expect, test, vi } from "vitest";
import { calls, chdir, collect, simple, tempDir } from "../support/basics.ts";

let path;
beforeEach(() => {
  path = `${tempDir()}/deep/run.jsonl`;
  for (const name of ["CI", "AGENTLITE_RECORD"]) vi.stubEnv(name, "");
});

const run =
  (replies, { look = () => "seen" as any, prompt = "Go.", ...options } = {}) =>
  (runOptions) =>
    new Agent({
      provider: new MockProvider(replies),
      systemPrompt: "Be brief.\nBe kind.",
      tools: [simple("look", look)],
      ...options,
    }).run(prompt, runOptions);
const script = [calls("look"), "Done."];

test("a run is recorded, and then replays with no model and no tool", async () => {
  await replay(path, run(script));
  const look = vi.fn();
  expect(await replay(path, run([], { look }))).toBe("Done.");
  expect(look).not.toHaveBeenCalled();
  const keys = readFileSync(path, "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line).key);
  expect(keys.slice(2)).toEqual(["turn-1/model", "turn-1/tool-1", "turn-2/model"]);
});

test.each([
  [
    { systemPrompt: "Be brief.\nBe rude." },
    /Step turn-1\/model makes a different request[^]*\n- Be kind[^]*\n\+ Be rude[^]*AGENTLITE_RECORD=1/,
  ],
  [{ prompt: "Stop." }, /\+ +"text": "Stop\."/],
  [{ tools: [] }, /- +"name": "look"/],
  [{ settings: { temperature: 1 } }, /temperature/],
  [{ until: () => true }, /turn-2\/until .* is not in/],
])("a change fails at the first step that differs, and shows it (%#)", async (change, message) => {
  await replay(path, run(script));
  await expect(replay(path, run([], change))).rejects.toThrow(message);
});

test("a test cannot pass by swallowing a difference, or by ending early", async () => {
  await replay(path, run(script));
  await expect(
    replay(path, (options) => run([], { prompt: "Other." })(options).catch(() => "fine")),
  ).rejects.toMatchObject({ code: "request_changed" });
  await expect(replay(path, (options) => run([], { maxIterations: 1 })(options).catch(() => "fine"))).rejects.toThrow(
    /ended before step turn-2/,
  );
});

test("live tools run, and are compared after normalize", async () => {
  await replay(path, run(script, { look: () => "3 files in 12 ms" }));
  const options = { tools: "live", normalize: (text) => text.replace(/\d+ ms/, "") } as const;
  expect(await replay(path, run([], { look: () => "3 files in 99 ms" }), options)).toBe("Done.");
  await expect(replay(path, run([], { look: () => "4 files in 12 ms" }), options)).rejects.toThrow(
    /tool-1 gives a different result[^]*\+.*4 files/,
  );
});

test("a recording holds no secret and no path of the machine, and replays in another folder", async () => {
  vi.stubEnv("SHOP_TOKEN", "hush-hush-hush");
  const look = () => `${process.cwd()}/a.txt hush-hush-hush sk-${"a".repeat(30)}`;
  chdir(tempDir());
  await replay(path, run([calls("look"), `See ${process.cwd()}`], { look }));
  expect(readFileSync(path, "utf8")).toContain('"<cwd>/a.txt *** ***"');
  process.chdir(tempDir());
  expect(await replay(path, run([], { look }), { tools: "live" })).toBe(`See ${process.cwd()}`);
});

test("graphs, sub-agents, pauses and several runs are included", async () => {
  const test =
    (replies, { systemPrompt = "Help.", effect = vi.fn(() => 1) } = {}) =>
    async (options) => {
      const provider = new MockProvider(replies);
      const helper = new Agent({
        provider,
        name: "helper",
        systemPrompt,
        tools: [simple("pay", effect, { needsApproval: true })],
      });
      const lead = new Agent({ provider, tools: [helper.asTool()] });
      const n = async (_, context) => ({ n: await context.step("s", effect), out: await lead.run("Go.", context) });
      const graph = new Graph<any>({ entry: "n", nodes: { n }, edges: { n: END } });
      const { runId, waits }: any = await graph.start({}, options).outcome;
      return [
        await graph.resume(runId, { ...options, decisions: { [waits?.[0].id]: true } }),
        await collect(lead.stream("Again.", options)),
      ];
    };
  const recorded = await replay(
    path,
    test([callTool("helper", { prompt: "Pay." }), calls("pay"), "Paid.", "Done.", "Second."]),
  );
  const effect = vi.fn(() => 2);
  expect(await replay(path, test([], { effect }))).toEqual(recorded);
  expect(effect).not.toHaveBeenCalled();
  await expect(replay(path, test([], { systemPrompt: "Changed." }))).rejects.toThrow(/tool-1\/agent-1\/turn-1\/model/);
});

test("in CI a missing recording fails, and nothing is recorded", async () => {
  vi.stubEnv("CI", "true");
  vi.stubEnv("AGENTLITE_RECORD", "1");
  const body = vi.fn();
  await expect(replay(path, body)).rejects.toMatchObject({ code: "recording_missing" });
  expect([body.mock.calls, existsSync(path)]).toEqual([[], false]);
});

test("AGENTLITE_RECORD=1 records again, but a test that throws keeps the old recording", async () => {
  await replay(path, run(["Old."]));
  vi.stubEnv("AGENTLITE_RECORD", "1");
  await expect(replay(path, run([new Error("Outage.")]))).rejects.toThrow("Outage.");
  expect(readFileSync(path, "utf8")).toContain("Old.");
  expect(await replay(path, run(["New."]))).toBe("New.");
});

test("a recording with CRLF and a BOM replays; a damaged or newer one is refused", async () => {
  await replay(path, run(["Hi."]));
  const text = readFileSync(path, "utf8");
  const replayOf = (content) => (writeFileSync(path, content), replay(path, run([])));
  expect(await replayOf(`\uFEFF${text.replaceAll("\n", "\r\n")}`)).toBe("Hi.");
  await expect(replayOf(`${text}<<<<<<< HEAD`)).rejects.toThrow(/run\.jsonl:4: /);
  await expect(replayOf(text.replace('"version":1', '"version":2'))).rejects.toThrow(/Upgrade/);
  await expect(replayOf("")).rejects.toThrow(/not a recording/);
});

test("an approval that is no longer asked for is a difference", async () => {
  const guarded = (replies, needsApproval) => (options) =>
    run(replies, { tools: [simple("look", () => 1, { needsApproval })] })({ ...options, onWait: () => true });
  await replay(path, guarded(script, true));
  expect(await replay(path, guarded([], true))).toBe("Done.");
  await expect(replay(path, guarded([], false))).rejects.toThrow(/approval-1/);
});
