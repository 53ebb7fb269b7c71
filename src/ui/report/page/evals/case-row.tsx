/** One case of a report, which opens to show its trials. */
import type { ComponentChildren, VNode } from "preact";
import type { ShownCase, ShownTrial } from "../../../../evals/internal.ts";

const BADGES: Readonly<Record<ShownTrial["result"], string>> = {
  passed: "badge done",
  failed: "badge failed",
  "not scored": "badge stopped",
};

export function TrialBadge({ result }: Pick<ShownTrial, "result">): VNode {
  return <span class={BADGES[result]}>{result}</span>;
}

interface Props {
  readonly shown: ShownCase;
  readonly isOpen?: boolean;
  readonly linkToRun: (trial: ShownTrial) => ComponentChildren;
}

export function CaseRow({ shown, isOpen, linkToRun }: Props): VNode {
  const { id, input, expected, tally, trials, trialsLeftOut } = shown;
  return (
    <details open={isOpen}>
      <summary>
        <b>{id}</b>
        <span class="quiet gist">{trials[0]?.reasons[0] ?? input}</span>
        {tally.map(({ result, text }) => (
          <span key={result} class={BADGES[result]}>
            {text}
          </span>
        ))}
      </summary>
      <div class="stack">
        <Facts facts={{ Input: input, Expected: expected }} />
        {trials.map((trial) => (
          <div key={trial.runId} class="trial stack">
            <div class="row">
              <TrialBadge result={trial.result} />
              {linkToRun(trial)}
            </div>
            <Facts facts={{ Answer: trial.answer, Why: trial.reasons.join("\n") || undefined }} />
          </div>
        ))}
        {trialsLeftOut > 0 && <p class="quiet">Trials that are not shown: {trialsLeftOut}.</p>}
      </div>
    </details>
  );
}

export function Facts({ facts }: { facts: Readonly<Record<string, string | undefined>> }): VNode {
  const known = Object.entries(facts).filter(([, text]) => text !== undefined);
  return (
    <dl class="case-facts">
      {known.map(([term, text]) => (
        <div key={term}>
          <dt class="quiet">{term}</dt>
          <dd>{text}</dd>
        </div>
      ))}
    </dl>
  );
}
