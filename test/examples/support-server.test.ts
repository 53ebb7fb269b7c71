import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { lines, tempDir } from "../support/basics.ts";
import { startNode } from "../support/cli.ts";
import { callsTool, modelServer, says } from "../support/server.ts";

async function startServer(folder, baseUrl) {
  const args = [
    "--import",
    "tsx",
    "examples/support-server/main.ts",
    "--model",
    "openai/m",
    "--base-url",
    baseUrl,
    folder,
  ];
  const { child, done } = startNode(args, { env: { ...process.env, PORT: "0" } });
  const origin = await new Promise((resolve) =>
    child.stdout.once("data", (line) => resolve(/http:\S+/.exec(line)![0])),
  );
  const send = (user, path, body?) =>
    fetch(`${origin as string}${path}`, {
      headers: { "x-user": user },
      ...(body && { method: "POST", body: JSON.stringify(body) }),
    });
  return { send, kill: () => (child.kill("SIGKILL"), done) };
}

test("users have their own streamed sessions, and a refund is approved after a restart", async () => {
  const folder = tempDir();
  const { baseUrl } = await modelServer(says("Hel", "lo"), callsTool("refund", { order_id: 17 }), says("Refunded."));
  const before = await startServer(folder, baseUrl);
  expect(await (await before.send("user-2", "/chat", { message: "Hi" })).text()).toMatch(
    /"delta":"Hel"[^]*"delta":"lo"/,
  );
  expect(await (await before.send("user-1", "/chat", { message: "Refund 17" })).text()).toContain("data-paused");
  await before.kill();

  const { send } = await startServer(folder, baseUrl);
  const [{ runId, user, wait }]: any = await (await send("staff", "/approvals")).json();
  const verdict = { runId, waitId: wait.id, approved: true };
  expect([
    user,
    (await send("user-1", "/approvals", verdict)).status,
    (await send("user-1", "/chat", {})).status,
  ]).toEqual(["user-1", 403, 400]);
  for (let i = 0; i < 2; i++)
    expect(await (await send("staff", "/approvals", verdict)).json()).toEqual({ answer: "Refunded." });
  expect(readFileSync(`${folder}/refunds.txt`, "utf8")).toMatch(/^17 \S+\n$/);
  expect(lines(await (await send("user-2", "/chat")).json())).toEqual(["user: Hi", "assistant: Hello"]);
  expect(lines(await (await send("user-1", "/chat")).json())).toHaveLength(4);
});
