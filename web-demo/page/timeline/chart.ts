// One strip of the timeline: uPlot for the axes and lines, with our own cursor and selection on top. uPlot's own
// follow only the mouse, and ours must follow touch and the keyboard as well.

import uPlot from "uplot";
import { el, fill, swatch } from "../dom";
import type { Span } from "../model";
import { canvasFont, resolve } from "../theme";
import { isDense, linear, paintDense, TINT_ALPHA } from "./dense";
import type { Picture, Reading, Surface, Trace } from "./picture";
import { type TimeAxis, timeTicks } from "./scale";

const TIME_AXIS_PX = 24;
const TOP_PX = 8;
const FACETS = ["x", "y"].map((scale) => ({ scale, auto: false }));

/** What all charts have in common, which keeps them aligned. */
export interface Layout {
  span: Span;
  axis: TimeAxis;
  labelWidth_px: number;
}

/** Unlike uPlot's own builder, this breaks the line at NaN, and draws a sample between two gaps as a dot. */
function paths(plot: uPlot, { line: { x, y }, place, floor }: Trace): uPlot.Series.Paths {
  const [stroke, fill] = [new Path2D(), new Path2D()];
  const toX = linear((at) => plot.valToPos(at, "x", true));
  const toY = linear((at) => plot.valToPos(place(at), "y", true));
  const base = plot.valToPos(floor ?? 0, "y", true);
  const dot = 2 * uPlot.pxRatio;
  for (let start = 0, end = 0; start < y.length; start = ++end) {
    while (Number.isFinite(y[end])) end++;
    const [left, top] = [toX(x[start] ?? 0), toY(y[start] ?? 0)];
    const piece = new Path2D();
    piece.moveTo(left, top);
    // A point that is next to the one before it and level with it adds nothing, and a long log has many.
    for (let n = start + 1, lastX = left, lastY = top; n < end; n++) {
      const atX = toX(x[n] ?? 0);
      const atY = toY(y[n] ?? 0);
      if (n < end - 1 && atX - lastX < 2 && Math.abs(atY - lastY) < 0.5) continue;
      piece.lineTo(atX, atY);
      lastX = atX;
      lastY = atY;
    }
    if (end - start === 1) stroke.rect(left - dot / 2, top - dot / 2, dot, dot);
    stroke.addPath(piece);
    piece.lineTo(toX(x[end - 1] ?? 0), base);
    piece.lineTo(left, base);
    fill.addPath(piece);
  }
  return { stroke, fill: floor === null ? null : fill };
}

