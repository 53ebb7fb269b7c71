import { extractText, hasToolCalls, parseAction, parseMessage } from "agentlite";
import fc from "fast-check";
import { expect, test } from "vitest";

const image = { type: "image_url", url: "https://example.com/a.png" } as const;

test.each([
  ["a string", "hi", [{ type: "text", text: "hi" }]],
  ["an empty string", "", []],
  ["a lone part", image, [image]],
  ["strings among parts", ["see", image], [{ type: "text", text: "see" }, image]],
  ["Chat Completions' nesting", { type: "image_url", image_url: { url: image.url } }, [image]],
])("%s is accepted as content", (_, content, parts) => {
  expect(parseMessage({ role: "user", content })).toEqual({ role: "user", content: parts });
});

test.each([
  { role: "system", content: [{ type: "text", text: "Be brief." }] },
  {
    role: "user",
    content: [
      image,
      { type: "audio_url", url: "data:audio/wav;base64,AA==" },
      { type: "file", url: "data:application/pdf;base64,AA==", filename: "a.pdf" },
    ],
  },
  {
    role: "assistant",
    content: [{ type: "reasoning", text: "hm", providerData: { source: "x", value: { signature: "s" } } }],
    toolCalls: [{ id: "1", name: "add", arguments: "{}" }],
    finish: "tool_calls",
    usage: { inputTokens: 3, outputTokens: 2, cachedTokens: 1, totalTokens: 5 },
  },
  { role: "tool", toolCallId: "1", content: [], isError: true, summary: "No." },
])("a $role message survives a JSON round trip", (message) => {
  expect(parseMessage(JSON.stringify(message))).toStrictEqual(message);
});

test.each([
  [{ role: "user", content: [{ type: "video" }] }, /content\[0\]\.type must be text, .* but is "video"/],
  [{ role: "robot", content: "" }, /role must be/],
  [{ role: "user", content: [3] }, /content\[0\]/],
  [{ role: "user", content: { type: "file", url: "/etc/hosts" } }, /http\(s\) or data:/],
  [{ role: "tool", content: "" }, /toolCallId/],
  [{ role: "assistant", toolCalls: {} }, /toolCalls must be a list/],
  [{ role: "assistant", toolCalls: [1] }, /toolCalls\[0\]/],
  [{ role: "assistant", finish: "done" }, /finish/],
  [{ role: "assistant", usage: 3 }, /usage/],
  [{ role: "assistant", usage: { inputTokens: -1 } }, /usage.inputTokens/],
  [{ role: "user", content: { type: "text", text: "", providerData: 1 } }, /providerData/],
  ["{ not json", /must be an object/],
])("stored JSON is refused with its field named: %j", (input, message) => {
  expect(() => parseMessage(input)).toThrow(message);
});

test("extractText and hasToolCalls cope with empty and mixed content", () => {
  expect(extractText({ content: [] })).toBe("");
  expect(extractText({})).toBe("");
  expect(extractText({ content: "plain" })).toBe("plain");
  expect(extractText({ content: ["a", image, { type: "reasoning", text: "x" }, { type: "text", text: "b" }] })).toBe(
    "ab",
  );
  expect(hasToolCalls({ role: "user", content: "" })).toBe(false);
  expect(hasToolCalls({ role: "assistant", toolCalls: [] })).toBe(false);
  expect(hasToolCalls({ role: "assistant", toolCalls: [{ id: "1", name: "a", arguments: "" }] })).toBe(true);
});

const call = { ok: true, type: "tool", name: "add", arguments: { a: 1 } };

test.each([
  ['{"name": "add", "arguments": {"a": 1}}', call],
  ['Sure {thing}!\n```json\n{"tool": "add", "args": {"a": 1}}\n```\nDone.', call],
  ['<tool_call>[{"name": "add", "arguments": {"a": 1}}]</tool_call>', call],
  ['An open { and then {"answer": "a } in text"}', { ok: true, type: "final", answer: "a } in text" }],
  ['{"answer": 5}', { ok: true, type: "final", answer: "5" }],
  ['{"name":"a","arguments":{"name":"rm","arguments":{}}', { ok: false, error: expect.any(String) }],
  ["junk", { ok: false, error: expect.stringContaining("no JSON") }],
  ['{"arguments": {}}', { ok: false, error: expect.stringContaining('"name"') }],
  ['{"name": "add"}', { ok: false, error: expect.stringContaining('"arguments" is missing') }],
  ['{"name": "add", "arguments": [1]}', { ok: false, error: expect.stringContaining("must be an object") }],
])("parseAction reads %j", (text, action) => {
  expect(parseAction(text)).toEqual(action);
});

test("parseAction never throws", () => {
  const pieces = fc.array(
    fc.oneof(fc.constantFrom("{", "}", "[", '"', "\\", '"name":', '"answer":'), fc.json({ maxDepth: 2 })),
  );
  fc.assert(
    fc.property(pieces, (each) => typeof parseAction(each.join("")).ok === "boolean"),
    { seed: 1 },
  );
  expect(parseAction("{".repeat(100_000)).ok).toBe(false);
});
