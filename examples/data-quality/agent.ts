import { Agent, type ChatProvider, type Context, type Tool, tool, toolOk } from "agentlite";
import { type Finding, findAnomalies, validate } from "./checks.ts";
import type { Table } from "./table.ts";

export interface Deps {
  readonly table: Table;
}

const MAX_LISTED = 30;

export function describe({ line, column, problem }: Finding): string {
  return `line ${line}${column ? `, ${column}` : ""}: ${problem}.`;
}

/** The file is handed in, so the model has no path to get wrong or to point elsewhere. */
function check(name: string, description: string, find: (table: Table) => string[]): Tool<Deps> {
  return tool({
    name,
    description,
    onCrash: "rerun",
    run(_, { deps: { table } }: Context<Deps>) {
      const lines = find(table);
      const summary = `${lines.length} found in ${table.rows.length} rows`;
      return toolOk([`${summary}.`, ...lines.slice(0, MAX_LISTED)].join("\n"), summary);
    },
  });
}

export function dataQualityAgent(provider: ChatProvider): Agent<Deps> {
  return new Agent({
    provider,
    name: "data-quality",
    systemPrompt: "You check a CSV file. Call all three tools, then tell its owner briefly what to fix first.",
    tools: [
      check("validate_csv", "List broken rows, repeated rows and wrong or missing values.", (table) =>
        validate(table).map(describe),
      ),
      check("find_anomalies", "List outliers and inconsistent spellings.", (table) =>
        findAnomalies(table).map(describe),
      ),
      check("suggest_fixes", "List a fix for each problem.", (table) =>
        [...validate(table), ...findAnomalies(table)].map((finding) => `${describe(finding)} ${finding.fix}`),
      ),
    ],
    until: (_answer, { history }) =>
      history.some(({ role }) => role === "tool") || "you have not checked the file. Call validate_csv.",
    maxIterations: 10,
  });
}
