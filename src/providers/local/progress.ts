import { formatBytes } from "./local-error.ts";

export type Progress =
  | { readonly type: "notice"; readonly text: string }
  | { readonly type: "download" | "convert"; readonly doneBytes: number; readonly totalBytes: number };

/** Writes progress to standard error: one line that changes on a terminal, a line for each tenth elsewhere. */
export function printProgress(
  stream: { write(text: string): unknown; isTTY?: boolean } = process.stderr,
): (progress: Progress) => void {
  let last = "";
  return (progress) => {
    if (progress.type === "notice") return void stream.write(`${progress.text}\n`);
    const { type, doneBytes, totalBytes } = progress;
    const step = stream.isTTY ? 1 : 10;
    const percent = Math.floor((100 * doneBytes) / totalBytes / step) * step;
    const line = `${type === "download" ? "Downloading" : "Converting"}: ${percent}% of ${formatBytes(totalBytes)}`;
    if (line !== last) stream.write(stream.isTTY ? `\r${line}${percent === 100 ? "\n" : ""}` : `${line}\n`);
    last = line;
  };
}
