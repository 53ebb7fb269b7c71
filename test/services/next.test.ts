// The support example, and the route of `agentlite init --next`, in the real Next.js.
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { openPostgresStore } from "agentlite/postgres";
import { openSqliteStore } from "agentlite/sqlite";
import { chromium } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { gate, root, tempDir } from "../support/basics.ts";
import { buildApp, installSupportApp, runIn, startApp } from "../support/next-app.ts";
import { program } from "../support/programs.ts";
import { until } from "../support/served.ts";
import { callsTool, delta, modelServer, refuses, says, sse } from "../support/server.ts";
import { startPostgres } from "../support/services.ts";

const app = mkdtempSync(`${tmpdir()}/agentlite-next-`);
let browser, postgres;
beforeAll(async () => {
  const name = program("CHROMIUM", "chromium", "Debian has chromium");
  browser = await chromium.launch({ executablePath: execFileSync("which", [name], { encoding: "utf8" }).trim() });
  postgres = await startPostgres();
  await installSupportApp(app);
  await buildApp(app);
});
afterAll(async () => {
  await Promise.all([browser?.close(), postgres?.stop()]);
  rmSync(app, { recursive: true, force: true });
});

const linesIn = (path) => (existsSync(path) ? readFileSync(path, "utf8").trim().split("\n") : []);
const INVOICE = { id: "INV-7", supplier: "Lamps & Co", euros: 1200 };

/** The app on a database of its own. The test also fails if a page throws, or loads anything from elsewhere. */
async function setUp(replies, more = {}) {
  const folder = tempDir();
  const { baseUrl, requests } = await modelServer(...replies);
  const config = {
    providers: { mock: { type: "openai", base_url: baseUrl } },
    models: { m: { provider: "mock", model: "m" } },
  };
  writeFileSync(`${app}/agentlite.yaml`, JSON.stringify(config));
  const secrets = { LINK_SECRET: "l".repeat(32), WEBHOOK_SECRET: "hook" };
  const env = { MODEL: "m", DATA_FOLDER: folder, DATABASE_URL: await postgres.database(), ...secrets, ...more };
  let server = await startApp(app, { env });
  const { origin, port } = server;
  const store = await openPostgresStore(env.DATABASE_URL);
  onTestFinished(() => store.close());
  async function visit(url, options = {}) {
    const page = await browser.newPage(options);
    const noise: string[] = [];
    page.on("request", (request) => request.url().startsWith(`${origin}/`) || noise.push(request.url()));
    page.on("pageerror", (error) => noise.push(error.message));
    onTestFinished(async () => (await page.close(), expect(noise).toEqual([])));
    await page.goto(url);
    return page;
  }
  const call = (path, secret, body?) =>
    fetch(`${origin}/api/${path}`, {
      headers: { authorization: `Bearer ${secret}` },
      ...(body && { method: "POST", body: JSON.stringify(body) }),
    });
  return {
    env,
    store,
    visit,
    requests,
    open: (user) => visit(`${origin}/sign-in?as=${user.includes("@") ? user : `${user}@north`}`),
    deliver: (shop, invoice = INVOICE, secret = "hook") => call("invoices", secret, { shop, invoice }),
    tick: async () => expect((await call("tick", "cron")).status).toBe(204),
    kill: () => server.kill(),
    restart: async (changes = {}) => (
      await server.kill(), (server = await startApp(app, { port, env: { ...env, ...changes } }))
    ),
    mail: () => linesIn(`${folder}/mail.txt`),
    payments: (shop = "north") => linesIn(`${folder}/payments-${shop}.txt`),
  };
}

/** A reply that stops after its first piece until `rest` is opened. */
const saysSlowly = (first, rest?) => async (response) => {
  response.write(sse(delta({ content: first })));
  if (rest) response.end(says(await rest.opened));
};

async function say(page, text) {
  await page.getByLabel("Message").fill(text);
  await page.getByRole("button", { name: "Send" }).click();
}

const shows = (page, lines) =>
  until(async () => expect(await page.getByRole("log").locator("p").allTextContents()).toEqual(lines));

