/** The page that `agentlite eval --html` writes. */
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { EvalFile, ShownTrial } from "../../../../evals/internal.ts";
import { formatTime } from "../words.ts";
import { CaseRow } from "./case-row.tsx";
import { FigureTable } from "./figure-table.tsx";
import { ScorePlot } from "./interval-plot.tsx";

const CASES_AT_A_TIME = 200;

export function EvalView({ file }: { readonly file: EvalFile }): VNode {
  const { report, plots, figures, models } = file;
  return (
    <div class="page stack evals">
      <div>
        <h1>{report.name}</h1>
        <p class="quiet">
          {report.size} · {formatTime(report.at)} {!report.isComplete && <span class="badge stopped">incomplete</span>}
        </p>
      </div>
      {plots.map(({ scorer, rows, minimum }) => (
        <section key={scorer} class="card stack">
          <h2>{scorer}</h2>
          <ScorePlot scores={rows} minimum={minimum} />
          <p class="quiet">
            A dot is a mean, and its line is the 95% interval.{" "}
            {minimum !== undefined && "The dashed line is the minimum."}
          </p>
        </section>
      ))}
      <FigureTable columns={models.map(({ label }) => label)} figures={figures} />
      {models.map((model) => (
        <Model model={model} file={file} />
      ))}
    </div>
  );
}

function Model({ model, file }: { model: EvalFile["models"][number]; file: EvalFile }): VNode {
  const { label, findings, notes, cases } = model;
  const [count, setCount] = useState(CASES_AT_A_TIME);
  const linkToRun = ({ runId, name }: ShownTrial): VNode =>
    Object.hasOwn(file.runs, runId) ? (
      <a href={`#${new URLSearchParams({ run: runId })}`}>Open the run of {name}</a>
    ) : (
      <code>{file.commands[runId]}</code>
    );
  return (
    <section class="stack">
      <h2>{label}</h2>
      {findings.map(({ text, isMissed }) => (
        <p class={isMissed ? "notice failed" : "notice"}>{text}</p>
      ))}
      {notes.map((note) => (
        <p class="notice">{note}</p>
      ))}
      <div class="cases">
        {cases.slice(0, count).map((each) => (
          <CaseRow key={each.id} shown={each} linkToRun={linkToRun} />
        ))}
      </div>
      {cases.length > count && (
        <button type="button" onClick={() => setCount(count + CASES_AT_A_TIME)}>
          Show more cases ({cases.length - count} left)
        </button>
      )}
    </section>
  );
}
