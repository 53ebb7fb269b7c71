/** A daily schedule and a `notify`, and the rules that hold for them. */

import { needsNotice } from "../core/internal.ts";
import { type Commit, isUnfinished } from "../runs/internal.ts";
import type { Caller, HandlerOptions } from "../server/index.ts";
import { record } from "../util/index.ts";
import type { Disk } from "./disk.ts";
import type { Ledger } from "./ledger.ts";
import type { OpenWait } from "./stage.ts";
import { describeRun } from "./words.ts";

const DAY = 86_400_000;
/** It first fires among the actions of a history. */
const FIRST_AFTER_MS = 2000;
const NOTIFY_FAILS = 0.2;

export class Background {
  readonly #ledger: Ledger;
  readonly #disk: Disk;
  readonly #firstAt = Math.ceil(Date.now() / 1000) * 1000 + FIRST_AFTER_MS;
  readonly #told = new Set<string>();

  constructor(ledger: Ledger, disk: Disk) {
    this.#ledger = ledger;
    this.#disk = disk;
  }

  optionsFor(
    agent: string,
    { owner, tenant, quota }: Caller,
    input: string,
  ): Pick<HandlerOptions, "schedules" | "notify"> {
    const time = new Date(this.#firstAt);
    const cron = `${time.getUTCSeconds()} ${time.getUTCMinutes()} ${time.getUTCHours()} * * *`;
    return {
      schedules: { daily: { cron, agent, runs: () => [{ owner, tenant, quota, input }], catchUpMs: Infinity } },
      notify: ({ run, wait }) => {
        if (Math.random() < NOTIFY_FAILS) throw new Error("The simulated mail is down.");
        this.#told.add(`${run.id}/${wait.id}`);
      },
    };
  }

  /** Whether no firing is due or about to be, and no notice is still to be sent. */
  get isQuiet(): boolean {
    const { backend } = this.#disk;
    const firedUntil = Number(backend.setting("schedule:daily") ?? 0);
    const next = this.#firstAt + Math.max(0, Math.floor((firedUntil - this.#firstAt) / DAY) + 1) * DAY;
    return (
      next > Date.now() + FIRST_AFTER_MS + 1000 &&
      !backend.runs({ notifyBy: Number.MAX_SAFE_INTEGER }).some(isUnfinished)
    );
  }

  checkTold(open: readonly OpenWait[]): void {
    for (const { row, wait } of open) {
      if (!needsNotice(wait) || row.id.startsWith("fork_") || this.#told.has(`${row.id}/${wait.id}`)) continue;
      this.#ledger.broken("keeps_waits", `Nobody has been told that ${describeRun(row)} waits for a person.`);
    }
  }

  checkFirings(): void {
    // The values of a commit are those that `Backend` takes.
    const commits = this.#disk.writes.flatMap(({ method, values }) =>
      method === "commit" ? (values[0] as Commit) : [],
    );
    const made = commits.flatMap(({ runs = [] }) => runs).filter(({ from }) => from === "new");
    const dueAt = made.flatMap(({ header }) => (header?.forkedFrom ? [] : (record(header?.options).dueAt ?? [])));
    const moves = commits.flatMap(({ setting }) => (setting ? Number(setting.to) : []));
    // A schedule begins when a server first gets to store it.
    for (let at = this.#firstAt; at <= (moves.at(-1) ?? 0); at += DAY) {
      const runs = dueAt.filter((each) => each === at).length;
      if (runs > 1) this.#ledger.broken("acts_once", `One firing of the schedule has made ${runs} runs.`);
      if (runs === 0 && at >= (moves[0] ?? 0))
        this.#ledger.broken("answers_all", "A firing of the schedule has made no run.");
    }
  }
}
