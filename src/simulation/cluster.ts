/** The servers of a history. Each is a real handler in a simulated process, which is replaced when it dies. */
import { type Interceptor, Store } from "../runs/internal.ts";
import type { Runnable } from "../runner/temporal/internal.ts";
import { type Caller, createHandler, type Handler, type HandlerOptions, type Servable } from "../server/index.ts";
import type { Disk, Line } from "./disk.ts";
import type { Dice } from "./history.ts";
import type { TemporalStandIn } from "./temporal.ts";
import { Actor } from "./timeline.ts";

const RESTART_MS = 800;

export interface Server {
  /** Such as "Server 2". Its successor has the same. */
  readonly name: string;
  readonly line: Line;
  readonly store: Store;
  readonly handler: Handler;
  /** Resolves when its process has ended, which breaks its connections. */
  readonly gone: Promise<void>;
  readonly kill: () => void;
  readonly shutDown: (timeoutMs: number) => Promise<void>;
}

interface ClusterSetup {
  readonly outside: Actor;
  readonly size: number;
  readonly disk: Disk;
  readonly intercept: Interceptor;
  readonly temporal: TemporalStandIn | undefined;
  readonly agents: () => Readonly<Record<string, Servable>>;
  readonly world: unknown;
  readonly callerNamed: (name: string) => Caller;
  /** More options for a handler with these agents. */
  readonly optionsFor: (agents: readonly string[]) => Partial<HandlerOptions> | undefined;
}

export class Cluster {
  /** The newest process of each server. */
  readonly servers: Server[] = [];
  agents: Readonly<Record<string, Servable>> = {};
  readonly #setup: ClusterSetup;
  #started = 0;

  constructor(setup: ClusterSetup) {
    this.#setup = setup;
    for (let place = 0; place < setup.size; place++) this.#start(place);
  }

  /** One that is up if there is any, as behind a balancer. */
  some(dice: Dice): Server {
    const up = this.servers.filter(({ line }) => !line.actor.isDead);
    return dice.pick(up.length > 0 ? up : this.servers)!;
  }

  /** The new process starts before the old one has ended. */
  deploy(old: Server, timeoutMs: number): void {
    this.#start(this.servers.indexOf(old));
    old.line.actor.after(0, () => void old.shutDown(timeoutMs).then(old.kill, old.kill));
  }

  #start(place: number): void {
    const { outside, disk, intercept, size, world } = this.#setup;
    const actor = new Actor(outside.timeline, `process ${++this.#started}`);
    const line = { actor, slowUntil: 0 };
    const store = new Store(disk.reachedBy(line), () => intercept);
    let onGone = (): void => {};
    const gone = new Promise<void>((resolve) => (onGone = resolve));
    actor.run(() => {
      const agents = (this.agents = this.#setup.agents());
      // Whatever a server can serve, a worker can run.
      const worker = this.#setup.temporal?.join(actor, {
        store,
        programs: agents as unknown as Record<string, Runnable>,
        deps: world,
      });
      const handler = createHandler({
        agents,
        store,
        temporal: worker?.temporal,
        ...this.#setup.optionsFor(Object.keys(agents)),
        authenticate: ({ headers }) => this.#setup.callerNamed(headers.get("x-owner") ?? ""),
        depsFor: () => world,
        log() {},
      });
      const kill = (): void => {
        actor.isDead = true;
        onGone();
        outside.after(RESTART_MS, () => this.servers[place] === server && this.#start(place));
      };
      const shutDown = async (timeoutMs: number): Promise<void> => {
        await Promise.all([handler.close({ timeoutMs }), worker?.stop()]);
      };
      const server = {
        name: size === 1 ? "The server" : `Server ${place + 1}`,
        line,
        store,
        handler,
        gone,
        kill,
        shutDown,
      };
      this.servers[place] = server;
    });
  }
}
