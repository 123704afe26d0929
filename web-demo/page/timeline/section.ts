// The card with the charts: their switches, the line that says what is in view, and the timeline itself.

import { download, el, fill, toggle } from "../dom";
import { quantity, timestamp } from "../format";
import { inOrder, usual } from "../metrics";
import type { Metric, Span } from "../model";
import type { Run } from "../run";
import { seriesColour } from "../theme";
import { gpuSwitches, metricSwitches, saveButton, zoomButtons } from "./controls";
import { Navigation } from "./navigation";
import { toPng } from "./png";
import { coversSeveralDays, lengthLabel, spanLabel, type TimeAxis, timeLabel } from "./scale";
import { Timeline } from "./timeline";

/** More lines than this hide each other when they are overlaid. */
const MAX_OVERLAID = 2;
/** A run that is longer than this is easier to read by the time of day. */
const CLOCK_FROM_S = 3600;
const KEYS =
  "Drag to zoom, double-click to see everything. Keys: ← → move the cursor, with Shift they select and Enter zooms; " +
  "+ − zoom; [ ] pan; 0 shows everything.";

export interface ChartActions {
  /** The charts need new frames and, if `moved`, the reports are out of date as well. */
  changed: (moved: boolean) => void;
  saveCsv: () => void;
}

export class ChartSection {
  readonly element: HTMLElement;
  readonly navigation: Navigation;
  readonly #runs: Run[];
  readonly #timeline: Timeline;
  readonly #metrics: Metric[];
  readonly #shownMetrics: Set<string>;
  readonly #status = el("div", { className: "status" });
  readonly #spoken = el("div", { className: "unseen", role: "status" });
  /** The axis by the time of day, which only a single run with dates has. */
  readonly #clock: TimeAxis | null;
  readonly #hasDays: boolean;
  #byClock: boolean;
  #inRows: boolean;

  constructor(runs: Run[], { changed, saveCsv }: ChartActions) {
    this.#runs = runs;
    const length_s = Math.max(...runs.map(({ overview }) => overview.span_s));
    this.navigation = new Navigation(length_s, this.hasTimes ? 0.001 : 2, {
      moved: () => changed(true),
      pointed: (announce) => this.#point(announce),
    });
    this.#timeline = new Timeline(runs, this.navigation);
    this.#metrics = inOrder(runs.flatMap(({ overview }) => overview.metrics));
    this.#shownMetrics = usual(this.#metrics);
    this.#inRows = runs.some(({ shownGpus }) => shownGpus.size > MAX_OVERLAID);
    const [first, second] = runs;
    const origin_us = !second && first?.overview.has_dates ? first.overview.zero_us : null;
    this.#clock =
      first && origin_us !== null ? { kind: "clock", start_s: origin_us / 1e6, zone: first.source.options.zone } : null;
    this.#hasDays = this.#clock !== null && coversSeveralDays(this.#clock, length_s);
    this.#byClock = length_s > CLOCK_FROM_S;

    const refetch = (): void => changed(false);
    const savers = [saveButton("CSV", saveCsv), saveButton("PNG", () => this.#savePng())];
    this.element = el(
      "section",
      { className: "card stack charts", ariaLabel: "Timeline" },
      el("div", { className: "row toolbar" }, this.#status, ...zoomButtons(this.navigation), ...savers),
      el("div", { className: "runs" }, ...runs.map((run) => gpuSwitches(run, refetch))),
      el(
        "div",
        { className: "row" },
        metricSwitches(this.#metrics, this.#shownMetrics, refetch),
        ...this.#layoutSwitches(),
      ),
      this.#timeline.element,
      el("p", { className: "note", id: "keys" }, KEYS),
      this.#spoken,
    );
  }

  /** Gets and draws the frames for what is now in view. */
  async fetch(): Promise<void> {
    const columns = Math.min(4096, Math.round(this.#timeline.areaWidth_px));
    const fetching = this.#runs.map(async (run) => {
      run.frame = await run.fetchFrame(this.navigation.span, columns, this.#chosenMetrics);
    });
    await Promise.all(fetching);
    this.draw();
  }

  draw(): void {
    this.#timeline.draw({ metrics: this.#chosenMetrics, inRows: this.#inRows, axis: this.#axis });
    this.#point(false);
  }

  close(): void {
    this.#timeline.close();
  }

  /** Says what is in view and what it cost, or where the cursor is. It stays in sight above the charts. */
  showStatus(): void {
    const { cursor_s, selection, span, zoomed } = this.navigation;
    const at = (time_s: number): string => timeLabel(this.#axis, time_s, this.#step_s);
    const shown = selection ?? span;
    const title = selection || zoomed ? this.#spanLabel(shown) : "Whole run";
    const energies = this.#runs.flatMap(({ letter, report }) =>
      selection || report.summary.energy_j === null ? [] : `${letter} ${quantity(report.summary.energy_j, "J")}`.trim(),
    );
    const cursor = cursor_s !== null && !selection && `cursor at ${at(cursor_s)}${this.#dateAt(cursor_s)}`;
    const details = [lengthLabel(this.#axis, shown), ...energies, cursor].filter(Boolean).join(" · ");
    fill(this.#status, el("b", {}, title), " ", el("span", { className: "note" }, details));
  }

  get hasTimes(): boolean {
    return this.#runs.some(({ overview }) => overview.has_times);
  }

  get #axis(): TimeAxis {
    return (this.#byClock && this.#clock) || { kind: this.hasTimes ? "elapsed" : "rows" };
  }

  /** How finely times are told apart in words. */
  get #step_s(): number {
    return (this.navigation.span.to_s - this.navigation.span.from_s) / 500;
  }

  #spanLabel(span: Span): string {
    return spanLabel(this.#axis, span, this.#step_s, this.#hasDays);
  }

  get #chosenMetrics(): Metric[] {
    return this.#metrics.filter(({ name }) => this.#shownMetrics.has(name));
  }

  #dateAt(at_s: number): string {
    return this.#clock?.kind === "clock" ? ` (${timestamp(this.#clock.start_s + at_s, this.#clock.zone)})` : "";
  }

  #layoutSwitches(): (HTMLElement | false)[] {
    const inRows = toggle(
      this.#inRows,
      (on) => {
        this.#inRows = on;
        this.draw();
      },
      "A row for each GPU",
    );
    const byClock = toggle(
      this.#byClock,
      (on) => {
        this.#byClock = on;
        this.draw();
      },
      "Time of day",
    );
    const hasSeveral = this.#runs.some(({ overview }) => overview.gpus.length > 1);
    return [el("span", { className: "spacer" }), hasSeveral && inRows, this.#clock !== null && byClock];
  }

  #point(announce: boolean): void {
    const readings = this.#timeline.point();
    this.showStatus();
    if (announce) fill(this.#spoken, `${this.#status.textContent}. ${readings}`);
  }

  async #savePng(): Promise<void> {
    const headings = this.#runs.map((run) => ({
      title: run.letter ? `${run.letter} · ${run.name}` : run.name,
      note: [
        run.whole.summary.replay && "replay",
        this.#spanLabel(this.navigation.span),
        run.report.summary.energy_j !== null && quantity(run.report.summary.energy_j, "J"),
      ]
        .filter(Boolean)
        .join(" · "),
      legend: [...run.shownGpus]
        .sort((a, b) => a - b)
        .map((gpu) => ({ colour: seriesColour(gpu), label: run.gpuLabel(gpu) })),
    }));
    download(this.#runs[0]?.savedAs("png") ?? "", await toPng(headings, this.#timeline.charts));
  }
}
