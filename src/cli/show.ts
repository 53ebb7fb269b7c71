import { existsSync, readFileSync, statSync } from "node:fs";
import { basename } from "node:path";
import { ConfigError } from "../index.ts";
import { decodeText } from "../util/index.ts";
import { type Report, reportRecording, reportRun, toHtml, toText } from "../ui/report/internal.ts";
import { withoutPassword } from "../stores/internal.ts";
import type { Flags } from "./flags.ts";
import { EXIT, type Io, note, printable, printJson } from "./io.ts";
import { withStore } from "./open-store.ts";
import { save } from "./runs.ts";

const MAX_RECORDING_BYTES = 200_000_000;

export async function show(id: string, flags: Flags & { html?: string }, io: Io): Promise<number> {
  const storeFlags = flags.store ? ["--store", withoutPassword(flags.store)] : [];
  const report = await withStore(flags, { creates: false }, async (store) => {
    const recording = (await store.getRun(id)) ? undefined : readRecording(id);
    return recording ?? reportRun(store, id, storeFlags);
  });
  if (flags.html !== undefined) {
    save(flags.html, toHtml(report), "--html");
    note(io, `Wrote ${flags.html}. It holds the run's prompts and outputs.`);
  }
  const { root, ending, isRecording } = report;
  const fields = flags.html === undefined ? { ending, tree: root } : { file: flags.html };
  if (flags.json)
    printJson(io, { status: report.run?.status ?? root.status, runId: isRecording ? null : id, ...fields });
  else if (flags.html === undefined) io.stdout.write(printable(toText(report)));
  return EXIT.done;
}

function readRecording(path: string): Report | undefined {
  const stats = existsSync(path) ? statSync(path) : undefined;
  if (!stats?.isFile()) return undefined;
  if (stats.size > MAX_RECORDING_BYTES)
    throw new ConfigError("invalid_recording", `${path} is over 200 MB. Show a smaller recording.`);
  return reportRecording(decodeText(readFileSync(path)), basename(path));
}
