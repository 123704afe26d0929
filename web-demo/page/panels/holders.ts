// For a single reading, in place of charts: who holds each GPU's memory.

import { el, swatch } from "../dom";
import { quantity } from "../format";
import type { Run } from "../run";
import { allProcesses, devices, type GpuSummary, type ProcessSummary } from "../summary";
import { COLOURS, seriesColour } from "../theme";
import { card, type Panel } from "./panel";

/** The last colour is for all the rest. */
const NAMED = COLOURS - 1;
/** Less than this is rounding in nvidia-smi's own figures. */
const NOTICEABLE_BYTES = 32 << 20;

interface Part {
  label: string;
  bytes: number;
  colour: string;
}

function total(parts: Part[]): number {
  return parts.reduce((sum, { bytes }) => sum + bytes, 0);
}

function partsOf(processes: ProcessSummary[], used: number | null): Part[] {
  const known = processes
    .flatMap(({ label, command, pid, metrics }) => {
      const bytes = metrics.mem_used?.max ?? null;
      return bytes === null ? [] : { label: `${label ?? command} (${pid})`, bytes, colour: "" };
    })
    .sort((a, b) => b.bytes - a.bytes);
  const parts = known.slice(0, NAMED).map((part, n) => ({ ...part, colour: seriesColour(n) }));
  const rest = known.slice(NAMED);
  if (rest.length > 0) parts.push({ label: `${rest.length} more`, bytes: total(rest), colour: seriesColour(NAMED) });
  const unclaimed = (used ?? 0) - total(parts);
  const label = whyUnclaimed(processes) ? "holder not known" : "no listed process";
  if (unclaimed >= NOTICEABLE_BYTES) parts.push({ label, bytes: unclaimed, colour: "var(--muted)" });
  return parts;
}

/** Why memory in use may be a process's although no process is given any of it. */
function whyUnclaimed(processes: ProcessSummary[]): string | null {
  if (processes.length === 0) return "The input lists no process on this GPU, so it does not say who holds the memory.";
  const unknown = processes.filter(({ metrics }) => (metrics.mem_used?.max ?? null) === null).length;
  if (unknown === 0) return null;
  return `The driver gives no memory for ${unknown} of the ${processes.length} processes below. On Windows it never does.`;
}

function gpuBar(label: string, gpu: GpuSummary, processes: ProcessSummary[]): HTMLElement | null {
  const [used, installed] = [gpu.metrics.mem_used?.max ?? null, gpu.metrics.mem_total?.max ?? null];
  const parts = partsOf(processes, used);
  if (used === null && parts.length === 0) return null;
  const segments = parts.map(({ bytes, colour }) => {
    const segment = el("span");
    Object.assign(segment.style, { width: `${(100 * bytes) / (installed || total(parts))}%`, background: colour });
    return segment;
  });
  const amount = `${quantity(used ?? total(parts), "B")}${installed === null ? "" : ` of ${quantity(installed, "B")}`} in use`;
  const keys = parts.map((part) =>
    el("span", { className: "key" }, swatch(part.colour), `${part.label} `, el("b", {}, quantity(part.bytes, "B"))),
  );
  const title = el("h3", {}, [label, gpu.name].filter(Boolean).join(" · "));
  return el(
    "div",
    {},
    el("div", { className: "row" }, title, el("span", { className: "note" }, amount)),
    el("div", { className: "holders", ariaHidden: "true" }, ...segments),
    el("div", { className: "row keys" }, ...keys),
    parts.length > 0 && el("p", { className: "note" }, whyUnclaimed(processes)),
  );
}

export function holders(run: Run): Panel | null {
  if (!run.isSnapshot) return null;
  const { summary } = run.whole;
  const bars = devices(summary).flatMap((gpu, place) => {
    const own = allProcesses(summary).filter((process) => run.gpuIndex(process.host, process.gpu) === place);
    return gpuBar(run.gpuLabel(place), gpu, own) ?? [];
  });
  if (bars.length === 0) return null;
  return { element: card("Who holds the memory", "a single reading, so there are no charts", ...bars), update() {} };
}
