import { replay } from "agentlite/testing";
import { expect, test } from "vitest";
import { dataQualityAgent } from "../../examples/data-quality/agent.ts";
import { readTable } from "../../examples/data-quality/table.ts";
import { handbookAgent } from "../../examples/quickstart/agent.ts";
import { index } from "../../examples/quickstart/handbook.ts";
import { readText } from "../../examples/read-text.ts";
import { openShop } from "../../examples/support-server/lib/shop.ts";
import { resultsOf, root, tempDir } from "../support/basics.ts";
import { recordedModel, recording, RECORDING_MS } from "../support/recordings.ts";
import { plainSupportAgent } from "./plain-support-agent.ts";

const live = { tools: "live" } as const;

test("a recording: the quickstart finds the answer and its page", { timeout: RECORDING_MS }, async () => {
  const ask = (options) =>
    handbookAgent(recordedModel).run("How many days of paid leave do staff get?", { ...options, deps: { index } });
  expect(await replay(recording("quickstart"), ask, live)).toEqual({
    answer: expect.stringContaining("27"),
    url: index[0]!.url,
  });
});

test("a recording: the data-quality agent checks the file before it answers", { timeout: RECORDING_MS }, async () => {
  const deps = { table: readTable(await readText(`${root}/examples/data-quality/orders.csv`)) };
  const agent = dataQualityAgent(recordedModel);
  await replay(recording("data-quality"), (options) => agent.run("Check my file.", { ...options, deps }), live);
  expect(resultsOf(agent.history).join()).toContain('"two" is not a number');
});

test("a recording: a refund waits for approval, and is then paid", { timeout: RECORDING_MS }, async () => {
  const ledger = `${tempDir()}/refunds.txt`;
  const deps = { user: "user-1", shop: openShop(ledger) };
  const refund = async (options) => {
    const { runId, waits }: any = await plainSupportAgent(recordedModel).start("Please refund order 17.", {
      ...options,
      deps,
    }).outcome;
    expect(waits).toMatchObject([{ name: "refund", arguments: { order_id: 17 } }]);
    return plainSupportAgent(recordedModel).resume(runId, { ...options, deps, decisions: { [waits[0].id]: true } });
  };
  await replay(recording("support"), refund, live);
  expect(await readText(ledger)).toMatch(/^17 39 \S+\n$/);
});
