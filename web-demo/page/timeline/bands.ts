// Phases, throttling and faults: as strips of their own, and as a backdrop to the other charts.

import { counted, duration, energy } from "../format";
import type { Band, Marker, Span } from "../model";
import type { Run } from "../run";
import { COLOURS, canvasFont, resolve, seriesColour } from "../theme";
import type { Picture, Reading, Surface } from "./picture";

const ROW_PX = 22;
/** Narrower phases would only stripe the charts behind them. */
const BACKDROP_MIN_PX = 10;
const THROTTLE = "var(--warning)";

export function phaseColour(name: number): string {
  return seriesColour(name + 1);
}

function markerColour(marker: Marker): string {
  return marker.is_fault ? "var(--danger)" : "var(--muted)";
}

/** The left edge and the width of the part of a span that is in view. Nothing is thinner than a pixel. */
function pixelExtent({ x, box, ratio }: Surface, span: Span): [left: number, width: number] {
  const left = Math.max(box.left, x(span.from_s));
  return [left, Math.max(ratio, Math.min(box.left + box.width, x(span.to_s)) - left)];
}

function covers(span: Span, at_s: number, reach_s: number): boolean {
  return span.from_s - reach_s <= at_s && at_s < span.to_s + reach_s;
}

/** The span under the cursor, or else one that is too thin to point at. */
function under<Item extends Span>(spans: Item[], at_s: number, reach_s: number): Item | undefined {
  return spans.find((span) => covers(span, at_s, 0)) ?? spans.find((span) => covers(span, at_s, 2 * reach_s));
}

function shownMarkers(run: Run): Marker[] {
  const { markers, span_s } = run.overview;
  // A job that starts and ends with its recording needs no mark for that.
  const isNotable = ({ is_fault, at_s }: Marker): boolean => is_fault || Math.abs(at_s / span_s - 0.5) < 0.49;
  return markers.filter((marker) => isNotable(marker) && (marker.gpu === null || run.shownGpus.has(marker.gpu)));
}

function strip(title: string, note: string, labels: string[]): Omit<Picture, "paint" | "read"> {
  const ticks = labels.map((label, n) => ({ at: labels.length - n - 0.5, label }));
  const scale = { min: 0, max: labels.length, ticks, rows: true };
  return { title, note, legend: [], height_px: ROW_PX * labels.length, scale, timeAxis: false, traces: [] };
}

/** Writes the first of `texts` that fits in a band. */
function caption({ context, ratio }: Surface, texts: string[], left: number, width: number, middle: number): void {
  if (width < 24 * ratio) return;
  Object.assign(context, { font: canvasFont(11 * ratio, 500), textAlign: "left", textBaseline: "middle" });
  context.fillStyle = resolve("var(--text)");
  const fitting = texts.find((text) => context.measureText(text).width < width - 10 * ratio);
  if (fitting) context.fillText(fitting, left + 5 * ratio, middle);
}

/** A band in row `row` of `rows`, counted from the top: tinted, with a solid edge below, and named if there is room. */
function paintBand(surface: Surface, span: Span, row: number, rows: number, colour: string, texts: string[]): void {
  const { context, ratio, y } = surface;
  const [left, full] = pixelExtent(surface, span);
  const width = full > 4 * ratio ? full - ratio : full;
  const [top, bottom] = [y(rows - row) + 2 * ratio, y(rows - row - 1)];
  context.fillStyle = `${colour}${full > 4 * ratio ? "48" : "b0"}`;
  context.fillRect(left, top, width, bottom - top);
  context.fillStyle = colour;
  context.fillRect(left, bottom - 2 * ratio, width, 2 * ratio);
  caption(surface, texts, left, width, (top + bottom) / 2 - ratio / 2);
}

