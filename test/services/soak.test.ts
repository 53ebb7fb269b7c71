// Real clients use two servers while processes are killed. The bank's ledger then says whether the promise has held.
import { text } from "node:stream/consumers";
import { setTimeout as delay } from "node:timers/promises";
import { extractText } from "agentlite";
import { openPostgresStore } from "agentlite/postgres";
import { openSqliteStore } from "agentlite/sqlite";
import { hasNewAnswers } from "agentlite/use-chat";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { seededRandom } from "../../src/testing/random.ts";
import { tempDir } from "../support/basics.ts";
import { startNode } from "../support/cli.ts";
import { TestChat, until } from "../support/served.ts";
import { callsTool, delta, listen, says, sse } from "../support/server.ts";
import { freePort, startPostgres, startTemporal } from "../support/services.ts";

const SEED = Number(process.env.AGENTLITE_PROPERTY_SEED ?? 1);
const KILLS = Number(process.env.AGENTLITE_SOAK_KILLS ?? 12);
const OWNERS = ["a", "b", "c", "d", "e", "f"];
const SETTLES_WITHIN_MS = 90_000;

let postgres, temporal;
beforeAll(async () => {
  postgres = await startPostgres();
  temporal = await startTemporal();
});
afterAll(() => Promise.all([postgres?.stop(), temporal?.stop()]));

/** The model makes each call that it is asked for, however often. The bank pays each order that it is sent. */
async function startWorld() {
  const ledger: string[] = [];
  const url = await listen(async (request, response) => {
    if (request.url!.startsWith("/bank/")) {
      ledger.push(request.url!.slice("/bank/".length));
      return response.end(await delay(60, "paid"));
    }
    const body = await text(request).catch(() => undefined);
    if (body === undefined) return;
    const { role, content } = JSON.parse(body).messages.at(-1);
    const [, name, order] = (role === "user" && /^(pay|refund) (\S+)$/.exec(content)) || [];
    await delay(20);
    if (name) return response.end(callsTool(name, { order }));
    response.write(sse(delta({ content: "I have " })));
    response.end(await delay(60, says("answered.")));
  });
  return { url, ledger };
}

/** Two servers behind a balancer, and two workers if there is a Temporal. `kill` ends one of them, and starts it again. */
async function startFleet(settings, random) {
  const servers = [await freePort(), await freePort()].map((port) => ({ role: "server", port }));
  const members = [...servers, ...(settings.address ? [{ role: "worker" }, { role: "worker" }] : [])];
  const errors: string[] = [];
  const start = async (member) => {
    const started = startNode([`${import.meta.dirname}/soak-process.mjs`, JSON.stringify({ ...settings, ...member })]);
    if (member.role === "server") started.child.stderr.on("data", (line) => errors.push(line));
    await Promise.race([started.shows("ready"), started.done.then(({ stderr }) => Promise.reject(new Error(stderr)))]);
    return started;
  };
  const processes = await Promise.all(members.map(start));
  const urls = servers.map(({ port }) => `http://127.0.0.1:${port}`);
  return {
    errors,
    fetch: (url, init?) => fetch(urls[Math.floor(random() * 2)] + new URL(url).pathname, init),
    kill: async () => {
      const index = Math.floor(random() * members.length);
      processes[index]!.child.kill("SIGKILL");
      await processes[index]!.done;
      processes[index] = await start(members[index]);
    },
  };
}

const partsOf = (messages) => messages.flatMap(({ parts }) => parts);
const textsOf = (messages, role) =>
  partsOf(messages.filter((message) => message.role === role)).flatMap((part) =>
    part.type === "text" ? part.text : [],
  );

/** One person with one page. They press Retry until a request has got through, as people do. */
class Customer {
  chat!: TestChat;
  chats = 0;
  orders = 0;
  readonly refunds: string[] = [];
  readonly approved = new Set<string>();
  readonly done = new Map<string, number>();

