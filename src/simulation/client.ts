/** Sends requests to simulated servers, and notes in the ledger how each has ended. */
import type { Cluster, Server } from "./cluster.ts";
import type { Dice } from "./history.ts";
import type { Ledger, Wish } from "./ledger.ts";
import { STAFF } from "./people.ts";

export type Reading = "whole" | "slowly" | "leaves";

export interface Call {
  readonly who: string;
  /** Such as `POST /runs/ID/cancel`. */
  readonly route: string;
  readonly body?: unknown;
  readonly headers?: Readonly<Record<string, string>>;
  readonly reading?: Reading;
  readonly wishes?: readonly Wish[];
  /** MCP sends its status before it has read the call, so only the whole answer says that the call was taken. */
  readonly isStatusEarly?: boolean;
  /** Is called as soon as the status says that the request is granted. */
  readonly onGranted?: () => void;
}

/** `status` is 0 if the connection broke before the end. */
export interface Answer {
  readonly status: number;
  readonly text: string;
}

const BROKEN = { status: 0, text: "" };

export class Client {
  /** The requests that have not ended. */
  readonly open = new Set<Call>();
  readonly #cluster: Cluster;
  readonly #ledger: Ledger;

  constructor(cluster: Cluster, ledger: Ledger) {
    this.#cluster = cluster;
    this.#ledger = ledger;
  }

  async send(call: Call, dice: Dice): Promise<Answer> {
    const server = this.#cluster.some(dice);
    this.open.add(call);
    const answer = await this.on(server, () => this.#exchange(server, call));
    this.open.delete(call);
    return answer ?? BROKEN;
  }

  /** The request counts as open while its client waits to try it again. */
  async backOff(call: Call, wait: Promise<void>): Promise<void> {
    this.open.add(call);
    await wait;
    this.open.delete(call);
  }

  /** Does something in a server's process, and comes back to the caller's. It gives nothing if that process ends first. */
  async on<T>(server: Server, work: () => Promise<T>): Promise<T | undefined> {
    const { actor } = server.line;
    const working = actor.run(() => actor.sleep(1).then(work));
    return Promise.race([working, server.gone.then(() => undefined)]);
  }

  async #exchange({ handler, line: { actor } }: Server, call: Call): Promise<Answer> {
    const { who, route, body, headers, reading = "whole", wishes = [] } = call;
    const [method, path] = route.split(" ");
    const request = new Request(`http://localhost${path}`, {
      method,
      headers: { "content-type": "application/json", "x-owner": who, ...headers },
      body: body === undefined ? undefined : JSON.stringify(body),
    });
    const response = await handler.fetch(request);
    const { status, ok: isGranted } = response;
    const noteAnswer = (): void => {
      // After a failure of the server's own, nobody knows what has been done.
      if (status < 500) for (const wish of wishes) Object.assign(wish, { to: this.#ledger.now(), isGranted });
      if (isGranted) call.onGranted?.();
    };
    if (!call.isStatusEarly) noteAnswer();

    let text = "";
    const decoder = new TextDecoder();
    for await (const bytes of response.body ?? []) {
      text += decoder.decode(bytes, { stream: true });
      if (reading === "leaves") break;
      if (reading === "slowly") await actor.sleep(700);
    }
    if (call.isStatusEarly) noteAnswer();
    const other = this.#ledger.messagesIn(text).find(({ owner }) => owner !== who);
    if (other && who !== STAFF)
      this.#ledger.broken("keeps_apart", `${route} shows ${who} a message of ${other.owner}.`);
    return { status, text };
  }
}
