#!/usr/bin/env node
import { main } from "./main.ts";

const interrupt = new AbortController();
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
  // The first asks the run to stop and clean up; the second does not wait for that.
  process.on(signal, () => (interrupt.signal.aborted ? process.exit(130) : interrupt.abort()));
}
// The reader has gone, as in `agentlite run … | head`.
for (const stream of [process.stdout, process.stderr]) stream.on("error", () => interrupt.abort());

const { stdin, stdout, stderr } = process;
process.exitCode = await main(process.argv.slice(2), {
  stdin,
  stdout,
  stderr,
  signal: interrupt.signal,
  interrupt: () => interrupt.abort(),
});
// A tool that was abandoned may still hold the event loop open.
stdout.write("", () => stderr.write("", () => process.exit()));