const asksForRefund = [callsTool("transfer_to_billing"), callsTool("refund", { order_id: 17, euros: 39 })];

test("a reply survives a reload, and a refund that staff lower is shown to the customer and paid once", async () => {
  const rest = gate();
  const { open, payments, requests } = await setUp([
    saysSlowly("Hello, how ", rest),
    ...asksForRefund,
    says("Staff have not decided yet."),
    says("You get 20 euros back."),
  ]);
  const customer = await open("user-1");
  await say(customer, "Hi");
  await shows(customer, ["Hi", "Hello, how", "Replying…"]);
  await customer.reload();
  await shows(customer, ["Hi", "Hello, how", "Replying…"]);
  rest.open("can I help?");
  await shows(customer, ["Hi", "Hello, how can I help?"]);

  const asked = ["Hi", "Hello, how can I help?", "Refund my lamp.", "Transfer to billing: done"];
  await say(customer, "Refund my lamp.");
  await shows(customer, [...asked, "Refund: waiting for staff"]);
  await say(customer, "Any news?");
  await shows(customer, [...asked, "Refund: waiting for staff", "Any news?", "Staff have not decided yet."]);
  expect(payments()).toEqual([]);

  const staff = await open("staff");
  await staff.getByRole("button", { name: "Edit…" }).click();
  await staff.getByLabel("Arguments, as JSON").fill('{ "order_id": 17, "euros": 20 }');
  await staff.getByRole("button", { name: "Approve as edited" }).click();
  await shows(customer, [
    ...asked,
    "Refund: Order 17, 20 euros: refunded.",
    "Any news?",
    "Staff have not decided yet.",
    "You get 20 euros back.",
  ]);
  expect(payments()).toEqual([expect.stringMatching(/^17 20 \S+$/)]);
  expect(requests).toHaveLength(5);
});

test("a customer sees a timer, and a refund that staff deny", async () => {
  const remind = callsTool("remind", { about: "the parcel", minutes: 60 });
  const { open, payments } = await setUp([remind, ...asksForRefund, says("Sorry.")]);
  const [customer, staff] = [await open("user-1"), await open("staff")];
  const timer = ["Remind me.", "Reminder: under way", expect.stringMatching(/^Timer set for .*\d/)];
  await say(customer, "Remind me.");
  await shows(customer, timer);
  await say(customer, "Refund 17.");
  await staff.getByRole("button", { name: "Deny…" }).click();
  await staff.getByRole("button", { name: "Deny", exact: true }).click();
  await shows(customer, [...timer, "Refund 17.", "Transfer to billing: done", "Refund: denied by staff", "Sorry."]);
  expect(payments()).toEqual([]);
});

test("a message can be sent while a reply streams, a reply can be stopped, and text stays text", async () => {
  const [rest, markup] = [gate(), "<img src=x> <b>bold</b>"];
  const { open } = await setUp([saysSlowly("One, ", rest), saysSlowly(`${markup} `)]);
  const customer = await open("user-1");
  await say(customer, "Count.");
  await shows(customer, ["Count.", "One,", "Replying…"]);
  await say(customer, markup);
  await shows(customer, ["Count.", "One,", markup, "Replying…"]);
  rest.open("two.");
  const lines = ["Count.", "One, two.", markup, markup];
  await shows(customer, [...lines, "Replying…"]);
  await customer.getByRole("button", { name: "Stop" }).click();
  await shows(customer, [...lines, expect.stringMatching(/cancel/i)]);
  await customer.reload();
  await shows(customer, [...lines, expect.stringMatching(/cancel/i)]);
  expect(await customer.locator("img, b").count()).toBe(0);
});

test("the page says when the server is gone, and gets the reply once it is back", async () => {
  const { open, kill, restart } = await setUp([saysSlowly("We are "), says("We are open until six.")]);
  const customer = await open("user-1");
  await say(customer, "When?");
  await shows(customer, ["When?", "We are", "Replying…"]);
  await kill();
  await customer.getByText("The server cannot be reached.").waitFor();
  await restart();
  await shows(customer, ["When?", "We are open until six."]);
  expect(await customer.locator("p[role=alert]").count()).toBe(0);
});

