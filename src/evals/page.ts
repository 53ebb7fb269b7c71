/** An eval as one page that loads nothing. */
import type { Store } from "../index.ts";
import { clipMiddle, excerpt, plural } from "../util/index.ts";
import { policyHash } from "../ui/report/internal.ts";
import { findingsOf, labelOf, notesOf, reasonsOf, type ShowCommand, tableOf, trialName } from "./describe.ts";
import { escapeMarkup } from "./escape.ts";
import { SCRIPT, STYLE } from "./page-assets.ts";
import { plotScores } from "./plot.ts";
import type { EvalReport, Trial } from "./report.ts";
import { failuresOf, type Result } from "./results.ts";
import { allowedByRunPages, MAX_MEGABYTES, MAX_RUNS, runPagesOf } from "./run-pages.ts";
import { tallyOf, trialsByCase } from "./tally.ts";
import { asText } from "./trial-program.ts";

const MAX_TEXT_CHARS = 2000;
const MAX_FLAKY = 100;
const COLORS = { passed: "good", failed: "bad", "not scored": "wait" } as const;

interface Runs {
  readonly pages: ReadonlyMap<string, string>;
  readonly showCommand: ShowCommand;
}

export async function toPage(results: readonly Result[], store: Store, showCommand: ShowCommand): Promise<string> {
  const reports = results.map(({ report }) => report);
  const { name, cases, repeat, at } = reports[0]!;
  const pages = await runPagesOf(results, store);
  const policy = [
    "default-src 'none'",
    `script-src ${policyHash(SCRIPT)}${allowedByRunPages(pages, "script-src")}`,
    `style-src ${policyHash(STYLE)}${allowedByRunPages(pages, "style-src")}`,
    "base-uri 'none'",
    "form-action 'none'",
  ];
  const time = new Date(at).toISOString().slice(0, 16).replace("T", " ");
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy.join("; ")}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${escapeMarkup(name)} · AgentLite eval</title>
<style>${STYLE}</style>
<body>
<h1>${escapeMarkup(name)}</h1>
<p class="quiet">${plural(cases.length, "case")}, ${plural(repeat, "trial")} of each · ${time} UTC</p>
${reports.every(({ isComplete }) => isComplete) ? "" : '<p class="wait">This eval is not complete. The notes say why.</p>'}
<h2>Scores</h2>
<p class="quiet">A dot is a mean, and its line is the 95% interval.</p>
${plotScores(results)}
${figureTable(reports)}
${notesSection(results)}
${failuresSection(reports, { pages, showCommand })}
<h2>Cases</h2>
${caseTable(reports)}
<script>${SCRIPT}</script>
`;
}

function figureTable(reports: readonly EvalReport[]): string {
  const [heading = [], ...rows] = tableOf(reports);
  const body = rows.map(([name = "", ...cells]) => tableRow(name, cells.map(escapeMarkup)));
  return table(heading, body);
}

function notesSection(results: readonly Result[]): string {
  const lists = results.flatMap((result) => {
    const items = [
      ...findingsOf(result, results[0]!.report).map(({ text, isMissed }) =>
        isMissed ? `<li class="bad">✗ ${escapeMarkup(text)}</li>` : `<li>${escapeMarkup(text)}</li>`,
      ),
      ...notesOf(result.report, MAX_FLAKY).map((note) => `<li>${shown(note)}</li>`),
    ];
    return items.length > 0 ? `<h3>${escapeMarkup(labelOf(result.report))}</h3><ul>${items.join("\n")}</ul>` : [];
  });
  return lists.length > 0 ? `<h2>Notes</h2>${lists.join("\n")}` : "";
}

function failuresSection(reports: readonly EvalReport[], runs: Runs): string {
  const total = reports.flatMap(failuresOf).length;
  if (total === 0) return "";
  const lists = reports.flatMap((report) => {
    const failures = failuresOf(report).map((trial) => failure(trial, report, runs));
    return failures.length > 0 ? [`<h3>${escapeMarkup(labelOf(report))}</h3>`, ...failures] : [];
  });
  const limit = `This page holds ${runs.pages.size} of their runs, and has room for ${MAX_RUNS} runs or ${MAX_MEGABYTES} MB.`;
  return `<h2>Failures</h2><p class="quiet">${plural(total, "trial")} fell short. ${limit}</p>${lists.join("\n")}`;
}

function failure(trial: Trial, report: EvalReport, { pages, showCommand }: Runs): string {
  const { input, expected } = report.cases.find(({ id }) => id === trial.caseId) ?? {};
  const reasons = reasonsOf(trial).join("\n");
  const facts = Object.entries({ Input: input, Expected: expected, Answer: trial.answer, Why: reasons })
    .filter(([, value]) => value !== undefined)
    .map(([term, value]) => `<dt>${term}</dt><dd>${shown(value)}</dd>`);
  const page = pages.get(trial.runId);
  const run = page
    ? `<details><summary>Open the run</summary><iframe title="The run" sandbox="allow-scripts" data-page="${page}"></iframe></details>`
    : "";
  return `<details class="failure">
<summary><b>${escapeMarkup(trialName(trial, report))}</b> <span class="quiet">${escapeMarkup(excerpt(reasons, 100))}</span></summary>
<dl>${facts.join("")}</dl><code>${escapeMarkup(showCommand(trial.runId))}</code>${run}
</details>`;
}

function caseTable(reports: readonly EvalReport[]): string {
  const columns = reports.map(trialsByCase);
  const rows = reports[0]!.cases.map(({ id, input }) =>
    tableRow(id, [escapeMarkup(excerpt(asText(input), 120)), ...columns.map((byCase) => tally(byCase.get(id) ?? []))]),
  );
  return table(["Case", "Input", ...reports.map(labelOf)], rows);
}

function tally(trials: readonly Trial[]): string {
  return tallyOf(trials)
    .map(({ result, text }) => `<span class="${COLORS[result]}">${text}</span>`)
    .join(", ");
}

function table(heading: readonly string[], rows: readonly string[]): string {
  const head = heading.map((cell) => `<th>${escapeMarkup(cell)}</th>`).join("");
  return `<div class="scroll"><table><thead><tr>${head}</tr></thead><tbody>${rows.join("\n")}</tbody></table></div>`;
}

/** The cells are markup. */
function tableRow(name: string, cells: readonly string[]): string {
  return `<tr><th>${escapeMarkup(name)}</th>${cells.map((cell) => `<td>${cell}</td>`).join("")}</tr>`;
}

function shown(value: unknown): string {
  return escapeMarkup(clipMiddle(asText(value), MAX_TEXT_CHARS));
}