  constructor(
    readonly owner: string,
    readonly fleet: Awaited<ReturnType<typeof startFleet>>,
    readonly random: () => number,
  ) {
    this.openChat();
  }

  /** Each order of this chat begins so. */
  get prefix() {
    return `${this.owner}${this.chats}-`;
  }

  openChat() {
    const { owner, fleet } = this;
    this.chat = new TestChat("http://balancer", {
      owner,
      id: `c${++this.chats}`,
      fetch: fleet.fetch,
      sendAutomaticallyWhen: () => false,
    });
  }

  pick(items) {
    return items[Math.floor(this.random() * items.length)];
  }

  words() {
    const [verb, order] = [this.pick(["say", "pay", "pay", "refund", "refund"]), `${this.prefix}${++this.orders}`];
    if (verb === "refund") this.refunds.push(order);
    return `${verb} ${order}`;
  }

  async request(method, path = "") {
    const init = { method, headers: { authorization: `Bearer ${this.owner}` } };
    for (;;) {
      const answer = await this.fleet
        .fetch(`http://balancer/agents/support/chat/${this.chat.id}${path}`, init)
        .then(async (response) => ({ status: response.status, body: await response.text() }))
        .catch(() => delay(50));
      if (!answer) continue;
      expect(answer.status, answer.body).toBeLessThan(300);
      return answer.body;
    }
  }

  async load() {
    return JSON.parse(await this.request("GET")).messages;
  }

  /** A lost connection is a TypeError. The only refusals that a customer may meet are of answers that came too late. */
  async withRetries(first, retry = () => (this.random() < 0.5 ? this.chat.regenerate() : this.chat.sendMessage())) {
    await first();
    while (this.chat.error instanceof TypeError) {
      this.count("retry");
      await delay(50);
      await retry();
    }
    expect(this.chat.error?.message ?? "", this.owner).toMatch(/^$|run_ended|already_decided|wait_not_found/);
  }

  /**
   * If a rewind never arrives, its page has cut off messages that the chat still has. A plain Retry then looks like that
   * of a stale tab, and is refused. The customer loads the chat again, as the refusal says.
   */
  rewinding(first) {
    return this.withRetries(first, async () => {
      await (this.random() < 0.5 ? this.chat.regenerate() : this.chat.sendMessage());
      if (!this.chat.error?.message.includes("chat_changed")) return;
      const stored = await this.load();
      expect(textsOf(stored, "user").length).toBeGreaterThan(textsOf(this.chat.messages, "user").length);
      this.chat.clearError();
      this.chat.messages = stored;
    });
  }

  count(action) {
    this.done.set(action, (this.done.get(action) ?? 0) + 1);
  }

  async act() {
    const { chat } = this;
    const asked = chat.messages.filter(({ role }) => role === "user");
    const card = this.pick(partsOf(chat.messages).filter(({ state }) => state === "approval-requested"));
    const choices = ["send", "send", "send", "stop", ...(card ? ["approve", "approve", "approve"] : [])];
    const action = this.pick([
      ...choices,
      ...(asked.length > 0 ? ["regenerate", "edit"] : []),
      ...(asked.length > 6 ? ["delete"] : []),
    ]);
    this.count(action);
    if (action === "send") await this.withRetries(() => chat.sendMessage({ text: this.words() }));
    if (action === "regenerate")
      await this.rewinding(() => chat.regenerate({ messageId: this.pick(asked.slice(-2)).id }));
    if (action === "edit")
      await this.rewinding(() => chat.sendMessage({ text: this.words(), messageId: this.pick(asked.slice(-2)).id }));
    if (action === "stop") {
      const sending = this.withRetries(() => chat.sendMessage({ text: this.words() }));
      await delay(this.random() * 150);
      await Promise.all([this.request("POST", "/stop"), sending]);
    }
    if (action === "approve") {
      const approved = this.random() < 0.8;
      if (approved) this.approved.add(card.input.order);
      await chat.addToolApprovalResponse({ id: card.approval.id, approved });
      expect(hasNewAnswers(chat)).toBe(true);
      await this.withRetries(
        () => chat.sendMessage(),
        () => chat.sendMessage(),
      );
    }
    if (action === "delete") {
      await this.request("DELETE");
      expect(await this.load()).toEqual([]);
      return this.openChat();
    }
    // What the customer has said is in the chat, once each and in order.
    const stored = await this.load();
    expect(textsOf(stored, "user"), `${this.owner} after ${action}`).toEqual(textsOf(chat.messages, "user"));
    chat.messages = stored;
  }
}

