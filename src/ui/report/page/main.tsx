/** The page that `agentlite show --html` writes. The selected step is in its address, as `#step=KEY`. */
import { render, type VNode } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import type { Item, Report } from "../model.ts";
import { RunView } from "./run-view.tsx";
import { ThemeButton } from "./theme-button.tsx";

/** In a frame of an eval's page it has none. */
const hasAddress = location.protocol !== "about:";

function Page({ report }: { readonly report: Report }): VNode {
  const [key, setKey] = useState(keyInAddress);
  useLayoutEffect(() => {
    const update = (): void => setKey(keyInAddress());
    addEventListener("hashchange", update);
    return () => removeEventListener("hashchange", update);
  }, []);
  const select = (chosen: string): void => {
    setKey(chosen);
    if (hasAddress) location.replace(linkTo(chosen));
  };
  const link = (item: Item): VNode | false => hasAddress && <a href={linkTo(item.key)}>Link to this step</a>;
  return (
    <main>
      <RunView report={report} selectedKey={key} onSelect={select} actions={<ThemeButton />} stepActions={link} />
    </main>
  );
}

function linkTo(key: string): string {
  return `#${new URLSearchParams({ step: key })}`;
}

function keyInAddress(): string {
  return new URLSearchParams(location.hash.slice(1)).get("step") ?? "";
}

const report: Report = JSON.parse(document.getElementById("report")!.textContent!);
document.title = `${report.root.label} · ${report.id}`;
render(<Page report={report} />, document.getElementById("page")!);
