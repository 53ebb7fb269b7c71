/** What the customers do, over each protocol. */
import { isAgent } from "../runner/internal.ts";
import { isUnfinished, QUEUED } from "../runs/internal.ts";
import { sessionPrefix } from "../server/internal.ts";
import { isRecord, tryParseJson } from "../util/index.ts";
import type { Call, Reading } from "./client.ts";
import type { Dice } from "./history.ts";
import type { Message, Protocol, Wish } from "./ledger.ts";
import { nameOf, OTHER_STAFF } from "./people.ts";
import type { Stage } from "./stage.ts";
import { capitalized, describeRun, quoted } from "./words.ts";

/** Each owner has one chat with each agent. */
const CHAT = "chat";
/** The client names the reply that it wants another of. The server goes by the message before it. */
const REPLY = "reply";
const MCP_VERSION = "2026-07-28";
/** As the stock `openai` client does. */
const OPENAI_RETRIES = 2;
const MANNERS = { whole: "", slowly: ", and reads slowly", leaves: ", and closes the page" };

export function chatPath({ agent }: Pick<Message, "agent">): string {
  return `/agents/${agent}/chat/${CHAT}`;
}

export async function send(stage: Stage, dice: Dice): Promise<void> {
  const { ledger, cluster } = stage;
  const owner = dice.pick(stage.owners)!;
  // Most messages go where the owner's last one went, as faults lie where messages meet.
  const usual = ledger.messages.findLast((each) => each.owner === owner)?.agent;
  const agent = usual !== undefined && dice.chance(0.85) ? usual : dice.pick(Object.keys(cluster.agents))!;
  const protocol = dice.pick<Protocol>([
    "useChat",
    "useChat",
    "useChat",
    "useChat",
    "useChat",
    "useChat",
    "AG-UI",
    "OpenAI",
    "MCP",
    "runs",
  ]);
  const isInChat = protocol === "useChat" || protocol === "AG-UI";
  const session = isInChat ? sessionPrefix(stage.callerNamed(owner), agent) + CHAT : undefined;
  const message = ledger.newMessage({ owner, agent, protocol, session, text: dice.pick(stage.texts)!, isEdit: false });
  const reading = isInChat ? dice.pick<Reading>(["whole", "whole", "whole", "slowly", "leaves"]) : "whole";
  const to = Object.keys(cluster.agents).length > 1 ? ` to ${agent}` : "";
  ledger.tell(
    `${capitalized(owner)} sends ${quoted(message.text)}${to} over ${protocol === "runs" ? "the REST routes" : protocol}${MANNERS[reading]}.`,
  );
  for (let retries = 0; retries <= OPENAI_RETRIES; retries++) {
    const call = { ...requestFor(stage, message, retries), who: owner, reading };
    const { status } = await post(stage, message, call, dice);
    if (protocol !== "OpenAI" || (status !== 0 && status < 500)) return;
    await stage.client.backOff(call, stage.outside.sleep(500 * 2 ** retries));
  }
}

export async function resend(stage: Stage, dice: Dice): Promise<void> {
  const canRepeat = ({ protocol, isEdit, mayBeGone }: Message): boolean =>
    protocol !== "MCP" && protocol !== "OpenAI" && !isEdit && !mayBeGone;
  const message = dice.pickRecent(stage.ledger.messages.filter(canRepeat));
  if (!message) return;
  stage.ledger.tell(`${capitalized(message.owner)}'s ${quoted(message.text)} is sent again.`);
  await post(stage, message, requestFor(stage, message, 0), dice);
}

export async function regenerate(stage: Stage, dice: Dice): Promise<void> {
  const message = dice.pickRecent(inChats(stage));
  if (message) await askAgain(stage, { message, where: "" }, dice);
}

async function askAgain(
  stage: Stage,
  { message, where }: { message: Message; where: string },
  dice: Dice,
): Promise<void> {
  const isRetry = dice.chance(0.3);
  const what = isRetry ? "retries" : "regenerates the reply to";
  stage.ledger.tell(`${capitalized(message.owner)} ${what} ${quoted(message.text)}${where}.`);
  const fields = isRetry ? { messageId: message.id } : { trigger: "regenerate-message", messageId: REPLY };
  await rewind(stage, { target: message, message, request: chatRequest(stage, message, fields) }, dice);
}

