import { beforeEach, expect, test, vi } from "vitest";
import { chdir, tempDir } from "../support/basics.ts";
import { bin, cli, startCli, startNode } from "../support/cli.ts";
import { callsTool, delta, modelServer, refuses, says, sse } from "../support/server.ts";

beforeEach(() => {
  chdir(tempDir());
  vi.stubEnv("OPENAI_API_KEY", "");
});

async function serve(...responses) {
  const { baseUrl, requests } = await modelServer(...responses);
  return { flags: ["--model", "openai/m", "--base-url", baseUrl], requests };
}
const hangs = (response) => response.write(sse(delta({ content: "Half" })));

test("the answer goes to standard output; tool calls and usage to standard error", async () => {
  const { flags } = await serve(callsTool("look", { q: 1 }), says("Hel", "lo"));
  const { code, stdout, stderr } = await cli(["run", ...flags, "Hi"]);
  expect([code, stdout]).toEqual([0, "Hello\n"]);
  expect(stderr).toMatch(/→ look \{"q":1\}\n✗ Unknown tool.*\n2 model calls, 20 tokens in, 10 out\n/);
});

test("--json prints one object", async () => {
  const { stdout } = await cli(["run", ...(await serve(says("Hello"))).flags, "--json", "Hi"]);
  expect(JSON.parse(stdout)).toMatchObject({
    status: "done",
    runId: expect.any(String),
    answer: "Hello",
    usage: { totalTokens: 15 },
  });
});

test("piped input is added to the prompt, in whatever encoding", async () => {
  const { flags, requests } = await serve(says("ok"));
  await cli(["run", ...flags, "Sum", "up:"], { input: Buffer.from("\uFEFFnaïve\n", "utf16le") });
  expect(requests[0].body.messages).toEqual([{ role: "user", content: "Sum up:\n\nnaïve" }]);
  expect((await cli(["run", ...flags], { input: Buffer.alloc(10_000_001, "a") })).stderr).toContain("over 10 MB");
});

test("a model's escape sequences do not reach the terminal", async () => {
  const { stdout } = await cli(["run", ...(await serve(says("a\x1b", "[2Jb\x9b\r"))).flags, "Hi"]);
  expect(stdout).toBe("a[2Jb\n");
});

test.each([
  [["run", "Hi"], /No model is named[^]*local[^]*anthropic, azure, ollama, openrouter, deepseek, groq, gemini/],
  [["run", "--model", "gpt-5", "Hi"], /"gpt-5" is not a model/],
  [["run", "--model", "openai/m", "Hi"], /Set OPENAI_API_KEY/],
  [["run", "--model", "ollama/m"], /no prompt/],
  [["run", "--model", "ollama/m", "--max-cost", "1", "Hi"], /needs the prices/],
  [["run", "--max-cost", "lots", "Hi"], /'lots' is invalid/],
  [["run", "--max-tokens", "1.5", "Hi"], /'1.5' is invalid/],
  [["run", "--base-url", "localhost", "Hi"], /'localhost' is invalid/],
  [["run", "--modle", "x"], /--modle[^]*--model/],
  [["run", "--config", "gone.yaml", "Hi"], /gone\.yaml/],
  [["frob"], /unknown command 'frob'/],
])("%j is a usage error", async (args, message) => {
  const { code, stdout, stderr } = await cli([...args, "--json"]);
  expect([code, JSON.parse(stdout).status]).toEqual([2, "failed"]);
  expect(stderr).toMatch(message);
  expect(stderr).not.toMatch(/\n\s+at /);
});

test.each([
  [4, refuses(401, "Bad key."), [], /401: Bad key/],
  [1, callsTool("look"), ["--max-iterations", "2"], /--max-iterations/],
  [1, callsTool("look"), ["--max-tokens", "20"], /--max-tokens/],
  [1, callsTool("look").replace('"prompt_tokens":10', '"prompt_tokens":1000000'), [], /1 model call,[^]*--max-tokens/],
])("the exit code is %i when the run ends that way (%#)", async (code, response, extra, message) => {
  expect(await cli(["run", ...(await serve(response)).flags, ...extra, "Hi"])).toMatchObject({
    code,
    stderr: expect.stringMatching(message),
  });
});

test("Ctrl-C cancels a real process cleanly, though its standard input is left open", async () => {
  const run = startNode([bin, "run", ...(await serve(hangs)).flags, "Hi"], { cwd: process.cwd() });
  await run.shows("Half");
  run.child.kill("SIGINT");
  expect(await run.done).toMatchObject({ code: 130, stdout: "Half\n", stderr: expect.stringContaining("Interrupted") });
});

test("chat keeps the conversation", async () => {
  const { flags, requests } = await serve(says("One"), says("Two"));
  expect(await cli(["chat", ...flags], { input: "a\r\n\r\nb\r\n/exit\nc\n" })).toMatchObject({
    code: 0,
    stdout: "One\nTwo\n",
  });
  expect(requests[1].body.messages.slice(1).map(({ content }) => content)).toEqual(["a", "One", "b"]);
});

test("in a typed chat whose output is piped, Ctrl-C stops the reply and the chat goes on", async () => {
  const chat = startCli(["chat", ...(await serve(hangs, says("Next"))).flags], { tty: true });
  chat.stdin.write("a\r");
  await chat.shows("Half");
  chat.stdin.write("\x03");
  await chat.shows("Interrupted");
  chat.stdin.write("b\r/exit\r");
  expect(await chat.done).toMatchObject({ code: 0, stdout: "Half\nNext\n" });
});

test("--help lists the exit codes", async () => {
  expect(await cli(["--help"])).toMatchObject({ code: 0, stdout: expect.stringContaining("130 interrupted") });
});
