import { checkLimit, errorMessage } from "../core/internal.ts";
import { excerpt, isRecord } from "../util/index.ts";

/** PASS: it returned exactly `true`. FAIL: anything else, or a failed assertion. ERROR: it crashed. */
export type CheckStatus = "PASS" | "FAIL" | "ERROR";

export interface CheckResult {
  readonly name: string;
  /** The worst of its tries. */
  readonly status: CheckStatus;
  /** From 0 to 1. */
  readonly passRate: number;
  /** Why it did not pass. */
  readonly message?: string;
}

export interface CheckReport {
  /** There were checks, and all passed. */
  readonly ok: boolean;
  readonly results: readonly CheckResult[];
  readonly counts: Readonly<Record<CheckStatus, number>>;
  /** The results, for printing. */
  readonly table: string;
}

/**
 * Runs named checks one after another, each `repeat` times, which gives a pass rate for a real model.
 *
 * @example
 * const { table } = await runChecks({ "adds up": async () => (await agent().run("2 + 3?")).includes("5") }, { repeat: 10 });
 */
export async function runChecks(
  checks: Readonly<Record<string, () => unknown>>,
  { repeat = 1 }: { repeat?: number } = {},
): Promise<CheckReport> {
  checkLimit("repeat", repeat);
  const results: CheckResult[] = [];
  const counts = { PASS: 0, FAIL: 0, ERROR: 0 };
  for (const [name, check] of Object.entries(checks)) {
    const tries: Pick<CheckResult, "status" | "message">[] = [];
    while (tries.length < repeat) tries.push(await attempt(check));
    const having = (wanted: CheckStatus): typeof tries => tries.filter(({ status }) => status === wanted);
    const worst = having("ERROR")[0] ?? having("FAIL")[0] ?? tries[0]!;
    results.push({ name, ...worst, passRate: having("PASS").length / tries.length });
    counts[worst.status]++;
  }
  const rows = results.map(({ status, name, passRate, message }) => {
    const rate =
      repeat > 1 ? `${Math.round(passRate * repeat)}/${repeat}`.padStart(`${repeat}/${repeat}`.length) + "  " : "";
    return `${status.padEnd(6)} ${rate}${name}${message ? `: ${excerpt(message)}` : ""}`;
  });
  const table = [...rows, `PASS ${counts.PASS}, FAIL ${counts.FAIL}, ERROR ${counts.ERROR}`].join("\n");
  return { ok: results.length > 0 && counts.PASS === results.length, results, counts, table };
}

async function attempt(check: () => unknown): Promise<Pick<CheckResult, "status" | "message">> {
  try {
    const verdict = await check();
    return verdict === true ? { status: "PASS" } : { status: "FAIL", message: `it returned ${errorMessage(verdict)}` };
  } catch (error) {
    // Node's, Chai's and vitest's have this name, and Jest's this field.
    const isAssertion = isRecord(error) && (error.name === "AssertionError" || "matcherResult" in error);
    return { status: isAssertion ? "FAIL" : "ERROR", message: errorMessage(error) };
  }
}
