/** The commands that take a run further. */
import type { RunDetails, Wait } from "../../index.ts";
import { needsPerson } from "../../core/internal.ts";
import { record } from "../../util/index.ts";
import type { NextCommand } from "./model.ts";

/** `place` holds the flags that name the run's store. */
export function nextCommands({ id, status, waits, metadata }: RunDetails, place: readonly string[]): NextCommand[] {
  // The command can build only the programs of the runs that it began.
  const module = metadata?.agentlite === undefined ? ["--module", "FILE"] : [];
  const { served, submitted } = record(metadata?.agentlite);
  // A server or a worker takes up its own crashed and due runs.
  const isTakenUp = (served ?? submitted) !== undefined && status !== "failed";
  const resume = isTakenUp ? [] : [{ label: "Resume", command: commandLine("resume", [id], [...module, ...place]) }];
  if (status === "failed" || status === "crashed") return resume;
  if (status !== "paused") return [];
  const answers = waits.flatMap((wait) => answersTo(id, wait, place));
  return answers.length > 0 ? answers : resume;
}

function answersTo(runId: string, wait: Wait, place: readonly string[]): NextCommand[] {
  if (!needsPerson(wait)) return [];
  const answer = (label: string, flags: readonly string[]): NextCommand => ({
    label,
    command: commandLine("approve", [runId, wait.id], [...flags, ...place]),
    waitId: wait.id,
  });
  if (wait.kind === "client") return [answer("Give its result", ["--answer", "JSON"])];
  if (wait.kind !== "question") return [answer("Approve", []), answer("Deny", ["--deny"])];
  if (!wait.options) return [answer("Answer", ["--answer", "TEXT"])];
  return wait.options.map((option) => answer(`Answer "${option}"`, ["--answer", option]));
}

function commandLine(name: string, ids: readonly string[], flags: readonly string[] = []): string {
  const looksLikeFlag = ids.some((id) => id.startsWith("-"));
  const words = looksLikeFlag ? [...flags, "--", ...ids] : [...ids, ...flags];
  return ["agentlite", name, ...words].map(quote).join(" ");
}

function quote(word: string): string {
  return /^[\w./:%-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}
