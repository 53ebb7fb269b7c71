import { formatDuration, formatUsage, type Report, restarts } from "../model.ts";
import { drawDetails } from "./details.ts";
import { button, h } from "./dom.ts";
import { drawGraph } from "./graph.ts";
import { type Row, Timeline } from "./timeline.ts";

const report: Report = JSON.parse(document.getElementById("report")!.textContent!);
const { root } = report;
const [details, graph, count] = [h("aside"), h("div", "graph"), h("span", "quiet")];
const timeline = new Timeline(report, show);
const search = Object.assign(h("input"), {
  type: "search",
  placeholder: "Search steps, prompts and results  ( / )",
  ariaLabel: "Search",
});
const onlyProblems = Object.assign(h("input"), { type: "checkbox" });
const texts = new Map<Row, string>();
let matches: readonly Row[] = [];

function show(row: Row): void {
  details.replaceChildren(drawDetails(row, report));
  details.scrollTop = 0;
  let owner: Row | undefined = row;
  while (owner && !owner.item.graph) owner = owner.parent;
  const pick = (key: string): void => timeline.select(timeline.rows.find(({ item }) => item.key === key) ?? row);
  graph.replaceChildren(...(owner?.item.graph ? [drawGraph(owner.item.graph, pick)] : []));
}

function textOf(row: Row): string {
  if (!texts.has(row)) {
    const { label, input, value, error, retries } = row.item;
    const strings = (each: unknown): string =>
      typeof each === "object" && each
        ? Object.values(each).map(strings).join("\n")
        : typeof each === "string"
          ? each
          : (JSON.stringify(each) ?? "");
    texts.set(row, strings([label, input, value, error, retries]).toLowerCase());
  }
  return texts.get(row)!;
}

function filter(): void {
  const query = search.value.trim().toLowerCase();
  const isProblem = ({ item }: Row): boolean =>
    item.kind !== "group" && (item.status !== "done" || restarts(item) > 0 || item.retries !== undefined);
  const isOn = query !== "" || onlyProblems.checked;
  matches = isOn
    ? timeline.rows.filter(
        (row) => (!onlyProblems.checked || isProblem(row)) && (!query || textOf(row).includes(query)),
      )
    : [];
  timeline.filter(isOn ? matches : undefined);
  count.textContent = `${(isOn ? matches : timeline.rows).length.toLocaleString("en")} ${isOn ? "found" : "rows"}`;
}

function switchTheme(): void {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
}

search.oninput = onlyProblems.onchange = filter;
search.onkeydown = ({ key }) => {
  if (key !== "Enter" || !matches[0]) return;
  timeline.select(matches[0]);
  matches = [...matches.slice(1), matches[0]];
};
document.onkeydown = (event) => {
  if (event.key !== "/" || event.target === search) return;
  event.preventDefault();
  search.focus();
};

const calls = root.usage && `${root.usage.modelCalls} model call${root.usage.modelCalls === 1 ? "" : "s"}`;
const when = report.isRecording ? [] : [new Date(report.startedAt).toLocaleString(), formatDuration(root.end)];
document.title = `${root.label} · ${report.id}`;
document.body.append(
  h(
    "header",
    "",
    h("h1", "", root.label),
    h("span", `badge ${root.status}`, root.status),
    report.isRecording && h("span", "badge paused", "recording"),
    h("span", "quiet facts", [report.id, ...when, calls, formatUsage(root.usage)].filter(Boolean).join(" · ")),
    button("Light / dark", switchTheme),
  ),
  h(
    "main",
    "",
    graph,
    h(
      "nav",
      "",
      search,
      h("label", "", onlyProblems, "Problems"),
      button("Collapse", () => timeline.closeAll()),
      button("Expand", filter),
      count,
    ),
    timeline.element,
  ),
  details,
);
filter();
timeline.select(timeline.rows[0]!);