export async function edit(stage: Stage, dice: Dice): Promise<void> {
  const target = dice.pickRecent(inChats(stage));
  if (!target) return;
  const { id, owner, agent, session } = target;
  // AG-UI's edit is the message again with other text, so it cannot be told from one that has overtaken the message.
  const protocol = target.protocol === "AG-UI" && target.acceptedAt !== undefined ? "AG-UI" : "useChat";
  const message = stage.ledger.newMessage({
    id,
    owner,
    agent,
    session,
    protocol,
    text: dice.pick(stage.texts)!,
    isEdit: true,
  });
  stage.ledger.tell(`${capitalized(owner)} changes ${quoted(target.text)} to ${quoted(message.text)}.`);
  const request = protocol === "AG-UI" ? requestFor(stage, message, 0) : chatRequest(stage, message, { messageId: id });
  await rewind(stage, { target, message, request }, dice);
}

export async function stop(stage: Stage, dice: Dice): Promise<void> {
  const { ledger, client } = stage;
  const message = dice.pickRecent(ledger.messages.filter(({ session }) => session));
  if (!message) return;
  const { owner, session } = message;
  ledger.tell(`${capitalized(owner)} presses Stop.`);
  const wish = ledger.wish({ kind: "stop", session });
  const isPlainReply = (id: string): boolean =>
    !stage.disk.backend.entries(id).some(({ type }) => /^(ended|stepped_aside)$/.test(type));
  const replying = stage
    .rows()
    .filter((row) => row.session === session && isUnfinished(row) && row.whenBusy !== "append");
  const onGranted = (): void => {
    const goesOn = replying
      .map(({ id }) => stage.disk.backend.run(id))
      .find((row) => row && isUnfinished(row) && isPlainReply(row.id));
    const isNew = goesOn?.kind === QUEUED && ledger.wishesFor(goesOn, "erase").length > 0;
    if (goesOn && !isNew) ledger.broken("acts_with_consent", `Stop has returned, and ${describeRun(goesOn)} goes on.`);
  };
  await client.send({ who: owner, route: `POST ${chatPath(message)}/stop`, wishes: [wish], onGranted }, dice);
}

export async function deleteChat(stage: Stage, dice: Dice): Promise<void> {
  const { ledger, client } = stage;
  const message = dice.pickRecent(ledger.messages.filter(({ session }) => session));
  if (!message) return;
  const { owner, session } = message;
  ledger.tell(`${capitalized(owner)} deletes the chat.`);
  for (const each of ledger.messages) if (each.session === session) each.mayBeGone = true;
  await client.send(
    { who: owner, route: `DELETE ${chatPath(message)}`, wishes: [ledger.wish({ kind: "erase", session })] },
    dice,
  );
}

export async function snoop(stage: Stage, dice: Dice): Promise<void> {
  const rows = stage.rows();
  const forks = rows.filter(({ id }) => id.startsWith("fork_"));
  const row = dice.pickRecent(forks.length > 0 && dice.chance(0.7) ? forks : rows);
  if (!row) return;
  const owner = nameOf(row);
  const strangers = owner === "cy" ? ["eve", "ann"] : ["eve", "cy", OTHER_STAFF];
  const who = row.id.startsWith("fork_") && owner ? owner : dice.pick(strangers)!;
  const route = dice
    .pick([`GET /runs/${row.id}`, `GET /runs/${row.id}/events`, `POST /runs/${row.id}/cancel`])
    .replace(row.id, encodeURIComponent(row.id));
  stage.ledger.tell(`${capitalized(who)} tries to get at ${describeRun(row)}.`);
  const onGranted = (): void =>
    stage.ledger.broken("keeps_apart", `${capitalized(who)} has got at a run that is not theirs to see.`);
  await stage.client.send({ who, route, reading: "leaves", onGranted }, dice);
}

