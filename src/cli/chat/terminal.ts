/** A chat at a terminal: joins the screen to the conversation, until the person leaves. */
import { Writable } from "node:stream";
import { extractText } from "../../index.ts";
import { errorMessage } from "../../core/internal.ts";
import { onAbort } from "../../util/index.ts";
import type { Flags } from "../flags.ts";
import { EXIT, type Io, note } from "../io.ts";
import { command } from "../report.ts";
import { type Setup, type Watchers, withSetup } from "../setup.ts";
import { isCommand, runCommand } from "./commands.ts";
import { completions } from "./completions.ts";
import { Conversation } from "./conversation.ts";
import type { EditLog } from "./edit-log.ts";
import { withMentions } from "./mentions.ts";
import { Screen } from "./screen.ts";
import { recentChats } from "./sessions.ts";
import { style } from "./theme.ts";

const RECAP_MESSAGES = 10;
/** A run's excerpt that is shorter than this is its whole input. */
const EXCERPT_CHARS = 200;

interface Opening {
  /** Gives the session. */
  readonly open: (setup: Setup) => Promise<string>;
  readonly edits: EditLog;
  readonly watchers: Watchers;
}

export function chatAtTerminal(flags: Flags, io: Io, { open, edits, watchers: forEdits }: Opening): Promise<number> {
  const screen = new Screen();
  /** Set while the screen is up. */
  let shown: Conversation | undefined;
  // A note that went straight to the terminal would tear the screen.
  const notes = new Writable({
    write(chunk: Buffer, _encoding, done): void {
      if (shown) screen.print(chunk.toString().trimEnd());
      else io.stderr.write(chunk);
      done();
    },
  });
  const watchers: Watchers = {
    onOutput: (text, { idempotencyKey }) => shown?.view.addOutput(text, idempotencyKey),
    ...forEdits,
  };
  const chatIo = { ...io, stderr: Object.assign(notes, { isTTY: true }), watchers };
  return withSetup(flags, chatIo, async (setup) => {
    const conversation = new Conversation(setup, screen, { session: await open(setup), edits });
    await conversation.prepare(setup.mainModel);
    await showOpening(conversation);
    shown = conversation;
    const code = await untilLeft(conversation);
    await conversation.stop();
    await screen.stop();
    shown = undefined;
    const { session } = conversation;
    if (await setup.store.getSession(session))
      note(io, `To continue: ${command("chat", flags, "--session", session, ...flagsToRepeat(conversation.flags))}`);
    return code;
  });
}

/** Those without which the chat would go on with another model or agent, or with fewer limits. */
function flagsToRepeat({
  model,
  baseUrl,
  config,
  agent,
  module,
  tools,
  owner,
  sandbox,
  allowNetwork,
}: Flags): string[] {
  // A URL's query may hold a key.
  const values = {
    model,
    "base-url": baseUrl?.replace(/\?(?!api-version=[\w-]+$).*/, ""),
    config,
    agent,
    module,
    owner,
  };
  const named = Object.entries({ ...values, tools: tools?.join() }).flatMap(([name, value]) =>
    value ? [`--${name}`, value] : [],
  );
  return [...named, ...(allowNetwork ? ["--allow-network"] : sandbox ? ["--sandbox"] : [])];
}

async function showOpening({ setup, screen, session }: Conversation): Promise<void> {
  const { store, flags, toolNames } = setup;
  screen.print(style("bold", "AgentLite") + style("dim", ` in ${process.cwd()}`));
  if (toolNames?.length === 0)
    screen.print(style("dim", "The agent has no tools. To give it some, add --tools read,edit."));
  for (const { excerpt = "", name } of (await recentChats(store, flags.owner)).reverse()) {
    if (excerpt.length < EXCERPT_CHARS && name !== "compact") screen.remember(excerpt);
  }
  const earlier = (await store.getTranscript(session)) ?? [];
  for (const message of earlier.slice(-RECAP_MESSAGES)) {
    const text = extractText({ content: message.content.slice(0, message.role === "user" ? 1 : undefined) });
    if (message.role === "user") showMessage(screen, text);
    else if (text) screen.markdown(text);
  }
}

function showMessage(screen: Screen, text: string): void {
  screen.gap();
  screen.print(style("bold", text.replace(/^/gm, "> ")));
  screen.remember(text);
}

/** Gives the exit code. */
function untilLeft(conversation: Conversation): Promise<number> {
  const { screen, setup, workspace } = conversation;
  return new Promise((leave) => {
    /** Lines are taken in turn, as a command may take a while. */
    let taken = Promise.resolve();
    const onSubmit = (line: string): void => {
      if (/^\/(exit|quit)$/.test(line)) return leave(EXIT.done);
      if (!line || (!isCommand(line) && !line.startsWith("!") && conversation.approvals.answer(line))) return;
      taken = taken.then(() => take(line, conversation));
    };
    const stop = (): void => void conversation.stop();
    const onInterrupt = (): void => (conversation.isBusy ? stop() : leave(EXIT.interrupted));
    screen.start({ onSubmit, onInterrupt, onEscape: stop, onEnd: () => leave(EXIT.done) }, completions(workspace));
    conversation.showStatus();
    onAbort(setup.io.signal, () => leave(EXIT.interrupted));
  });
}

async function take(line: string, conversation: Conversation): Promise<void> {
  const { screen, workspace } = conversation;
  showMessage(screen, line);
  try {
    if (isCommand(line)) screen.print(await runCommand(line, conversation));
    else if (line.startsWith("!")) await conversation.runForUser(line.slice(1));
    else {
      const { prompt, paths } = withMentions(line, workspace);
      if (paths.length > 0) screen.print(style("dim", `Attached ${paths.join(", ")}.`));
      conversation.send(prompt);
    }
  } catch (error) {
    screen.print(style("red", errorMessage(error)));
    if (!isCommand(line)) screen.retype(line);
  }
  conversation.showStatus();
}
