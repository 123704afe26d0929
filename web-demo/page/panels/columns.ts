// A log's cells, with a choice of what each column holds above it.

import { el } from "../dom";
import type { Cells } from "../model";
import type { Input } from "../summary";

/** The name that the reader knows each kind of column by, and what the page calls it. */
const KINDS = new Map([
  ["", "Leave out"],
  ["timestamp", "Time"],
  ["index", "GPU index"],
  ["name", "GPU model"],
  ["uuid", "GPU UUID"],
  ["host", "Host"],
  ["utilization.gpu", "Utilisation (%)"],
  ["gpu_util [ratio]", "Utilisation (0 to 1)"],
  ["power.draw", "Power (W)"],
  ["power.draw [mW]", "Power (mW)"],
  ["power.limit", "Power limit (W)"],
  ["memory.used", "Memory used (MiB)"],
  ["memory.used [GiB]", "Memory used (GiB)"],
  ["memory.total", "Memory installed (MiB)"],
  ["utilization.memory", "Memory busy time (%)"],
  ["temperature.gpu", "Temperature (°C)"],
  ["clocks.sm", "SM clock (MHz)"],
  ["clocks.mem", "Memory clock (MHz)"],
  ["fan.speed", "Fan (%)"],
  ["pid", "Process id"],
  ["process_name", "Process name"],
  ["used_gpu_memory", "Process memory (MiB)"],
]);

/** The header of the first CSV that has columns which were not understood. */
export function unknownColumns(inputs: Input[]): Cells | null {
  const isInDoubt = ({ format, columns }: Input): boolean =>
    format === "script-csv" && (columns ?? []).some(({ read_as }) => read_as === null);
  const columns = inputs.find(isInDoubt)?.columns;
  if (!columns) return null;
  return { header: columns.map(({ name }) => name), row: [], understood: columns.map(({ read_as }) => read_as) };
}

/** Each choice rewrites `field`, the list of all the columns' names. */
export function columnChooser({ header, row, understood }: Cells, field: HTMLInputElement): HTMLElement {
  const count = Math.max(header.length, row.length);
  const own = Array.from({ length: count }, (_, n) => header[n]?.replaceAll(/[,"]/g, " ") ?? "");
  const given = field.value.split(",").map((name) => name.trim());
  const names = given.length === count && field.value !== "" ? given : [...own];
  const choice = (name: string, n: number): HTMLElement => {
    const meaning = understood[n];
    if (meaning) return el("span", { className: "note" }, `read as ${meaning}`);
    const unlisted = [...new Set([own[n] ?? "", name])].filter((other) => !KINDS.has(other));
    const select = el(
      "select",
      { ariaLabel: `Column ${n + 1}${header[n] ? `, ${header[n]}` : ""}` },
      ...unlisted.map((other) => new Option(other === own[n] ? "Keep its own name" : other, other)),
      ...[...KINDS].map(([kind, title]) => new Option(title, kind)),
    );
    select.value = name;
    select.onchange = () => {
      names[n] = select.value;
      field.value = names.join(",");
    };
    return select;
  };
  const line = (cells: (Node | string)[]): HTMLElement | false =>
    cells.length > 0 && el("tr", {}, ...cells.map((cell) => el("td", { className: "text" }, cell)));
  const code = (cells: string[]): HTMLElement[] => cells.map((cell) => el("code", {}, cell));
  const body = el("tbody", {}, line(names.map(choice)), line(code(header)), line(code(row)));
  return el("div", { className: "scroll cells" }, el("table", { ariaLabel: "The log's cells" }, body));
}
