import { Agent, tool } from "agentlite";
import { callTool, MockProvider } from "agentlite/testing";
import * as ai6 from "ai6";
import * as ai7 from "ai";
import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { withoutRootUnion } from "../../src/providers/tool-schemas.ts";
import { resultsOf } from "../support/basics.ts";

const define = (input, run: any = () => "") => tool({ name: "t", description: "T.", input, run });

describe("a schema reaches the model with all its fields", () => {
  const Order = z.object({ id: z.string() }).meta({ id: "Order" });
  test.each([
    z.object({ id: z.coerce.date(), note: z.coerce.bigint() }),
    z.object({ id: z.custom(() => true), note: z.string().transform(Number) }),
    Order.and(z.object({ note: z.string() })),
    z.union([Order, z.union([z.object({ note: z.string() }), z.object({})])]),
    { $ref: "#/$defs/a", $defs: { a: { type: "object", properties: { id: {}, note: {} } } } },
  ])("%#", (input) => {
    expect(Object.keys(withoutRootUnion(define(input).parameters).properties!)).toEqual(["id", "note"]);
  });

  test("a date is written as text, and given to the tool as a date", async () => {
    const year = define(z.object({ at: z.coerce.date() }), ({ at }) => at.getUTCFullYear());
    expect(year.parameters.properties).toEqual({ at: { type: "string", format: "date-time" } });
    const agent = new Agent({
      provider: new MockProvider([callTool("t", { at: "2031-05-01" }), "OK."]),
      tools: [year],
    });
    await agent.run("Go.");
    expect(resultsOf(agent.history)).toEqual(["2031"]);
  });

  test.each([
    [z.object({ trip: z.object({ at: z.date().optional() }) }), /"trip.at" is a Date.*z.coerce.date/],
    [z.object({ tags: z.set(z.string()) }), /"tags" is a Set.*z.array/],
  ])("or it is refused, with the field and a remedy (%#)", (input, message) => {
    expect(() => define(input)).toThrow(message);
  });
});

describe.each([
  ["6", ai6 as any],
  ["7", ai7 as any],
])("tools of AI SDK %s", (_, ai) => {
  async function resultOf(definition, input, options = {}) {
    const provider = new MockProvider([callTool("weather", input), "Done."]);
    const agent = new Agent({ provider, tools: { weather: ai.tool({ description: "Weather.", ...definition }) } });
    const outcome = await agent.start("Go.", options).outcome;
    return { outcome, spec: provider.calls[0]!.tools[0], result: agent.history[2] as any };
  }
  const city = z.object({ city: z.string().toUpperCase() });
  const json = { type: "object", properties: { city: { type: "string" } }, required: ["city"] };

  test.each([
    [city, "OSLO"],
    [ai.zodSchema(city), "OSLO"],
    [ai.jsonSchema(json), "Oslo"],
  ])("are offered, checked and run (%#)", async (inputSchema, given) => {
    const execute = vi.fn(async (input) => input.city);
    const { spec, result } = await resultOf({ inputSchema, execute }, { city: "Oslo" }, { deps: "mine" });
    expect(spec).toMatchObject({ name: "weather", description: "Weather.", parameters: json });
    expect(result.content).toEqual([{ type: "text", text: given }]);
    expect(execute).toHaveBeenCalledWith({ city: given }, expect.objectContaining({ context: "mine" }));
    expect((await resultOf({ inputSchema, execute }, {})).result.isError).toBe(true);
  });

  test("one that needs approval pauses the run", async () => {
    const { outcome } = await resultOf({ inputSchema: city, needsApproval: () => true, execute() {} }, { city: "a" });
    expect(outcome.status).toBe("paused");
  });

  test("the last value of one that streams goes through toModelOutput", async () => {
    const execute = async function* () {
      yield* ["loading", "QQ=="];
    };
    const toModelOutput = ({ output }) => ({
      type: "content",
      value: [{ type: "image-data", data: output, mediaType: "image/png" }],
    });
    const { result } = await resultOf({ inputSchema: city, execute, toModelOutput }, { city: "a" });
    expect(result.content).toEqual([{ type: "image_url", url: "data:image/png;base64,QQ==" }]);
  });

  test("one with no `execute` waits for the client, with the arguments as its schema has converted them", async () => {
    const provider = new MockProvider([callTool("weather", { city: "Oslo" })]);
    const { outcome } = new Agent({ provider, tools: { weather: { inputSchema: city } } }).start("Hi");
    expect(await outcome).toMatchObject({ waits: [{ kind: "client", name: "weather", arguments: { city: "OSLO" } }] });
  });
});
