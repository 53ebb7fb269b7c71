/** The files that `show --html` and `eval --html` write. What is selected is in the address, as `#run=ID&step=KEY`. */
import { render, type VNode } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import type { EvalFile } from "../../../evals/internal.ts";
import type { Item, Report } from "../model.ts";
import { EvalView } from "./evals/eval-file.tsx";
import { RunView } from "./run-view.tsx";
import { Shell } from "./shell.tsx";

const [ownReport, evalFile] = [held<Report>("report"), held<EvalFile>("eval")];

function Page(): VNode {
  const [place, setPlace] = useState(placeInAddress);
  useLayoutEffect(() => {
    const update = (): void => setPlace(placeInAddress());
    addEventListener("hashchange", update);
    return () => removeEventListener("hashchange", update);
  }, []);
  const { run, step = "" } = place;
  const report = ownReport ?? Object.values(evalFile?.runs ?? {}).find(({ id }) => id === run);
  const linkTo = (key: string): string => `#${new URLSearchParams({ ...(run && { run }), step: key })}`;
  return (
    <Shell place={run ?? ""} nav={evalFile && report && <a href="#">Back to the eval</a>}>
      {evalFile && (
        <div hidden={report !== undefined}>
          <EvalView file={evalFile} />
        </div>
      )}
      {report && (
        <RunView
          key={report.id}
          report={report}
          selectedKey={step}
          onSelect={(key) => location.replace(linkTo(key))}
          stepActions={(item: Item) => <a href={linkTo(item.key)}>Link to this step</a>}
        />
      )}
    </Shell>
  );
}

function placeInAddress(): Readonly<Record<string, string | undefined>> {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

function held<Data>(id: string): Data | undefined {
  const json = document.getElementById(id)?.textContent;
  return json ? JSON.parse(json) : undefined;
}

document.title = ownReport ? `${ownReport.root.label} · ${ownReport.id}` : `${evalFile?.report.name} · AgentLite eval`;
render(<Page />, document.getElementById("page")!);