test.each(["SQLite", "PostgreSQL", "Temporal"])("the promise holds under kills, with %s", async (kind) => {
  const place = kind === "SQLite" ? `${tempDir()}/runs.db` : await postgres.database();
  const { url: world, ledger } = await startWorld();
  const random = seededRandom(SEED);
  const fleet = await startFleet({ place, world, address: kind === "Temporal" ? temporal.address : undefined }, random);
  const customers = OWNERS.map((owner, index) => new Customer(owner, fleet, seededRandom(SEED * 100 + index)));

  let isOver = false;
  async function killNowAndThen() {
    for (let kills = 0; kills < KILLS && !isOver; kills++) await delay(300 + random() * 1200).then(fleet.kill);
  }
  async function keepActing(customer) {
    while (!isOver) await customer.act();
  }
  await Promise.all(
    [killNowAndThen(), ...customers.map(keepActing)].map((work) => work.finally(() => (isOver = true))),
  );

  const store = await (kind === "SQLite" ? openSqliteStore(place) : openPostgresStore(place));
  onTestFinished(() => store.close());
  const goesOn = async () => [
    ...(await store.listRuns()).filter(({ status }) => /queued|running|crashed/.test(status)),
    ...(await store.listRuns({ isDue: true })),
  ];
  await until(async () => expect(await goesOn()).toEqual([]), SETTLES_WITHIN_MS);

  expect(
    ledger.filter((order, index) => ledger.indexOf(order) !== index),
    "paid twice",
  ).toEqual([]);
  for (const customer of customers) {
    const messages = await customer.load();
    const { owner, chat, prefix, refunds, approved } = customer;
    const calls = partsOf(messages).filter(({ type }) => type === "tool-pay" || type === "tool-refund");
    const paid = ledger.filter((order) => order.startsWith(prefix));
    const shownAs = (state) => calls.filter((call) => call.state === state).map(({ input }) => input.order);
    expect(
      paid.filter((order) => !calls.some(({ input }) => input.order === order)),
      "paid, and not shown",
    ).toEqual([]);
    expect(
      shownAs("output-available").filter((order) => !paid.includes(order)),
      "shown, and not paid",
    ).toEqual([]);
    expect([...shownAs("input-available"), ...shownAs("approval-responded")], "left unfinished").toEqual([]);
    const unapproved = refunds.filter((order) => !approved.has(order));
    expect(
      unapproved.filter((order) => ledger.includes(order)),
      "paid without approval",
    ).toEqual([]);

    const session = `${owner}/support/${chat.id}`;
    const transcript = (await store.getTranscript(session)) ?? [];
    for (const role of ["user", "assistant"])
      expect(transcript.filter((each) => each.role === role).map(extractText)).toEqual(textsOf(messages, role));
    expect(await store.listRuns({ session, status: "paused" })).toHaveLength(shownAs("approval-requested").length);
    expect(
      new Set((await store.listRuns({ owner })).map((run) => run.session)).add(session),
      "deleted, and kept",
    ).toEqual(new Set([session]));
  }
  expect(fleet.errors).toEqual([]);

  const counts = new Map<string, number>();
  for (const { done } of customers)
    for (const [action, count] of done) counts.set(action, (counts.get(action) ?? 0) + count);
  console.log(`${kind}: ${KILLS} kills, ${ledger.length} payments,`, Object.fromEntries(counts));
  expect([...counts.keys()].sort()).toEqual(["approve", "delete", "edit", "regenerate", "retry", "send", "stop"]);
});
