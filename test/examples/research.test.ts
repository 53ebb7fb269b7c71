import { APIStatusError } from "agentlite";
import { callTool, MockProvider } from "agentlite/testing";
import { expect, test } from "vitest";
import { writeArticle } from "../../examples/research/pipeline.ts";
import { lines, resultsOf } from "../support/basics.ts";

const deps = { passages: [{ source: "a.md", text: "The bridge is long." }] };
const research = [callTool("search_sources", { query: "bridge" }), "Notes."];

test("each agent gets the work before it, and nothing else", async () => {
  const provider = new MockProvider([...research, "Draft.", "Final."]);
  expect(await writeArticle("Bridges", provider, { deps })).toEqual({
    work: { research: "Notes.", write: "Draft.", edit: "Final." },
  });
  expect(resultsOf(provider.calls[1]!.history)[0]).toContain("a.md");
  expect(lines(provider.calls[3]!.history)).toEqual(["user: Notes:\nNotes.\n\nDraft:\nDraft."]);
});

test("a stage that fails is reported, and earlier work is kept", async () => {
  const provider = new MockProvider([...research, "Draft.", new APIStatusError(503, "Down.")]);
  expect(await writeArticle("Bridges", provider, { deps })).toEqual({
    work: { research: "Notes.", write: "Draft." },
    failure: { stage: "edit", message: "Down." },
  });
});
