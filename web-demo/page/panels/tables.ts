// The tables of a run: its processes, phases, GPUs and events. Each is `null` for a run that has none.

import { type Child, el, fill, swatch } from "../dom";
import { ABSENT, duration, energy, quantity, timestamp } from "../format";
import type { Unit } from "../model";
import type { Run } from "../run";
import type { EventSummary, GpuSummary, Metrics, PhaseRow, ProcessSummary } from "../summary";
import { allProcesses, devices } from "../summary";
import { seriesColour } from "../theme";
import { phaseColour } from "../timeline/bands";
import { card, type Panel } from "./panel";
import { type Column, Table } from "./table";

function measured<Row>(title: string, unit: Unit, value: (row: Row) => number | null): Column<Row> {
  return { title, value, cell: (row) => quantity(value(row), unit) };
}

type Quantity = { title: string; metric: string; unit: Unit };

/** A statistic of a metric. A single reading has only its value, which goes under a plain title. */
function statistic<Row extends { metrics: Metrics }>(
  run: Run,
  { title, metric, unit }: Quantity,
  ...which: ("mean" | "max")[]
): Column<Row>[] {
  const column = (heading: string, key: "mean" | "max"): Column<Row> =>
    measured(heading, unit, ({ metrics }) => metrics[metric]?.[key] ?? null);
  if (run.isSnapshot) return [column(title.charAt(0).toUpperCase() + title.slice(1), "max")];
  return which.map((key) => column(`${key === "mean" ? "Mean" : "Peak"} ${title}`, key));
}

const MEMORY: Quantity = { title: "memory", metric: "mem_used", unit: "B" };
const MEMORY_BUSY: Quantity = { title: "memory busy time", metric: "mem_util", unit: "%" };

export function processTable(run: Run, onChoice: () => void): Panel | null {
  if (allProcesses(run.whole.summary).length === 0) return null;
  const name = (process: ProcessSummary): Child => {
    const text = el("span", { title: process.command }, process.label ?? (process.command || ABSENT));
    if (run.isSnapshot) return text;
    const box = el("input", {
      type: "checkbox",
      checked: run.colourOf(process) !== undefined,
      ariaLabel: `Chart ${run.processLabel(process)}`,
    });
    const paint = (): void => box.style.setProperty("accent-color", run.colourOf(process) ?? "auto");
    box.onchange = () => {
      run.showProcess(process, box.checked);
      paint();
      onChoice();
    };
    paint();
    return el("label", {}, box, text);
  };
  const place = ({ host, gpu }: ProcessSummary): number => run.gpuIndex(host, gpu);
  const table = new Table<ProcessSummary>("Processes", [
    { title: "Command", isText: true, value: ({ label, command }) => label ?? command, cell: name },
    ...statistic<ProcessSummary>(run, MEMORY, "max", "mean"),
    ...statistic<ProcessSummary>(run, { title: "utilisation", metric: "sm_util", unit: "%" }, "mean", "max"),
    ...statistic<ProcessSummary>(run, MEMORY_BUSY, "mean"),
    { title: "PID", value: ({ pid }) => pid },
    { title: "User", isText: true, value: ({ user }) => user },
    { title: "Job", isText: true, value: ({ job_id }) => job_id },
    { title: "Container", isText: true, value: ({ container }) => container },
    { title: "GPU", isText: true, value: place, cell: (process) => run.gpuLabel(place(process)) },
    { title: "Part of", isText: true, value: ({ role }) => (role === "unknown" ? null : role) },
  ]);
  const element = card("Processes", run.isSnapshot ? "" : "tick one to chart its use over time", table.element);
  return { element, update: () => table.show(allProcesses(run.report.summary)) };
}

