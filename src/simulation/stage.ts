/** All that one history is played on. */
import { type EntryBody, type Interceptor, isUnfinished, type RunRow } from "../runs/internal.ts";
import type { Caller, HandlerOptions } from "../server/index.ts";
import { foldRun } from "../sessions/internal.ts";
import { type FoldedWait, RunFold } from "../views/internal.ts";
import { ConfigError } from "../index.ts";
import { Background } from "./background.ts";
import { Client } from "./client.ts";
import { Cluster } from "./cluster.ts";
import { Disk } from "./disk.ts";
import type { History } from "./history.ts";
import { Ledger } from "./ledger.ts";
import { Models } from "./models.ts";
import { DEFAULT_MESSAGES, type SimulationOptions } from "./options.ts";
import { callerNamed, OWNERS } from "./people.ts";
import { Spending } from "./spending.ts";
import { TemporalStandIn } from "./temporal.ts";
import { Actor } from "./timeline.ts";
import { Witness } from "./witness.ts";

export interface OpenWait {
  readonly row: RunRow;
  readonly wait: FoldedWait["wait"];
}

export class Stage {
  readonly ledger = new Ledger();
  readonly outside: Actor;
  readonly owners: readonly string[];
  readonly texts: readonly string[];
  readonly disk: Disk;
  readonly models: Models;
  readonly witness: Witness;
  readonly temporal: TemporalStandIn | undefined;
  readonly spending: Spending;
  readonly background: Background | undefined;
  readonly callerNamed: (name: string) => Caller;
  readonly cluster: Cluster;
  readonly client: Client;

  constructor(history: History, options: SimulationOptions, { outside, world }: { outside: Actor; world: unknown }) {
    const { ledger } = this;
    this.outside = outside;
    this.owners = OWNERS.slice(0, history.owners);
    this.texts = options.messages ?? DEFAULT_MESSAGES;
    const disk = (this.disk = new Disk((runId, entry) => this.#sawStored(runId, entry)));
    const { quota } = history;
    this.callerNamed = (name) => ({ ...callerNamed(name, history), quota });
    this.spending = new Spending(ledger, quota);
    this.background = history.hasBackground ? new Background(ledger, disk) : undefined;
    const optionsFor = (names: readonly string[]): Partial<HandlerOptions> | undefined =>
      names.length > 0
        ? this.background?.optionsFor(names[history.seed % names.length]!, this.callerNamed("ann"), this.texts[0]!)
        : undefined;
    this.models = new Models(ledger, history.seed);
    this.witness = new Witness(ledger, disk.backend, options.check ? undefined : world);
    const intercept: Interceptor = Object.assign(this.witness.around.bind(this.witness), {
      standInFor: this.models.standInFor,
    });
    const temporal = (this.temporal = history.usesTemporal
      ? new TemporalStandIn(new Actor(outside.timeline, "Temporal"))
      : undefined);
    const agents = (): ReturnType<SimulationOptions["agents"]> => options.agents(world);
    this.cluster = new Cluster({
      outside,
      size: history.servers,
      disk,
      intercept,
      temporal,
      agents,
      world,
      optionsFor,
      callerNamed: this.callerNamed,
    });
    if (Object.keys(this.cluster.agents).length === 0)
      throw new ConfigError("invalid_option", "simulate needs at least one agent from `agents`.");
    this.client = new Client(this.cluster, ledger);
  }

  /** Oldest first. */
  rows(): RunRow[] {
    return this.disk.backend.runs({}).reverse();
  }

  foldOf({ id }: Pick<RunRow, "id">): RunFold {
    return foldRun(id, this.disk.backend.entries(id))?.fold ?? new RunFold(id);
  }

  /** Those that a run has paused on, as staff would find them. */
  openWaits(): OpenWait[] {
    const unfinished = this.rows().filter(isUnfinished);
    return unfinished.flatMap((row) => this.foldOf(row).shownWaits.map(({ wait }) => ({ row, wait })));
  }

  /** Whether no run works and no request is open. */
  get isQuiet(): boolean {
    const isBusy = ({ status, wakeAt = Infinity }: RunRow): boolean => status !== "paused" || wakeAt <= Date.now();
    const isWorking = this.client.open.size > 0 || this.disk.backend.runs({ isUnfinished: true }).some(isBusy);
    return !isWorking && this.background?.isQuiet !== false;
  }

  #sawStored(runId: string, entry: EntryBody): void {
    const row = this.disk.backend.run(runId);
    if (!row) return;
    this.witness.sawStored(row, entry);
    this.spending.sawStored(row, entry);
  }
}