export class Chart {
  readonly #title = el("h3");
  readonly #note = el("span", { className: "note" });
  readonly #cursor = el("div", { className: "cursor", hidden: true });
  readonly #selection = el("div", { className: "selection", hidden: true });
  /** Covers the area inside the axes. */
  readonly area = el("div", { className: "area" }, this.#selection, this.#cursor);
  readonly #holder = el("div", { className: "plot" }, this.area);
  readonly element = el("figure", {}, el("figcaption", {}, this.#title, this.#note), this.#holder);
  #shown: { plot: uPlot; picture: Picture; layout: Layout } | undefined;

  get picture(): Picture | undefined {
    return this.#shown?.picture;
  }

  get canvas(): HTMLCanvasElement | undefined {
    return this.#shown?.plot.ctx.canvas;
  }

  /** A plot is cheap to make, so each picture gets a new one, and no state can go stale. */
  draw(picture: Picture | null, layout: Layout, width_px: number): void {
    this.clear();
    this.element.classList.toggle("vacant", picture === null);
    if (!picture) return;
    fill(this.#title, picture.title);
    const keys = picture.legend.map(({ colour, label }) => el("span", { className: "key" }, swatch(colour), label));
    fill(this.#note, picture.note, ...keys);
    const options = plotOptions(picture, layout, width_px);
    // A fixed height keeps the page from scrolling while one plot replaces another.
    this.#holder.style.height = `${options.height}px`;
    const data = [null, [[], []], ...stroked(picture).map(({ line }) => [line.x, line.y])];
    const plot = new uPlot(options, data as unknown as uPlot.AlignedData, this.#holder);
    Object.assign(plot.ctx.canvas, { role: "img", ariaLabel: `Chart: ${picture.title}` });
    Object.assign(this.area.style, {
      left: `${layout.labelWidth_px}px`,
      top: `${TOP_PX}px`,
      height: `${picture.height_px}px`,
    });
    this.#shown = { plot, picture, layout };
  }

  clear(): void {
    this.#shown?.plot.destroy();
    this.#shown = undefined;
  }

  showSelection(selection: Span | null): void {
    this.#selection.hidden = selection === null;
    if (!selection) return;
    this.#selection.style.left = `${100 * this.#fraction(selection.from_s)}%`;
    this.#selection.style.right = `${100 * (1 - this.#fraction(selection.to_s))}%`;
  }

  /** Moves the cursor, and returns what lies under it. */
  showCursor(at_s: number | null, reach_s: number): Reading[] {
    this.#cursor.hidden = at_s === null;
    if (at_s === null || !this.#shown) return [];
    const { read, scale } = this.#shown.picture;
    const readings = read(at_s, reach_s);
    const fraction = this.#fraction(at_s);
    this.#cursor.style.left = `${100 * fraction}%`;
    this.#cursor.classList.toggle("flipped", fraction > 0.6);
    const tags = readings.map(({ colour, label, text, at }) => {
      const inRow = at !== undefined;
      const tag = el(
        "div",
        { className: "reading" },
        swatch(colour),
        !inRow && el("span", {}, label),
        el("b", {}, text),
      );
      if (inRow) tag.style.top = `${(100 * (scale.max - at)) / (scale.max - scale.min)}%`;
      tag.classList.toggle("in-row", inRow);
      return tag;
    });
    fill(this.#cursor, el("div", { className: "readings" }, ...tags));
    keepWithin(this.#holder, tags);
    return readings;
  }

  #fraction(at_s: number): number {
    const { from_s, to_s } = this.#shown?.layout.span ?? { from_s: 0, to_s: 1 };
    return (at_s - from_s) / (to_s - from_s);
  }
}

/** Moves each of `tags` sideways, if it would stick out of `holder`. */
function keepWithin(holder: HTMLElement, tags: HTMLElement[]): void {
  const { left, right } = holder.getBoundingClientRect();
  const boxes = tags.map((tag) => [tag, tag.getBoundingClientRect()] as const);
  for (const [tag, box] of boxes)
    tag.style.translate = `${Math.max(left - box.left, Math.min(0, right - box.right))}px`;
}

/** Room at the right for half of the last label. The style sheet's `.area` leaves the same. */
export const RIGHT_PX = 12;

function plotOptions(picture: Picture, { span, axis, labelWidth_px }: Layout, width_px: number): uPlot.Options {
  const { scale } = picture;
  const text = { stroke: resolve("var(--muted)"), font: canvasFont(11), ticks: { show: false } };
  const grid = { stroke: resolve("var(--grid)"), width: 1 };
  const times = timeTicks(axis, span, width_px - labelWidth_px - RIGHT_PX);
  const bottom_px = picture.timeAxis ? TIME_AXIS_PX : 2;
  // A label that would run off the canvas is left out.
  const fits = (at: number, label: string): boolean =>
    ((span.to_s - at) / (span.to_s - span.from_s)) * (width_px - labelWidth_px) + RIGHT_PX > 3.3 * label.length;
  return {
    mode: 2,
    width: width_px,
    height: TOP_PX + picture.height_px + bottom_px,
    padding: [TOP_PX, RIGHT_PX, 0, 0],
    legend: { show: false },
    cursor: { show: false },
    select: { show: false, left: 0, top: 0, width: 0, height: 0 },
    scales: {
      x: { time: false, auto: false, range: [span.from_s, span.to_s] },
      y: { auto: false, range: [scale.min, scale.max] },
    },
    axes: [
      {
        ...text,
        grid,
        size: bottom_px,
        gap: 8,
        splits: times.map(({ at }) => at),
        values: () => times.map(({ at, label }) => (picture.timeAxis && fits(at, label) ? label : "")),
      },
      {
        ...text,
        grid: { ...grid, show: !scale.rows },
        size: labelWidth_px,
        splits: scale.ticks.map(({ at }) => at),
        values: () => scale.ticks.map(({ label }) => label),
      },
    ],
    // uPlot wants one series even where a strip has no lines.
    series: [{}, { facets: FACETS }, ...stroked(picture).map((trace) => series(trace))],
    hooks: { drawAxes: [(plot) => paintBehind(plot, picture)] },
  };
}

function stroked({ traces }: Picture): Trace[] {
  return traces.filter((trace) => !isDense(trace));
}

function series(trace: Trace): uPlot.Series {
  const colour = resolve(trace.colour);
  return {
    facets: FACETS,
    stroke: colour,
    fill: colour + TINT_ALPHA.toString(16),
    // A hairline is far quicker to draw where every pixel has points, and reads better there too.
    width: trace.line.x.length > 1500 ? 1 / uPlot.pxRatio : 1.5,
    dash: trace.dash.map((length) => length * uPlot.pxRatio),
    points: { show: false },
    paths: (plot) => paths(plot, trace),
  };
}

function paintBehind(plot: uPlot, { scale, paint, traces }: Picture): void {
  const { ctx: context, bbox: box } = plot;
  const surface: Surface = {
    context,
    box,
    ratio: uPlot.pxRatio,
    x: (seconds) => plot.valToPos(seconds, "x", true),
    y: (place) => plot.valToPos(place, "y", true),
  };
  context.save();
  context.beginPath();
  context.rect(box.left, box.top, box.width, box.height + 1);
  context.clip();
  context.fillStyle = resolve("var(--grid)");
  for (let row = 0; scale.rows && row < scale.max; row++) {
    context.fillRect(box.left, Math.round(surface.y(row)), box.width, surface.ratio);
  }
  paint(surface);
  context.restore();
  paintDense(surface, traces.filter(isDense));
}
