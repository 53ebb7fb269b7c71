import { type Message, ReplayError, type RunOptions } from "../index.ts";
import { mapStrings } from "../core/internal.ts";
import { decodeText } from "../util/index.ts";
import { MemoryBackend, Store } from "../runs/internal.ts";
import { skippingClock } from "./clock.ts";
import { Player } from "./player.ts";
import { formatRecording, parseRecording, recordRun } from "./recording.ts";
import { scrubber } from "./scrub.ts";

export interface ReplayOptions {
  /** With "live", tools really run, and their results are compared with the recorded ones. @default "recorded" */
  readonly tools?: "recorded" | "live";
  /** Applied to each string on both sides before they are compared, to even out timings and temporary paths. */
  readonly normalize?: (text: string) => string;
}

/** Pass these to each run of the test. */
export interface ReplayRunOptions extends Pick<RunOptions, "onWait"> {
  readonly store: Store;
  readonly history?: readonly Message[];
}

/**
 * Runs a test against a recording, offline, and fails at the first step that differs from it. If there is no recording
 * yet, or `AGENTLITE_RECORD=1`, it makes one with the real model; but in CI it never does.
 *
 * @example
 * const answer = await replay("test/refund.jsonl", (options) => agent.run("Refund order 17", options));
 */
export async function replay<T>(
  path: string,
  test: (options: ReplayRunOptions) => Promise<T>,
  options: ReplayOptions = {},
): Promise<T> {
  const fs = process.getBuiltinModule("node:fs");
  const isCi = !/^(|0|false)$/.test(process.env.CI ?? "");
  if (!fs.existsSync(path) && isCi) {
    throw new ReplayError(
      "recording_missing",
      `There is no recording at ${path}. Run the test outside CI to make it, and commit it.`,
    );
  }
  if (!fs.existsSync(path) || (process.env.AGENTLITE_RECORD === "1" && !isCi)) return record(path, test);

  const { tools, normalize = (text) => text } = options;
  const settings = { path, liveTools: tools === "live", normalize, scrub: scrubber() };
  const runs = parseRecording(decodeText(fs.readFileSync(path)), path);
  const players = runs.map((run) => new Player(run, settings));
  const runIds: string[] = [];
  const store = new Store(
    new MemoryBackend(),
    (runId) => {
      const index = runIds.includes(runId) ? runIds.indexOf(runId) : runIds.push(runId) - 1;
      return (players[index] ??= new Player(undefined, settings)).intercept;
    },
    skippingClock(),
  );
  const { history, decisions } = mapStrings({ ...runs[0], steps: [] }, settings.scrub.reveal);
  const result = await test({ store, history, onWait: decisions && (({ id }) => decisions[id]) }).catch(
    (error: unknown) => {
      throw players.find((player) => player.error)?.error ?? error;
    },
  );
  const failure = players.map((player) => player.verdict()).find(Boolean);
  if (failure) throw failure;
  return result;
}

/** A test that throws leaves no recording, so that an outage is not taken for the model's behaviour. */
async function record<T>(path: string, test: (options: ReplayRunOptions) => Promise<T>): Promise<T> {
  const store = new Store(new MemoryBackend(), undefined, skippingClock());
  const result = await test({ store });
  const oldestFirst = (await store.listRuns()).reverse();
  const runs = await Promise.all(oldestFirst.map(({ id }) => recordRun(store, id)));
  if (runs.length === 0)
    throw new ReplayError("nothing_recorded", "The test made no run with the options that it was given. Pass them on.");
  const fs = process.getBuiltinModule("node:fs");
  fs.mkdirSync(process.getBuiltinModule("node:path").dirname(path), { recursive: true });
  fs.writeFileSync(path, formatRecording(mapStrings(runs, scrubber().hide)));
  return result;
}