function inChats({ ledger }: Stage): Message[] {
  return ledger.messages.filter(({ session, mayBeGone }) => session !== undefined && !mayBeGone);
}

async function rewind(
  stage: Stage,
  { target, message, request }: { target: Message; message: Message; request: Omit<Call, "who"> },
  dice: Dice,
): Promise<void> {
  const { ledger } = stage;
  const { session, owner } = target;
  const isEarlier = ({ acceptedAt = Infinity }: Message): boolean => acceptedAt < target.sentAt;
  const dropped = inChats(stage).filter((each) => each.session === session && each !== message && !isEarlier(each));
  for (const each of dropped) each.mayBeGone = true;
  const wishes = [ledger.wish({ kind: "rewind", session, message: target }), ledger.wish({ kind: "resume", session })];
  await post(stage, message, { ...request, wishes }, dice);

  // A tab that was opened before the rewind still shows what that has dropped.
  const isErased = ledger.wishesFor({ id: "", session, owner }, "erase").length > 0;
  const old = isErased || dice.chance(0.3) ? undefined : dice.pick(dropped);
  if (old) await askAgain(stage, { message: old, where: " in an old tab" }, dice);
}

function post(
  { client, ledger }: Stage,
  message: Message,
  call: Omit<Call, "who">,
  dice: Dice,
): ReturnType<Stage["client"]["send"]> {
  const wishes: Wish[] = [ledger.wish({ kind: "send", message }), ...(call.wishes ?? [])];
  const onGranted = (): void => void (message.acceptedAt ??= ledger.now());
  return client.send({ ...call, who: message.owner, wishes, onGranted }, dice);
}

/** A graph's first state goes as it is. */
export function hasMark({ cluster }: Stage, { agent, text }: Message): boolean {
  return isAgent(cluster.agents[agent]!) || !isRecord(tryParseJson(text));
}

function wordsOf(stage: Stage, message: Message): string {
  return hasMark(stage, message) ? `${message.text} ${message.mark}` : message.text;
}

function chatRequest(stage: Stage, message: Message, fields: object = {}): Omit<Call, "who"> {
  const messages = [{ id: message.id, role: "user", parts: [{ type: "text", text: wordsOf(stage, message) }] }];
  return { route: `POST /agents/${message.agent}/chat`, body: { id: CHAT, messages, ...fields } };
}

function requestFor(stage: Stage, message: Message, retries: number): Omit<Call, "who"> {
  const { id, agent, protocol } = message;
  const content = wordsOf(stage, message);
  switch (protocol) {
    case "useChat":
      return chatRequest(stage, message);
    case "AG-UI":
      return {
        route: `POST /agents/${agent}/ag-ui`,
        body: { threadId: CHAT, runId: `${id}-${message.sentAt}`, messages: [{ id, role: "user", content }] },
      };
    case "OpenAI": {
      const body = { model: agent, messages: [{ role: "user", content }], stream: message.sentAt % 2 === 0 };
      return { route: "POST /v1/chat/completions", body, headers: { "x-stainless-retry-count": String(retries) } };
    }
    case "MCP":
      return mcpRequest(agent, content);
    case "runs":
      return { route: `POST /agents/${agent}/runs`, body: { id, input: content } };
  }
}

function mcpRequest(name: string, prompt: string): Omit<Call, "who"> {
  const meta = {
    "io.modelcontextprotocol/protocolVersion": MCP_VERSION,
    "io.modelcontextprotocol/clientInfo": { name: "simulation", version: "1" },
    "io.modelcontextprotocol/clientCapabilities": {},
  };
  return {
    route: "POST /mcp",
    isStatusEarly: true,
    body: { jsonrpc: "2.0", id: 1, method: "tools/call", params: { name, arguments: { prompt }, _meta: meta } },
    headers: {
      accept: "application/json, text/event-stream",
      "mcp-protocol-version": MCP_VERSION,
      "mcp-method": "tools/call",
      "mcp-name": name,
    },
  };
}
