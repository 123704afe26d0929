// The charts of one run, or of two side by side, on one time axis with one cursor.

import { el, fill } from "../dom";
import { CEILINGS, titleOf } from "../metrics";
import type { Metric } from "../model";
import type { Run } from "../run";
import { backdrop, eventPicture, phasePicture } from "./bands";
import { Chart, RIGHT_PX } from "./chart";
import { linePicture, sharedScale } from "./lines";
import type { Navigation } from "./navigation";
import type { Picture } from "./picture";
import type { TimeAxis } from "./scale";

/** Few charts share the room that many would take. */
const HEIGHT_PX = { min: 112, max: 240, all: 560 };
const LABEL_PX = { min: 60, max: 150, character: 6.2 };

export interface Settings {
  metrics: Metric[];
  inRows: boolean;
  axis: TimeAxis;
}

/** One metric for each run. They share a scale, so that they can be compared by eye. */
function metricPictures(runs: Run[], metric: Metric, { metrics, inRows }: Settings): (Picture | null)[] {
  const lines = runs.map((run) => run.lines(metric));
  const common = {
    title: titleOf(metric.name),
    note: metric.description,
    ceilingName: CEILINGS.get(metric.name)?.name ?? "",
    unit: metric.unit,
    scale: sharedScale(lines.flat(), metric.unit),
    height_px: Math.round(Math.max(HEIGHT_PX.min, Math.min(HEIGHT_PX.max, HEIGHT_PX.all / metrics.length))),
    inRows: inRows && metric.owner === "gpu",
    hasLegend: metric.owner !== "gpu",
  };
  return runs.map((run, n) =>
    lines[n]?.length ? linePicture({ ...common, lines: lines[n], paint: backdrop(run) }) : null,
  );
}

export class Timeline {
  readonly element = el("div", { className: "timeline", tabIndex: 0, role: "group", ariaLabel: "Timeline charts" });
  readonly #runs: Run[];
  readonly #navigation: Navigation;
  /** Charts are kept from one drawing to the next, so that a pointer that is on one stays on it. */
  readonly #rows = new Map<string, { element: HTMLElement; charts: Chart[] }>();
  #shown: Chart[][] = [];

  constructor(runs: Run[], navigation: Navigation) {
    this.#runs = runs;
    this.#navigation = navigation;
    this.element.setAttribute("aria-describedby", "keys");
    navigation.followKeys(this.element);
    // A browser centres what the Tab key reaches, which would put the first of many charts out of sight.
    this.element.onfocus = () => {
      if (this.element.matches(":focus-visible")) this.element.scrollIntoView();
    };
  }

  /** The charts on show: a row for each kind, and in it one for each run. */
  get charts(): Chart[][] {
    return this.#shown;
  }

  /** The width of one chart's area, which is how many columns are worth asking for. */
  get areaWidth_px(): number {
    return Math.max(100, this.#chartWidth_px() - LABEL_PX.min - RIGHT_PX);
  }

  draw(settings: Settings): void {
    const { metrics, axis } = settings;
    const runs = this.#runs;
    const all: [key: string, pictures: (Picture | null)[]][] = [
      ["phases", runs.map(phasePicture)],
      ["events", runs.map(eventPicture)],
      ...metrics.map((metric): (typeof all)[number] => [
        `metric ${metric.name}`,
        metricPictures(runs, metric, settings),
      ]),
    ];
    const wanted = all.filter(([, pictures]) => pictures.some(Boolean));
    const labels = wanted.flatMap(([, pictures]) => pictures.flatMap((picture) => picture?.scale.ticks ?? []));
    const longest = labels.reduce((most, { label }) => Math.max(most, label.length), 0);
    const labelWidth_px = Math.round(Math.min(LABEL_PX.max, Math.max(LABEL_PX.min, 12 + longest * LABEL_PX.character)));
    const layout = { span: this.#navigation.span, axis, labelWidth_px };
    const width_px = this.#chartWidth_px();

    const rows = wanted.map(([key, pictures]) => {
      const row = this.#row(key);
      row.charts.forEach((chart, n) => {
        const picture = pictures[n];
        const tag = runs[n]?.letter ? `${runs[n].letter} · ` : "";
        chart.draw(picture ? { ...picture, title: tag + picture.title } : null, layout, width_px);
      });
      return row;
    });
    this.#shown = rows.map(({ charts }) => charts);
    const { children } = this.element;
    if (rows.length === 0)
      fill(this.element, el("p", { className: "note" }, "Switch on a GPU and a chart to see something."));
    else if (rows.length !== children.length || rows.some(({ element }, n) => element !== children[n])) {
      fill(this.element, ...rows.map(({ element }) => element));
    }
  }

  /** Shows the cursor and the selection on every chart, and returns what is under the cursor in words. */
  point(): string {
    const { cursor_s, selection, span } = this.#navigation;
    const reach_s = (span.to_s - span.from_s) / this.areaWidth_px;
    const sentences = this.#shown.flat().flatMap((chart) => {
      chart.showSelection(selection);
      const readings = chart.showCursor(cursor_s, reach_s).map(({ label, text }) => `${label} ${text}`);
      return readings.length > 0 ? `${chart.picture?.title}: ${readings.join(", ")}.` : [];
    });
    return sentences.join(" ");
  }

  close(): void {
    for (const chart of [...this.#rows.values()].flatMap(({ charts }) => charts)) chart.clear();
  }

  #row(key: string): { element: HTMLElement; charts: Chart[] } {
    const known = this.#rows.get(key);
    if (known) return known;
    const charts = this.#runs.map(() => new Chart());
    for (const chart of charts) this.#navigation.followPointer(chart.area);
    const row = { element: el("div", { className: "runs" }, ...charts.map(({ element }) => element)), charts };
    this.#rows.set(key, row);
    return row;
  }

  /** The style sheet decides whether two runs fit side by side, so a row is laid out and measured. */
  #chartWidth_px(): number {
    const cell = el("div");
    const probe = el("div", { className: "runs" }, cell, this.#runs.length > 1 && el("div"));
    this.element.append(probe);
    const width_px = cell.clientWidth;
    probe.remove();
    return width_px;
  }
}
