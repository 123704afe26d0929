// Two runs' figures and phases, with the change from the first to the second.

import { ABSENT, energy, figure } from "../format";
import type { Run } from "../run";
import type { Summary } from "../summary";
import { FIGURES, JOB_FIGURES } from "./figures";
import { card, type Panel } from "./panel";
import { type Column, Table } from "./table";

interface Cell {
  value: number | null;
  text: string;
}

interface Row {
  title: string;
  a: Cell;
  b: Cell;
}

function change({ a, b }: Row): number | null {
  return a.value && b.value !== null ? (100 * (b.value - a.value)) / a.value : null;
}

function signed(percent: number | null): string {
  if (percent === null) return ABSENT;
  const rounded = Math.round(percent * 10) / 10;
  return `${rounded > 0 ? "+" : rounded < 0 ? "−" : ""}${figure(Math.abs(rounded))}%`;
}

function rows(first: Summary, second: Summary): Row[] {
  const row = (title: string, cell: (summary: Summary) => Cell): Row => ({ title, a: cell(first), b: cell(second) });
  const figures = [...FIGURES, ...JOB_FIGURES].map(({ title, value, format }) =>
    row(title, (summary) => {
      const number = value(summary);
      return { value: number, text: number === null ? ABSENT : format(number) };
    }),
  );
  const names = new Set([...first.phases, ...second.phases].map(({ name }) => name));
  const phases = [...names].map((name) =>
    row(`Energy of ${name}`, (summary) => {
      const { energy_j = null, energy_error_j = null } = summary.phases.find((phase) => phase.name === name) ?? {};
      return { value: energy_j, text: energy(energy_j, energy_error_j) };
    }),
  );
  return [...figures, ...phases].filter(({ a, b }) => a.value !== null || b.value !== null);
}

export function comparison(first: Run, second: Run): Panel {
  const side = (title: string, key: "a" | "b"): Column<Row> => ({
    title,
    value: (row) => row[key].value,
    cell: (row) => row[key].text,
  });
  const table = new Table<Row>("Comparison", [
    { title: "Figure", isText: true, value: ({ title }) => title },
    side("A", "a"),
    side("B", "b"),
    { title: "Change", value: change, cell: (row) => signed(change(row)) },
  ]);
  const element = card("From A to B", "both are timed from their own start", table.element);
  return { element, update: () => table.show(rows(first.report.summary, second.report.summary)) };
}
