// `npm start`: the real `agentlite fix`, on a copy of a small project with a bug.
import { cpSync, existsSync, mkdtempSync, readFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fix } from "../../src/cli/fix.ts";
import type { Io } from "../../src/cli/io.ts";
import { main } from "../../src/cli/main.ts";
import { reportError } from "../../src/cli/report.ts";
import { errorCode, errorMessage } from "../../src/core/errors.ts";
import { parseReply } from "../../src/core/parse-message.ts";
import { LocalProvider } from "../../src/providers/local/index.ts";
import { MockProvider } from "../../src/testing/index.ts";
import { parseRecording } from "../../src/testing/recording.ts";

const RECORDING = join(import.meta.dirname, "recording.jsonl");
const command = ["node", "--test"];

const interrupt = new AbortController();
process.on("SIGINT", () => interrupt.abort());
const { stdin, stdout, stderr } = process;
const io: Io = { stdin, stdout, stderr, signal: interrupt.signal, interrupt: () => interrupt.abort() };

/** Only the model's replies are played. Everything else happens now. */
function playRecording(): Promise<number> {
  const steps = parseRecording(readFileSync(RECORDING, "utf8"), RECORDING)[0]?.steps ?? [];
  const replies = steps.filter(({ kind }) => kind === "model").map(({ value }) => parseReply(value));
  console.error("This is a recording of SmolLM2-1.7B-Instruct's replies, not a live model. The tests really run.");
  return fix({ command, smallModel: true }, io, { provider: new MockProvider(replies, { model: "recording" }) });
}

async function demo(args: readonly string[]): Promise<number> {
  if (args.includes("--replay")) return playRecording();
  if (args.length > 0) return main(["fix", ...args, "--", ...command], io);
  const provider = new LocalProvider();
  try {
    await provider.load(io);
  } catch (error) {
    if (!/^(hub_unreachable|model_not_served)$/.test(errorCode(error) ?? "")) throw error;
    console.error(errorMessage(error));
    return playRecording();
  }
  return fix({ command }, io, { provider });
}

const folder = mkdtempSync(join(tmpdir(), "agentlite-demo-"));
cpSync(join(import.meta.dirname, "project"), folder, { recursive: true });
if (existsSync("agentlite.yaml")) cpSync("agentlite.yaml", join(folder, "agentlite.yaml"));
process.chdir(folder);
console.error(`In ${folder}: agentlite fix -- ${command.join(" ")}`);
process.exitCode = await demo(process.argv.slice(2)).catch((error: unknown) => reportError(error, {}, io));
