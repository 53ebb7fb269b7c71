import { Budget } from "../index.ts";
import { errorCode, errorMessage } from "../core/internal.ts";
import { excerpt } from "../util/index.ts";
import { checkMachine, checkModel, type Finding } from "../doctor/internal.ts";
import { configFor } from "./config.ts";
import type { Flags } from "./flags.ts";
import { type Color, EXIT, type Io, note, paint, printable, printJson } from "./io.ts";
import { usageLine } from "./report.ts";

const COLORS: Readonly<Record<Finding["status"], Color>> = {
  ok: "green",
  failed: "red",
  missing: "yellow",
  skipped: "dim",
};

export async function doctor(flags: Flags, io: Io): Promise<number> {
  const findings: Finding[] = [];
  const report = (finding: Finding): void => {
    findings.push(finding);
    if (flags.json) return;
    const status = paint(io.stdout, COLORS[finding.status], finding.status.padEnd(8));
    io.stdout.write(`${finding.check.padEnd(18)} ${status} ${printable(excerpt(finding.detail, 400))}\n`);
  };

  const config = await configFor(flags, io);
  const model = flags.model ?? config.agent().model ?? config.defaultModel;
  const budget = new Budget({});
  let hasKey = true;
  if (model === undefined) {
    report({ check: "model", status: "skipped", detail: "None is named. Pass --model to check one." });
  } else {
    try {
      const provider = config.createProvider(model, { baseUrl: flags.baseUrl });
      const toolMode = config.agent().tool_mode;
      for await (const finding of checkModel({ provider, toolMode }, { budget, signal: io.signal })) report(finding);
    } catch (error) {
      if (errorCode(error) !== "api_key_missing") throw error;
      hasKey = false;
      report({ check: "key", status: "failed", detail: errorMessage(error) });
    }
  }
  checkMachine().forEach(report);

  const { usage } = budget;
  const failure = findings.find(({ status }) => status === "failed");
  if (flags.json) printJson(io, { status: failure ? "failed" : "done", runId: null, checks: findings, usage });
  if (usage.modelCalls > 0) note(io, usageLine(usage));
  if (!failure) return EXIT.done;
  if (!hasKey) return EXIT.usage;
  return failure.check === "key" ? EXIT.serviceFailed : EXIT.goalMissed;
}
