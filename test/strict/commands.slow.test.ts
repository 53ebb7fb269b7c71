import { readFileSync, writeFileSync } from "node:fs";
import { callTool } from "agentlite/testing";
import { describe, expect, test, vi } from "vitest";
import { chdir, tempDir } from "../support/basics.ts";
import { cli } from "../support/cli.ts";
import { TOKEN } from "../support/github.ts";
import { DONE, FIX, PULL, REVIEW, RISKS, TEST, triage, verdict, withPull } from "../support/pipelines.ts";
import { OUTAGE, OVERFLOW, strictServer } from "./server.ts";
import { SERVICES } from "./services.ts";

const NOTES = { "notes.txt": "A line of notes, which is long enough to be worth taking out.\n".repeat(20) };
const read = (path = "notes.txt") => callTool("read", { path });
/** The conversation is shortened, and then the run fails and is resumed. */
const BUMPS = [read(), read(), OVERFLOW, read(), OUTAGE];

// One model for each server and API.
const ONE_FOR_EACH_API = SERVICES.filter(({ model }) => !/responses|haiku/.test(model));

describe.each(ONE_FOR_EACH_API)("$model", ({ model, routes, learned }) => {
  /** Runs the command until it fails, and then the `resume` that it prints. */
  async function runAndResume([command, ...args], replies, { input = "" } = {}) {
    const server = await strictServer(routes(), [...BUMPS, ...replies]);
    const flags = ["--model", model, "--base-url", server.baseUrl];
    const failed = await cli([command, ...flags, ...args], { input });
    expect([failed.code, failed.stderr]).toEqual([4, expect.stringContaining("suspended")]);
    const ended = await cli(["resume", /agentlite resume (\S+)/.exec(failed.stderr)![1]]);
    expect(ended.code, ended.stderr).toBe(0);
    const [, , tooLong, ...later] = server.requests.map(({ body }) => JSON.stringify(body));
    expect(later.some((body) => body.length < tooLong!.length)).toBe(true);
    const check = () => expect([server.script, server.refused.filter((each) => !learned.test(each))]).toEqual([[], []]);
    check();
    return { ...ended, server, flags, check };
  }

  async function inClone() {
    const { hub } = await withPull(NOTES);
    chdir(hub.clone);
    vi.stubEnv("XDG_CACHE_HOME", tempDir());
    writeFileSync("agentlite.yaml", `forges:\n  ours: { url: "${hub.url}", token: "${TOKEN}" }\n`);
    return hub;
  }

  test("run", async () => {
    chdir(tempDir(NOTES));
    const { stdout, stderr } = await runAndResume(["run", "Read the notes."], [read(), "They are long."]);
    expect(stdout).toBe("They are long.\n");
    expect(/ out, (under )?\$0\.\d+/.test(stderr)).toBe(!model.startsWith("ollama"));
  });

  test("chat", async () => {
    chdir(tempDir(NOTES));
    const { server, flags, check } = await runAndResume(["chat", "--session", "s"], ["Long."], { input: "Read.\n" });
    server.script.push(read(), "Still long.", "Bye.");
    const { code, stdout } = await cli(["chat", "--session", "s", ...flags], { input: "Again.\nThanks.\n" });
    expect([code, stdout]).toEqual([0, "Still long.\nBye.\n"]);
    check();
  });

  test("fix", async () => {
    chdir(tempDir({ ...NOTES, "double.sh": "echo $(($1 + 2))\n", "test/five.sh": 'test "$(sh double.sh 5)" = 10\n' }));
    const { server } = await runAndResume(["fix", "--", "sh", "test/five.sh"], [FIX]);
    expect(readFileSync("double.sh", "utf8")).toContain("* 2");
    if (model.startsWith("gemini")) expect(server.requests[0].body).not.toHaveProperty("temperature");
  });

  test("resolve", async () => {
    const hub = await inClone();
    const replies = [triage("action_direct"), FIX, TEST, DONE, verdict("pass"), PULL];
    await runAndResume(["resolve", "1", "--trust", "--no-sandbox"], replies);
    expect(hub.pulls.at(-1).title).toBe("Multiply in double");
  });

  test("review", async () => {
    const hub = await inClone();
    await runAndResume(["review", "2", "--trust"], [RISKS, read("double.sh"), REVIEW]);
    expect(hub.reviews).toHaveLength(1);
  });
});