test("a failed reply is told in a customer's words, and Retry gets one in Markdown", async () => {
  const { open } = await setUp([
    refuses(400, "A detail for the log."),
    says("| Item |\n| --- |\n| **Lamp** |\n\nOne\ntwo"),
  ]);
  const customer = await open("user-1");
  await say(customer, "Hi");
  await shows(customer, ["Hi", "Sorry, something went wrong on our side."]);
  expect(await customer.locator("p[role=alert]").count()).toBe(0);
  await customer.getByRole("button", { name: "Retry" }).click();
  await customer.locator("td strong", { hasText: "Lamp" }).waitFor();
  await customer.locator("p br").waitFor({ state: "attached" });
});

test("what is refused or sent while the server is down goes back into the field, and what is stopped stays in the chat", async () => {
  const { open, kill, restart } = await setUp([saysSlowly("One"), says("Hello.")]);
  const customer = await open("user-1");
  const holds = (text) => until(async () => expect(await customer.getByLabel("Message").inputValue()).toBe(text));
  await say(customer, "a".repeat(20_001));
  await holds("a".repeat(20_001));
  expect(await customer.locator("p[role=alert]").textContent()).toContain("larger than 20000 bytes");
  await say(customer, "Count.");
  await shows(customer, ["Count.", "One", "Replying…"]);
  await Promise.all([customer.waitForResponse("**/chat"), say(customer, "Faster.")]);
  await customer.getByRole("button", { name: "Stop" }).click();
  await customer
    .getByText(/cancel/i)
    .first()
    .waitFor();
  await customer.reload();
  await customer.getByRole("log").getByText("Faster.").waitFor();

  await kill();
  await say(customer, "Anyone?");
  await holds("Anyone?");
  await restart();
  await customer.reload();
  await holds("Anyone?");
});

const linkIn = (line) => /http\S+/.exec(line)[0];

test("an invoice that is delivered twice is paid once, after a notice, an approval on a phone and a kill", async () => {
  const { deliver, mail, visit, open, payments, store, restart, kill, env } = await setUp([]);
  expect((await deliver("north", INVOICE, "wrong")).status).toBe(401);
  const deliveries = await Promise.all([deliver("north"), deliver("north"), deliver("south")]);
  expect(await Promise.all(deliveries.map((each) => each.json()))).toEqual(
    ["north", "north", "south"].map((shop) => ({ runId: `invoice-${shop}-INV-7`, status: "paused" })),
  );
  expect((await deliver("north", { ...INVOICE, euros: 9999 })).status).toBe(409);
  await until(() =>
    expect(
      mail()
        .map((line) => line.split(":")[0])
        .toSorted((a, b) => a.localeCompare(b)),
    ).toEqual(["staff@north", "staff@south"]),
  );
  // A notice that is sent and not yet on record would be sent again after the kill.
  for (const shop of ["north", "south"])
    await until(async () => expect((await store.getRecords(`invoice-${shop}-INV-7`)).at(-1).type).toBe("notified"));

  // This server leaves the approved run for a tick, so the kill comes between the approval and the payment.
  await restart({ CRON_SECRET: "cron" });
  const link = linkIn(mail().find((line) => line.startsWith("staff@north")));
  const phone = await visit(link, { viewport: { width: 390, height: 800 }, hasTouch: true });
  expect(await phone.locator("dd").allTextContents()).toEqual(["INV-7", "Lamps & Co", "1200"]);
  await phone.screenshot({ path: `${root}/.tmp/link.png` });
  await phone.getByRole("button", { name: "Approve" }).tap();
  await phone.getByRole("heading", { name: "Approved" }).waitFor();
  await kill();
  await buildApp(app, env);
  expect(payments()).toEqual([]);

  await restart();
  await until(async () => expect((await store.getRun("invoice-north-INV-7")).status).toBe("done"));
  expect(await (await deliver("north")).json()).toMatchObject({ status: "done" });
  expect([payments(), payments("south"), mail().length]).toEqual([
    [expect.stringMatching(/^invoice INV-7 1200 /)],
    [],
    2,
  ]);
  await phone.goto(link);
  await phone.getByText("already been approved").waitFor();

  const [north, south] = [await open("staff@north"), await open("staff@south")];
  const runPage = north.url().replace("inbox", "run/invoice-north-INV-7?step=review:1/payment");
  await Promise.all([north.goto(runPage), south.goto(runPage)]);
  await north.getByText(/staff@north, .*\d/).waitFor();
  await south.getByText("There is no such run").waitFor();
});

