// A table that sorts by any column, and keeps its order when its rows are replaced.

import { button, type Child, el, fill } from "../dom";

const FIRST_ROWS = 12;
const MORE_ROWS = 200;

export interface Column<Row> {
  title: string;
  /** What it sorts by. A column in which every row gives `null` is left out. */
  value: (row: Row) => number | string | null;
  /** What it shows, if not its value. */
  cell?: (row: Row) => Child;
  isText?: boolean;
}

export class Table<Row> {
  readonly element = el("div");
  readonly #columns: Column<Row>[];
  readonly #name: string;
  #rows: Row[] = [];
  #order: { column: Column<Row>; descending: boolean } | undefined;
  #limit = FIRST_ROWS;
  readonly #scroller = el("div", { className: "scroll" });
  readonly #hint = el("p", { className: "note", hidden: true }, "Scroll sideways for more columns →");
  readonly #sizes = new ResizeObserver(() => {
    this.#hint.hidden = this.#scroller.scrollWidth <= this.#scroller.clientWidth;
  });

  constructor(name: string, columns: Column<Row>[]) {
    this.#name = name;
    this.#columns = columns;
  }

  show(rows: Row[]): void {
    this.#rows = rows;
    const columns = this.#columns.filter(({ value }) => rows.some((row) => value(row) !== null));
    const body = this.#sorted()
      .slice(0, this.#limit)
      .map((row) => el("tr", { tabIndex: -1 }, ...columns.map((column) => this.#cell(column, row))));
    const head = el("tr", {}, ...columns.map((column) => this.#heading(column)));
    const table = el("table", { ariaLabel: this.#name }, el("thead", {}, head), el("tbody", {}, ...body));
    const hidden = rows.length - body.length;
    const more = (): void => {
      this.#limit += MORE_ROWS;
      this.show(rows);
      this.#scroller.querySelectorAll<HTMLElement>("tbody tr")[body.length]?.focus();
    };
    fill(this.#scroller, rows.length > 0 ? table : el("p", { className: "note" }, "None in this selection."));
    this.#sizes.disconnect();
    for (const element of [this.#scroller, table]) this.#sizes.observe(element);
    fill(
      this.element,
      this.#scroller,
      this.#hint,
      hidden > 0 && button(`Show more (${hidden.toLocaleString("en")} left)`, more, { className: "more" }),
    );
  }

  #sorted(): Row[] {
    if (!this.#order) return this.#rows;
    const { column, descending } = this.#order;
    return this.#rows.toSorted((first, second) => {
      const [a, b] = [column.value(first), column.value(second)];
      // What is unknown comes last, either way.
      if (a === null || b === null) return Number(a === null) - Number(b === null);
      const order = typeof a === "number" && typeof b === "number" ? a - b : String(a).localeCompare(String(b));
      return descending ? -order : order;
    });
  }

  #cell({ cell, value, isText }: Column<Row>, row: Row): HTMLElement {
    return el("td", { className: isText ? "text" : "" }, cell ? cell(row) : String(value(row) ?? ""));
  }

  #heading(column: Column<Row>): HTMLElement {
    const current = this.#order?.column === column ? this.#order : undefined;
    const sort = (): void => {
      this.#order = { column, descending: current ? !current.descending : !column.isText };
      this.show(this.#rows);
      this.element.querySelector<HTMLElement>("[aria-sort] button")?.focus();
    };
    const ariaSort = current ? (current.descending ? "descending" : "ascending") : null;
    return el("th", { scope: "col", className: column.isText ? "text" : "", ariaSort }, button(column.title, sort));
  }
}