export function phasePicture(run: Run): Picture | null {
  const { phase_rows: rows, phase_names: names } = run.overview;
  if (rows === 0) return null;
  const { bands } = run.frame;
  const nameOf = (band: Band): string => names[band.name] ?? "";
  const paint = (surface: Surface): void => {
    const colours = names.map((_, name) => resolve(phaseColour(name)));
    for (const band of bands) {
      const cost = band.energy_j === null ? "" : `  ${energy(band.energy_j, band.energy_error_j)}`;
      paintBand(surface, band, band.row, rows, colours[band.name] ?? "", [nameOf(band) + cost, nameOf(band)]);
    }
  };
  const read = (at_s: number, reach_s: number): Reading[] =>
    Array.from({ length: rows }, (_, row) => row).flatMap((row) => {
      const band = under(
        bands.filter((band) => band.row === row),
        at_s,
        reach_s,
      );
      if (!band) return [];
      const text =
        band.count > 1
          ? `${counted(band.count, "phase")}: zoom in`
          : `${nameOf(band)} · ${duration(band.to_s - band.from_s)} · ${energy(band.energy_j, band.energy_error_j)}`;
      return { colour: phaseColour(band.name), label: "Phase", text, at: rows - row - 0.5 };
    });
  const inView = [...new Set(bands.map(({ name }) => name))].sort((a, b) => a - b).slice(0, COLOURS);
  const legend = inView.map((name) => ({ colour: phaseColour(name), label: names[name] ?? "" }));
  return { ...strip("Phases", "each with its energy and error bound", Array(rows).fill("")), legend, paint, read };
}

function paintMarker({ context, ratio, x, y }: Surface, marker: Marker, middle: number): void {
  const at = x(marker.at_s);
  const height = y(middle);
  const size = 6 * ratio;
  context.fillStyle = resolve(markerColour(marker));
  context.beginPath();
  context.moveTo(at - size, height);
  context.lineTo(at, height - size);
  context.lineTo(at + size, height);
  context.lineTo(at, height + size);
  context.fill();
}

/** A row for each GPU that was ever throttled or had an event, and one for events of no GPU. */
export function eventPicture(run: Run): Picture | null {
  const markers = shownMarkers(run);
  const throttled = run.overview.throttled_gpus.filter((gpu) => run.shownGpus.has(gpu));
  if (throttled.length === 0 && !markers.some(({ is_fault }) => is_fault)) return null;
  const gpus = [...new Set([...throttled, ...markers.map(({ gpu }) => gpu)])].sort((a, b) => (a ?? -1) - (b ?? -1));
  const throttles = run.frame.throttles.filter(({ gpu }) => gpus.includes(gpu));
  const middleOf = (gpu: number | null): number => gpus.length - gpus.indexOf(gpu) - 0.5;
  const labelOf = (gpu: number | null): string => (gpu === null ? "All" : run.gpuLabel(gpu));
  const paint = (surface: Surface): void => {
    const colour = resolve(THROTTLE);
    for (const span of throttles)
      paintBand(surface, span, gpus.indexOf(span.gpu), gpus.length, colour, [
        span.text,
        span.text.replace(/^held back by (the )?/, ""),
      ]);
    for (const marker of markers) paintMarker(surface, marker, middleOf(marker.gpu));
  };
  const read = (at_s: number, reach_s: number): Reading[] =>
    gpus.flatMap((gpu) => {
      const row = { label: labelOf(gpu), at: middleOf(gpu) };
      const marker = markers.find((marker) => marker.gpu === gpu && Math.abs(marker.at_s - at_s) < 7 * reach_s);
      if (marker) return { ...row, colour: markerColour(marker), text: marker.text };
      const span = under(
        throttles.filter((span) => span.gpu === gpu),
        at_s,
        reach_s,
      );
      return span ? { ...row, colour: THROTTLE, text: span.text } : [];
    });
  return {
    ...strip("Throttling and faults", "bars are throttling, diamonds are events", gpus.map(labelOf)),
    paint,
    read,
  };
}

/** Tints a chart behind each phase that is wide enough, and draws a line at each event. */
export function backdrop(run: Run): (surface: Surface) => void {
  return (surface) => {
    const { context, box, ratio } = surface;
    const colours = run.overview.phase_names.map((_, name) => resolve(phaseColour(name)));
    for (const band of run.frame.bands) {
      const [left, width] = pixelExtent(surface, band);
      if (width < BACKDROP_MIN_PX * ratio) continue;
      context.fillStyle = `${colours[band.name]}12`;
      context.fillRect(left, box.top, width, box.height);
    }
    for (const marker of shownMarkers(run)) {
      context.fillStyle = resolve(markerColour(marker));
      for (let top = box.top; top < box.top + box.height; top += 6 * ratio) {
        context.fillRect(Math.round(surface.x(marker.at_s)), top, ratio, 4 * ratio);
      }
    }
  };
}
