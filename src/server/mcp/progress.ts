/** The progress notifications of one request, for a client that has asked for them. */
import type { ServerContext } from "@modelcontextprotocol/server";
import { excerpt } from "../../util/index.ts";
import type { Update } from "../../views/internal.ts";

/** The transport keeps what a slow reader has not taken, so past this a client hears only that the run goes on. */
const MAX_NOTIFICATIONS = 1000;
const MAX_MESSAGE_CHARS = 300;
/** A client may give up on a call that it hears nothing of. */
const QUIET_MS = 9000;

export class Progress {
  readonly #request: ServerContext["mcpReq"];
  #count = 0;
  #sentAt = Date.now();

  constructor({ mcpReq }: ServerContext) {
    this.#request = mcpReq;
  }

  async report(updates: readonly Update[]): Promise<void> {
    for (const update of updates) {
      const message = describe(update);
      if (message !== undefined && this.#count < MAX_NOTIFICATIONS) await this.say(excerpt(message, MAX_MESSAGE_CHARS));
    }
    if (Date.now() - this.#sentAt >= QUIET_MS) await this.say("Still working.");
  }

  /** It never rejects: a client that has gone away must not disturb the call. */
  async say(message: string): Promise<void> {
    const progressToken = this.#request._meta?.progressToken;
    if (progressToken === undefined) return;
    this.#sentAt = Date.now();
    const params = { progressToken, progress: ++this.#count, message };
    await this.#request.notify({ method: "notifications/progress", params }).catch(() => {});
  }
}

function describe(update: Update): string | undefined {
  switch (update.type) {
    case "turn":
      return "Asking the model.";
    case "call":
      return `Calling ${update.call.name}.`;
    case "progress":
      return `${update.name}: ${JSON.stringify(update.data)}`;
    default:
      return undefined;
  }
}