export function phaseTable(run: Run): Panel | null {
  if (run.whole.summary.phases.length === 0) return null;
  const colourOf = ({ name }: PhaseRow): string => {
    const place = run.overview.phase_names.indexOf(name);
    return place < 0 ? "var(--muted)" : phaseColour(place);
  };
  const withShare = (row: PhaseRow): Child => {
    const most = Math.max(...run.report.summary.phases.map(({ energy_j }) => energy_j ?? 0));
    const bar = el("span");
    Object.assign(bar.style, {
      width: `${(100 * Math.max(0, row.energy_j ?? 0)) / (most || 1)}%`,
      background: colourOf(row),
    });
    return el("span", {}, energy(row.energy_j, row.energy_error_j), el("span", { className: "share" }, bar));
  };
  const table = new Table<PhaseRow>("Phases", [
    {
      title: "Phase",
      isText: true,
      value: ({ name }) => name,
      cell: (row) => el("span", {}, swatch(colourOf(row)), row.name),
    },
    { title: "Energy ± bound", value: ({ energy_j }) => energy_j, cell: withShare },
    measured("Energy each", "J", ({ energy_each_j }) => energy_each_j),
    measured("Energy an item", "J", ({ energy_per_item_j }) => energy_per_item_j),
    { title: "Count", value: ({ count }) => count },
    { title: "Time", value: ({ seconds }) => seconds, cell: ({ seconds }) => duration(seconds) },
    measured("Mean utilisation", "%", ({ gpu_util }) => gpu_util),
    measured("Mean power", "W", ({ mean_w }) => mean_w),
  ]);
  const notes = el("div", { className: "note" });
  const update = (): void => {
    table.show(run.report.summary.phases);
    fill(notes, ...run.report.summary.phase_notes.map((note) => el("p", {}, note)));
    notes.hidden = notes.childElementCount === 0;
  };
  return { element: card("Phases", "", table.element, notes), update };
}

export function gpuTable(run: Run): Panel | null {
  const hasMuch = ({ name, metrics, status }: GpuSummary): boolean =>
    name !== null || status !== "ok" || Object.keys(metrics).length > 0;
  if (!devices(run.whole.summary).some(hasMuch)) return null;
  const place = ({ host, index }: GpuSummary): number => run.gpuIndex(host, index);
  const label = (gpu: GpuSummary): Child =>
    el("span", { title: gpu.uuid ?? "" }, swatch(seriesColour(place(gpu))), run.gpuLabel(place(gpu)));
  const throttled = ({ activity }: GpuSummary): number | null => activity.throttled_s;
  const table = new Table<GpuSummary>("GPUs", [
    { title: "GPU", isText: true, value: place, cell: label },
    measured("Energy", "J", ({ energy_j }) => energy_j),
    ...statistic<GpuSummary>(run, { title: "power", metric: "power", unit: "W" }, "mean", "max"),
    ...statistic<GpuSummary>(run, { title: "utilisation", metric: "gpu_util", unit: "%" }, "mean"),
    ...statistic<GpuSummary>(run, { title: "SM activity", metric: "sm_activity", unit: "%" }, "mean"),
    ...statistic<GpuSummary>(run, { title: "tensor cores", metric: "tensor_activity", unit: "%" }, "mean"),
    ...statistic<GpuSummary>(run, MEMORY, "max"),
    ...statistic<GpuSummary>(run, MEMORY_BUSY, "mean"),
    ...statistic<GpuSummary>(run, { title: "temperature", metric: "temperature", unit: "°C" }, "max"),
    { title: "Throttled", value: throttled, cell: (gpu) => duration(throttled(gpu)) },
    { title: "Status", isText: true, value: ({ status }) => status },
    { title: "Model", isText: true, value: ({ name }) => name },
  ]);
  return { element: card("GPUs", "", table.element), update: () => table.show(devices(run.report.summary)) };
}

export function eventTable(run: Run): Panel | null {
  if (run.whole.summary.events.length === 0) return null;
  const when = ({ time_us }: EventSummary): string =>
    time_us === null ? ABSENT : timestamp(time_us / 1e6, run.source.options.zone);
  const where = ({ host, gpu }: EventSummary): string =>
    gpu === null ? (host ?? "All") : run.gpuLabel(run.gpuIndex(host, gpu));
  const table = new Table<EventSummary>("Events", [
    { title: "GPU", isText: true, value: where },
    { title: "What", isText: true, value: ({ text }) => text, cell: ({ text }) => el("span", { title: text }, text) },
    { title: "When", isText: true, value: ({ time_us }) => time_us, cell: when },
    { title: "Times", value: ({ count }) => count },
  ]);
  return { element: card("Events", "", table.element), update: () => table.show(run.report.summary.events) };
}
