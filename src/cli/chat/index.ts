import { statSync } from "node:fs";
import { ConfigError } from "../../index.ts";
import { Workspace } from "../../workspace/internal.ts";
import type { Flags } from "../flags.ts";
import type { Io } from "../io.ts";
import { type Setup, type Watchers, withSetup } from "../setup.ts";
import { chatByLines } from "./by-lines.ts";
import { EditLog } from "./edit-log.ts";
import { newSession, recentChats } from "./sessions.ts";

export async function chat({ continue: continues, ...flags }: Flags & { continue?: boolean }, io: Io): Promise<number> {
  const sessionOf = async ({ store }: Setup): Promise<string> => {
    if (!continues) return flags.session ?? newSession();
    const [last] = await recentChats(store, flags.owner);
    if (last?.session) return last.session;
    throw new ConfigError("invalid_option", "There is no earlier chat in this store. Leave out --continue.");
  };
  const isTerminal = io.stdin.isTTY && io.stdout.isTTY && !flags.json && process.env.TERM !== "dumb";
  const edits = new EditLog(new Workspace("."));
  let beganAt = Date.now();
  const open = async (setup: Setup): Promise<string> => {
    const session = await sessionOf(setup);
    edits.open(session);
    beganAt = (await setup.store.listRuns({ session })).at(-1)?.createdAt ?? beganAt;
    return session;
  };
  const watchers: Watchers = {
    onWrite: (change) => edits.add(change),
    aroundCommand: (run) => edits.watch(run),
    // The model may know a file from an attachment, a command or an earlier process. Without --yes, a person sees the diff.
    mayBeNewer: (path) => flags.yes === true && statSync(path).mtimeMs > beganAt,
  };
  const all = { ...flags, isTerminalChat: true };
  if (isTerminal) return (await import("./terminal.ts")).chatAtTerminal(all, io, { open, edits, watchers });
  return withSetup(all, { ...io, watchers }, async (setup) =>
    chatByLines(setup, { session: await open(setup), edits }),
  );
}
