import { EscalationQueue, Mailbox, Supervisor, TaskQueue } from "agentlite/supervisor";
import { expect, test } from "vitest";

const job = { name: "n", prompt: "p" };
const ids = (items) => items.map(({ id }) => id);

test("four children run at once; a finished one frees its place, and is listed until it is taken", () => {
  const supervisor = new Supervisor();
  for (let i = 0; i < 4; i++) supervisor.register(job);
  expect(() => supervisor.register(job)).toThrow(/at capacity/);
  expect([supervisor.register({ ...job, parent: "a1" }).id, supervisor.take("a2")]).toEqual(["a1.1", undefined]);
  supervisor.finish("a2", { status: "completed", answer: "ok" });
  supervisor.register(job);
  expect(ids(supervisor.list())).toEqual(["a1", "a2", "a3", "a4", "a5"]);
  expect([supervisor.take("a2")?.end, supervisor.get("a2"), supervisor.runningCount()]).toEqual([
    { status: "completed", answer: "ok" },
    undefined,
    4,
  ]);
});

test.each([undefined, 0, 1])("exactly the depth limit %s is allowed", (maxDepth) => {
  const supervisor = new Supervisor({ maxDepth });
  let parent = "root";
  for (let i = 0; i < (maxDepth ?? 3); i++) parent = supervisor.register({ ...job, parent }).id;
  expect(() => supervisor.register({ ...job, parent })).toThrow(/greatest depth/);
});

test("cancelling takes the descendants too, and an unknown id gives nothing", () => {
  const supervisor = new Supervisor();
  for (const parent of ["root", "a1", "a1.1", "root"]) supervisor.register({ ...job, parent });
  expect([ids(supervisor.cancel("a1")), ids(supervisor.list()), supervisor.get("a1.1.1")]).toEqual([
    ["a1", "a1.1", "a1.1.1"],
    ["a2"],
    undefined,
  ]);
  expect([supervisor.cancel("x"), supervisor.list("x"), supervisor.take("x")]).toEqual([[], [], undefined]);
});

test("a mailbox drains by priority and then in order, is bounded, and is apart from its copy", () => {
  const mailbox = new Mailbox({ limit: 2 });
  for (const [text, type] of (["text", "task", "text", "shutdown", "task", "task"] as const).entries())
    mailbox.send({ type, from: "a", text: `${text}` });
  expect(() => mailbox.send({ type: "text", from: "a", text: "" })).toThrow(/full/);
  const copy = mailbox.copy();
  expect([
    mailbox
      .drain()
      .map(({ text }) => text)
      .join(""),
    mailbox.drain(),
    copy.size,
  ]).toEqual(["314502", [], 6]);
});

function queueOf(...dependencies) {
  const queue = new TaskQueue();
  for (const blockedBy of dependencies) queue.create({ subject: "s", blockedBy });
  return queue;
}

test("tasks list in numeric order, and only a runnable one is claimed, once", () => {
  const queue = queueOf([], ["1"], ...Array(9).fill([]));
  expect(ids(queue.list()).slice(8)).toEqual(["9", "10", "11"]);
  expect(["2", "1", "1", "x"].map((id) => queue.claim(id)?.status)).toEqual([
    undefined,
    "in_progress",
    undefined,
    undefined,
  ]);
  expect([queue.get("x"), queue.complete("x"), queue.fail("x")]).toEqual([undefined, [], []]);
});

test("completing gives what became runnable, and failing what stays blocked", () => {
  const queue = queueOf([], [], ["1", "2"], ["3"], ["4"]);
  expect([queue.complete("1"), queue.complete("2"), queue.fail("3")]).toEqual([[], ["3"], ["4", "5"]]);
  expect(queue.create({ subject: "s", blockedBy: ["1"] }).status).toBe("pending");
  for (const id of ["1", "3", "4"]) expect(() => queue.complete(id)).toThrow(/is (completed|failed|blocked)/);
});

test("missing, self and cyclic dependencies are refused, as is an agent without a prompt", () => {
  const queue = queueOf([], ["1"], ["2"], []);
  expect(() => queue.create({ subject: "s", blockedBy: ["9"] })).toThrow(/no task "9". There are: 1, 2, 3, 4/);
  expect(() => queue.create({ subject: "s", blockedBy: ["5"] })).toThrow(/itself/);
  expect(() => queue.addDependency("1", "3")).toThrow(/cycle/);
  expect(() => queue.create({ subject: "s", agent: "a" })).toThrow(/needs a prompt/);
  queue.addDependency("4", "3");
  expect([queue.list().length, queue.get("4")?.status]).toEqual([4, "blocked"]);
});

test("escalations have unique ids, and a reply is checked against the options", () => {
  const queue = new EscalationQueue();
  const [first, second] = [["Yes"], undefined].map(
    (options) => queue.ask({ asker: "a1", question: "?", options, deadline: 1 }).id,
  ) as [string, string];
  expect([first, second]).toEqual(["esc_a1_1", "esc_a1_2"]);
  expect(() => queue.reply(first, "Maybe")).toThrow(/one of: Yes/);
  queue.reply(first, "yes");
  expect([
    queue.replyTo(first),
    queue.reply(first, "Yes"),
    queue.passToPerson(second)?.deadline,
    ids(queue.list()),
  ]).toEqual(["Yes", undefined, undefined, [second]]);
});
