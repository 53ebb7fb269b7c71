import { didYouMean } from "../../util/index.ts";
import { paintDiff } from "../io.ts";
import type { Conversation } from "./conversation.ts";
import { style } from "./theme.ts";

interface Command {
  readonly help: string;
  /** It may be used while a reply is under way. */
  readonly onlyLooks?: boolean;
  /** Gives what to show, which has come through `style`. */
  readonly run: (conversation: Conversation, argument: string) => string | Promise<string>;
}

const KEYS = `Enter sends. Shift-Enter, Ctrl-J, or \\ and Enter begin a new line. Up recalls a message.
@path attaches a file, and !command runs one. A message that is sent during a reply steers it.
Esc stops a reply. Ctrl-C clears the line, then stops a reply, then leaves. Ctrl-D or /exit leaves.`;

export const COMMANDS: Readonly<Record<string, Command>> = {
  help: { help: "list the commands and keys", onlyLooks: true, run: help },
  clear: { help: "begin a new conversation", run: clear },
  model: { help: "show the model, or change it: /model provider/name", run: model },
  cost: {
    help: "show the tokens, cost and context used",
    onlyLooks: true,
    run: ({ gauge }) => style("dim", gauge.details()),
  },
  compact: {
    help: "replace the conversation with a summary, to free the context: /compact keep the plan",
    run: compact,
  },
  diff: { help: "show how the agent has changed the files", onlyLooks: true, run: diff },
  undo: { help: "take back what the last turn has changed, but not your own changes", run: undo },
};

/** `/usr/bin is missing` is a message, and `/hepl` a mistake. */
export function isCommand(line: string): boolean {
  return /^\/[a-z]+( .*)?$/i.test(line);
}

export async function runCommand(line: string, conversation: Conversation): Promise<string> {
  const [name = "", ...words] = line.slice(1).split(" ");
  const command = Object.hasOwn(COMMANDS, name) ? COMMANDS[name] : undefined;
  if (!command)
    throw new Error(`There is no command /${name}.${didYouMean(name, Object.keys(COMMANDS))} /help lists them.`);
  if (conversation.isBusy && !command.onlyLooks) throw new Error(`/${name} must wait for the reply. Esc stops that.`);
  return command.run(conversation, words.join(" ").trim());
}

function help(): string {
  const lines = Object.entries(COMMANDS).map(([name, command]) => style("cyan", `/${name}`.padEnd(10)) + command.help);
  return `${lines.join("\n")}\n\n${style("dim", KEYS)}`;
}

function clear(conversation: Conversation): string {
  const last = conversation.session;
  conversation.beginAnew();
  conversation.screen.clear();
  return style("dim", `This is a new conversation. The last one is session ${last}.`);
}

async function model(conversation: Conversation, name: string): Promise<string> {
  if (name) await conversation.useModel(name);
  return style("dim", `The model is ${conversation.gauge.model ?? "the module's own"}.`);
}

async function compact(conversation: Conversation, wish: string): Promise<string> {
  const messages = await conversation.setup.store.getSession(conversation.session);
  if ((messages?.length ?? 0) < 2) return style("dim", "There is nothing to shorten yet.");
  conversation.compact(wish);
  return "";
}

function diff({ edits }: Conversation): string {
  return paintDiff(process.stdout, edits.diff().trimEnd() || "The agent has changed no file.");
}

async function undo({ edits, setup, session }: Conversation): Promise<string> {
  const undone = edits.undo();
  if (!undone) return style("dim", "There is no change to take back.");
  const restored = undone.restored.join(", ");
  if (restored) {
    const content = `(I have taken back your last edits to ${restored}. Read a file again before you change it.)`;
    await setup.store.appendMessage(session, { role: "user", content }, { owner: setup.flags.owner });
  }
  const left = undone.left.map((each) => style("yellow", `Left as it is: ${each}`));
  const copies = undone.copies && style("dim", `What they held is kept for 30 days in ${undone.copies}.`);
  return [restored && style("green", `Took back the edits to ${restored}.`), copies, ...left]
    .filter(Boolean)
    .join("\n");
}
