import { Agent } from "agentlite";
import { skills } from "agentlite/skills";
import { callTool, MockProvider } from "agentlite/testing";
import { expect, test } from "vitest";
import { chdir, resultsOf, tempDir } from "../support/basics.ts";

const descriptionOf = (content) => {
  const [tool] = skills({ folders: [tempDir({ "pdf/SKILL.md": content })] }).tools ?? [];
  return tool?.description.split("\n").slice(1).join("\n");
};

test.each([
  ["as the format has it", "---\nname: pdf\ndescription: Fill forms.\nlicense: MIT\n---\nBody", "- pdf: Fill forms."],
  ["with a BOM and CRLF", "\uFEFF---\r\nname: pdf\r\ndescription: Fill forms.\r\n---\r\nBody", "- pdf: Fill forms."],
  ["with bare CRs", "---\rdescription: Fill forms.\r---\rBody", "- pdf: Fill forms."],
  ["with no-break spaces", "---\nname: pdf\ndescription:\u00A0Fill\u00A0forms.\n---\n", "- pdf: Fill forms."],
  ["in UTF-16", Buffer.from("\uFEFF---\ndescription: Fill forms.\n---\n", "utf16le"), "- pdf: Fill forms."],
  [
    "with a folded description",
    "---\ndescription: >\n  Use when: asked\n  twice.\n---",
    "- pdf: Use when: asked twice.",
  ],
  ["with a bare colon", "---\ndescription: Use when: asked.\nname: 1.0\n---\n", "- 1.0: Use when: asked."],
  ["that is not for models", "---\ndescription: No.\ndisable-model-invocation: true\n---\n", undefined],
])("a SKILL.md %s is read", (_, content, listed) => {
  expect(descriptionOf(content)).toBe(listed);
});

test.each([
  ["Only words.", /must begin with/],
  ["---\nname: pdf\n---\n", /needs a `description`/],
  ["---\ndescription: [\n---\n", /not YAML/],
  [`---\ndescription: Long.\n---\n${"x".repeat(1_000_000)}`, /is over/],
])("a SKILL.md that cannot be used is named, as an error or a warning (%#)", (content, message) => {
  const [folders, warnings] = [[tempDir({ "pdf/SKILL.md": content })], [] as string[]];
  expect(() => skills({ folders })).toThrow(message);
  expect([skills({ folders, onWarning: (text) => warnings.push(text) }).tools, warnings]).toEqual([
    undefined,
    [expect.stringContaining("pdf/SKILL.md")],
  ]);
});

test("a model loads a skill and its files on demand, and nothing outside its folder", async () => {
  chdir(
    tempDir({
      ".agents/skills/pdf/SKILL.md": "---\ndescription: Fill forms.\n---\nSee notes/forms.md.",
      ".agents/skills/pdf/notes/forms.md": "Use a pen.",
      ".claude/skills/pdf/SKILL.md": "---\ndescription: Hidden by the first.\n---\n",
      "secret.txt": "hush",
    }),
  );
  const calls = [undefined, "notes/forms.md", "../../../secret.txt"].map((file) =>
    callTool("skill", { name: "pdf", file }),
  );
  const provider = new MockProvider([...calls, "Done."]);
  const agent = new Agent({ provider, use: [skills()] });
  await agent.run("Fill it in.");
  expect(JSON.stringify(provider.calls[0])).not.toMatch(/See notes|Hidden/);
  expect(resultsOf(agent.history)).toEqual([
    expect.stringMatching(/^See notes\/forms\.md\.[^]*\.agents\/skills\/pdf/),
    "1\tUse a pen.",
    expect.stringContaining("outside"),
  ]);
  expect(() => skills({ folders: ["missing"] })).toThrow(/is not a folder/);
});

test("a long skill is loaded in pages, and nothing of it is lost", async () => {
  const body = Array.from({ length: 8000 }, (_, line) => `Line ${line}`).join("\n");
  const folders = [tempDir({ "long/SKILL.md": `---\ndescription: Long.\n---\n${body}` })];
  const provider = new MockProvider([...[1, 2].map((page) => callTool("skill", { name: "long", page })), "Done."]);
  const agent = new Agent({ provider, use: [skills({ folders })] });
  await agent.run("Go");
  const pages = resultsOf(agent.history);
  expect(pages[0]).toContain("page 1 of 2");
  expect(pages.join().match(/Line \d+/g)).toHaveLength(8000);
});
