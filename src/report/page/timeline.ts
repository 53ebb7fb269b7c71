import { formatDuration, type Item, type Report, restarts } from "../model.ts";
import { h } from "./dom.ts";

const ROW_PX = 26;
const SPARE_ROWS = 10;

export interface Row {
  readonly item: Item;
  readonly parent: Row | undefined;
  readonly depth: number;
}

/** The tree, with a bar for each item on one time axis. Only the rows in view are in the document. */
export class Timeline {
  readonly element: HTMLElement;
  /** In the order of the tree. */
  readonly rows: Row[] = [];
  readonly #report: Report;
  readonly #onSelect: (row: Row) => void;
  readonly #scroller = h("div", "scroller");
  readonly #canvas = h("div", "rows");
  readonly #closed = new Set<Row>();
  #matches: ReadonlySet<Row> | undefined;
  #shown: Row[] = [];
  #selected: Row | undefined;

  constructor(report: Report, onSelect: (row: Row) => void) {
    this.#report = report;
    this.#onSelect = onSelect;
    const add = (item: Item, parent?: Row): void => {
      const row = { item, parent, depth: parent ? parent.depth + 1 : 0 };
      this.rows.push(row);
      for (const child of item.children) add(child, row);
    };
    add(report.root);
    const ticks = [0, 0.5, 1].map((part) => (report.isRecording ? "" : formatDuration(report.root.end * part)));
    const axis = h("div", "track", ...ticks.map((tick, i) => h("span", "", tick || (i === 0 && "in order"))));
    Object.assign(this.#scroller, { tabIndex: 0, role: "tree", ariaLabel: "Steps" }).append(this.#canvas);
    this.#scroller.addEventListener("scroll", () => this.#draw());
    this.#scroller.addEventListener("keydown", (event) => this.#onKey(event));
    new ResizeObserver(() => this.#draw()).observe(this.#scroller);
    const head = h(
      "div",
      "row head",
      h("div", "name", "Step"),
      h("div", "number", "Tokens"),
      h("div", "number", "Time"),
      axis,
    );
    this.element = h("div", "timeline", head, this.#scroller);
    this.#layOut();
  }

  /** Shows only these rows and those that hold them, or with `undefined` all. */
  filter(matches: readonly Row[] | undefined): void {
    this.#matches = matches && new Set(matches);
    this.#closed.clear();
    this.#scroller.scrollTop = 0;
    this.#layOut();
  }

  closeAll(): void {
    for (const row of this.rows) if (row.depth > 0 && row.item.children.length > 0) this.#closed.add(row);
    this.#layOut();
  }

  select(row: Row): void {
    this.#selected = row;
    for (let outer = row.parent; outer; outer = outer.parent) this.#closed.delete(outer);
    this.#layOut();
    const [top, { scrollTop, clientHeight }] = [this.#shown.indexOf(row) * ROW_PX, this.#scroller];
    if (top >= 0) this.#scroller.scrollTop = Math.min(top, Math.max(scrollTop, top + ROW_PX - clientHeight));
    this.#onSelect(row);
  }

  #toggle(row: Row): void {
    if (!this.#closed.delete(row)) this.#closed.add(row);
    this.#layOut();
  }

  #onKey(event: KeyboardEvent): void {
    const row = this.#selected ?? this.rows[0]!;
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) this.select(this.#shown[this.#shown.indexOf(row) + step] ?? row);
    else if (event.key === (this.#closed.has(row) ? "ArrowRight" : "ArrowLeft")) this.#toggle(row);
    else return;
    event.preventDefault();
  }

  #layOut(): void {
    const kept = this.#matches && new Set(this.#matches);
    for (const row of kept ?? []) if (row.parent) kept?.add(row.parent);
    const open = new Set<Row | undefined>([undefined]);
    this.#shown = this.rows.filter((row) => {
      const isShown = open.has(row.parent) && (kept?.has(row) ?? true);
      if (isShown && !this.#closed.has(row)) open.add(row);
      return isShown;
    });
    this.#canvas.style.height = `${this.#shown.length * ROW_PX}px`;
    this.#draw();
  }

  #draw(): void {
    const first = Math.max(0, Math.floor(this.#scroller.scrollTop / ROW_PX) - SPARE_ROWS);
    const rows = this.#shown.slice(first, first + Math.ceil(this.#scroller.clientHeight / ROW_PX) + 2 * SPARE_ROWS);
    this.#canvas.style.paddingTop = `${first * ROW_PX}px`;
    this.#canvas.replaceChildren(...rows.map((row) => this.#drawRow(row)));
  }

  #drawRow(row: Row): HTMLElement {
    const { item } = row;
    const { root, isRecording } = this.#report;
    const isOpen = !this.#closed.has(row);
    const arrow = h("span", "arrow", item.children.length > 0 && (isOpen ? "▾" : "▸"));
    arrow.onclick = (event) => (event.stopPropagation(), this.#toggle(row));
    const repeats = restarts(item) + (item.retries?.length ?? 0);
    const status = item.status !== "done" && h("span", `badge ${item.status}`, item.status);
    const name = h(
      "div",
      "name",
      arrow,
      h("b", item.kind, item.label),
      status,
      repeats > 0 && h("span", "badge paused", `↻ ${repeats}`),
      h("span", "quiet", item.summary),
    );
    name.style.paddingLeft = `${row.depth * 14}px`;
    const bars = (item.attempts ?? [item]).map(({ start, end, status: each }) => {
      const bar = h("i", `${item.kind} ${each}`);
      Object.assign(bar.style, {
        left: `${(100 * start) / (root.end || 1)}%`,
        width: `${(100 * (end - start)) / (root.end || 1)}%`,
      });
      return bar;
    });
    const time = !isRecording && item.kind !== "resume" && formatDuration(item.end - item.start);
    const tokens = item.usage?.totalTokens ? item.usage.totalTokens.toLocaleString("en") : "";
    const element = h(
      "div",
      this.#matches?.has(row) ? "row match" : "row",
      name,
      h("div", "number", tokens),
      h("div", "number", time),
      h("div", "track", ...bars),
    );
    const aria = { role: "treeitem", ariaLevel: `${row.depth + 1}`, ariaSelected: `${row === this.#selected}` };
    return Object.assign(element, aria, {
      ariaExpanded: item.children.length > 0 ? `${isOpen}` : null,
      onclick: () => this.select(row),
    });
  }
}