test("with no process that stays up, and a kill after every tick, a chat is served and its refund is paid once", async () => {
  const { open, tick, restart, mail, payments, deliver, store } = await setUp([...asksForRefund, says("Done.")], {
    CRON_SECRET: "cron",
  });
  const tickAndDie = () => tick().then(() => restart());
  const customer = await open("user-1");
  const asked = ["Refund 17.", "Transfer to billing: done"];
  await say(customer, "Refund 17.");
  await shows(customer, [...asked, "Refund: waiting for staff"]);
  await customer.close();
  await deliver("north");
  expect(mail()).toEqual([]);
  await tickAndDie();
  expect(mail()).toHaveLength(2);
  for (const [count, line] of mail().entries()) {
    await fetch(linkIn(line), { method: "POST", body: new URLSearchParams({ answer: "approve" }) });
    expect(payments()).toHaveLength(count);
    await tickAndDie();
  }
  await tickAndDie();
  expect([payments().length, mail().length, (await store.listRuns({ status: "done" })).length]).toEqual([2, 2, 2]);
  await shows(await open("user-1"), [...asked, "Refund: Order 17, 39 euros: refunded.", "Done."]);
});

test("init --next adds a route that builds, and under next dev a due run gets the newest code", async () => {
  const own = tempDir();
  const {
    dependencies: { next, react },
    devDependencies,
  } = JSON.parse(readFileSync(`${app}/package.json`, "utf8"));
  writeFileSync(
    `${own}/package.json`,
    JSON.stringify({ dependencies: { next, react, "react-dom": react }, devDependencies }),
  );
  mkdirSync(`${own}/src/app`, { recursive: true });
  writeFileSync(
    `${own}/src/app/layout.tsx`,
    "export default ({ children }: any) => <html><body>{children}</body></html>;",
  );
  expect(await runIn(own, [process.execPath, `${root}/dist/cli/bin.js`, "init", "--next"])).toContain(
    "src/instrumentation.ts",
  );
  await runIn(own, ["npm", "install"]);
  await buildApp(own);
  expect(existsSync(`${own}/.agentlite`)).toBe(false);

  const written = readFileSync(`${own}/src/agents.ts`, "utf8");
  const edit = (version) => {
    const nodes = `{ a: async (_, { receive }) => (await receive("r", "go"), { version: ${version} }) }`;
    const flow = `v${version}: assistant, flow: new Graph({ entry: "a", nodes: ${nodes}, edges: { a: END } })`;
    writeFileSync(
      `${own}/src/agents.ts`,
      `import { END, Graph } from "agentlite/graph";\n${written.replace("{ assistant }", `{ assistant, ${flow} }`)}`,
    );
  };
  edit(0);
  const { baseUrl } = await modelServer(says("Hello."));
  const { origin } = await startApp(own, { command: "dev", env: { MODEL_URL: baseUrl } });
  const post = (path, body) =>
    fetch(`${origin}/api/ai/${path}`, {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify(body),
    });
  const messages = [{ id: "m", role: "user", parts: [{ type: "text", text: "Hi" }] }];
  expect(await (await post("agents/assistant/chat", { id: "c", messages })).text()).toContain("Hello.");
  const ids: string[] = [];
  for (const version of [1, 2, 3]) {
    ids.push((await (await post("agents/flow/runs", { input: {} })).json()).id);
    edit(version);
    await until(async () => expect((await fetch(`${origin}/api/ai/v1/models/v${version}`)).status).toBe(200));
  }
  await using store = await openSqliteStore(`${own}/.agentlite/runs.db`);
  for (const id of ids) {
    await store.send(id, "go", 1);
    await until(async () => expect((await store.getRun(id)).status).toBe("done"));
    expect((await store.getRun(id)).answer).toEqual({ version: 3 });
  }
});
