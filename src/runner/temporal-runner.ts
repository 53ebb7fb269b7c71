/** Hands runs to Temporal's workers. The row is the outbox: what is not delivered here, a worker finds and delivers. */
import { ROUTES } from "../journal/labels.ts";
import type { JsonObject } from "../util/json.ts";
import type { RunDetails, Store } from "../runs/store.ts";
import { askToResume } from "../sessions/endings.ts";
import { post } from "../sessions/mailbox.ts";
import { ourMetadata, type Runner, type Submission } from "./runner.ts";

/** What a server needs of the client that `connectTemporal` gives. */
export interface Workers {
  /** Where the workflows of its runs are, which is stored with each. */
  readonly place: JsonObject;
  wake(runId: string): Promise<void>;
}

interface Setup {
  readonly store: Store;
  readonly workers: Workers;
  readonly keys: readonly string[];
  readonly onError: (error: unknown) => void;
}

export class TemporalRunner implements Runner {
  readonly routes: readonly string[];
  readonly #setup: Setup;

  constructor(setup: Setup) {
    this.#setup = setup;
    this.routes = setup.keys.map(ROUTES.submitted);
  }

  optionsFor(key: string): JsonObject {
    return { submitted: key, temporal: this.#setup.workers.place };
  }

  async submit({ runId, key, message, room, alongWith }: Submission): ReturnType<Runner["submit"]> {
    const options = this.optionsFor(key);
    const result = await post(this.#setup.store.backend, runId, { ...message, options }, { room, alongWith });
    if (result === "stored") await this.wake(runId);
    return result;
  }

  async wake(runId: string): Promise<void> {
    await this.#setup.workers.wake(runId).catch(this.#setup.onError);
  }

  async resume(runId: string, options: Parameters<Runner["resume"]>[1] = {}): Promise<void> {
    await askToResume(this.#setup.store.backend, runId, options);
    await this.wake(runId);
  }

  canRun(run: RunDetails): boolean {
    const { submitted, address } = ourMetadata(run) ?? {};
    return (submitted ?? address) !== undefined;
  }

  // The workers look for due runs, and have their own deps.
  startLooking(): void {}

  async stopLooking(): Promise<void> {}

  async tick(): Promise<void> {}

  attend(): undefined {}

  meet(): void {}

  async close(): Promise<void> {}
}
