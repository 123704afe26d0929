// The page for one run or two: lays out their panels, and keeps charts and reports in step with the span in view.

import { download, el, fill } from "./dom";
import type { Source, Span } from "./model";
import { comparison } from "./panels/comparison";
import { headline } from "./panels/headline";
import { holders } from "./panels/holders";
import { inputPanel } from "./panels/input";
import type { Panel } from "./panels/panel";
import { eventTable, gpuTable, phaseTable, processTable } from "./panels/tables";
import { uncharted } from "./panels/uncharted";
import type { Run } from "./run";
import type { Navigation } from "./timeline/navigation";
import { ChartSection } from "./timeline/section";

export interface Actions {
  close: (run: Run) => void;
  reread: (run: Run, source: Source) => void;
  edit: (run: Run) => void;
  split: (run: Run) => void;
  fail: (title: string, error: unknown) => void;
}

/** A span in view, and whether its axis counts seconds or readings. */
export interface Zoom {
  span: Span;
  hasTimes: boolean;
}

/** The runs that have something to chart and can share one axis. */
function chartable(runs: Run[]): Run[] {
  const withLines = runs.filter((run) => !run.isSnapshot && run.overview.metrics.length > 0);
  const timed = withLines.filter(({ overview }) => overview.has_times);
  return timed.length > 0 ? timed : withLines;
}

export class Viewer {
  readonly #root: HTMLElement;
  readonly #runs: Run[];
  readonly #charted: Run[];
  readonly #actions: Actions;
  readonly #panels: Panel[] = [];
  readonly #charts: ChartSection | null;
  readonly #resizes: ResizeObserver;
  #stale = { frames: true, reports: true };
  #isRefreshing = false;

  constructor(root: HTMLElement, runs: Run[], actions: Actions, zoom: Zoom | null) {
    this.#root = root;
    this.#runs = runs;
    this.#actions = actions;
    const [first, second] = runs;
    runs.forEach((run, n) => {
      run.letter = second ? "AB".charAt(n) : "";
      run.report = run.whole;
    });
    const charted = chartable(runs);
    this.#charted = charted;
    const changed = (moved: boolean): void => this.#invalidate(moved);
    const saveCsv = (): void => {
      for (const run of charted) void this.#saveCsv(run, null);
    };
    this.#charts = charted.length > 0 ? new ChartSection(charted, { changed, saveCsv }) : null;
    fill(
      root,
      this.#row((run) =>
        headline(run, { close: second ? () => actions.close(run) : null, edit: () => actions.edit(run) }),
      ),
      this.#row((run) => uncharted(run, charted.includes(run))),
      this.#row(holders),
      first && second ? this.#keep(comparison(first, second)) : null,
      this.#charts?.element ?? null,
      this.#row((run) => processTable(run, () => changed(false))),
      this.#row(phaseTable),
      this.#row(gpuTable),
      this.#row(eventTable),
      this.#row((run) => this.#inputPanel(run)),
    );

    let width = root.clientWidth;
    this.#resizes = new ResizeObserver(() => {
      if (root.clientWidth > 0 && root.clientWidth !== width) changed(false);
      width = root.clientWidth;
    });
    this.#resizes.observe(root);
    if (zoom && zoom.hasTimes === this.#charts?.hasTimes) this.#charts.navigation.show(zoom.span);
    else void this.#refresh();
    // Last, so that the worker is making the frame meanwhile.
    for (const panel of this.#panels) panel.update();
  }

  get zoom(): Zoom | null {
    const span = this.#charts?.navigation.zoomed;
    return span ? { span, hasTimes: this.#charts?.hasTimes ?? false } : null;
  }

  redraw(): void {
    this.#charts?.draw();
  }

  close(): void {
    this.#resizes.disconnect();
    this.#charts?.close();
    this.#stale = { frames: false, reports: false };
  }

  #keep(panel: Panel): HTMLElement {
    this.#panels.push(panel);
    return panel.element;
  }

  /** One kind of panel for each run, side by side. */
  #row(make: (run: Run) => Panel | null): HTMLElement | null {
    const panels = this.#runs.map(make);
    if (!panels.some(Boolean)) return null;
    this.#runs.forEach(({ letter }, n) => {
      const element = panels[n]?.element;
      if (!letter || !element) return;
      element.querySelector("h2")?.prepend(`${letter} · `);
      element.ariaLabel &&= `${letter} · ${element.ariaLabel}`;
    });
    return el("div", { className: "runs" }, ...panels.map((panel) => (panel ? this.#keep(panel) : el("div"))));
  }

  #inputPanel(run: Run): Panel {
    return inputPanel(run, {
      reread: (source) => this.#actions.reread(run, source),
      saveCsv: (input) => void this.#saveCsv(run, input),
      split: this.#runs.length === 1 && run.source.files.length === 2 ? () => this.#actions.split(run) : null,
    });
  }

  #navigationOf(run: Run): Navigation | undefined {
    return this.#charted.includes(run) ? this.#charts?.navigation : undefined;
  }

  #invalidate(moved: boolean): void {
    this.#stale = { frames: true, reports: this.#stale.reports || moved };
    void this.#refresh();
  }

  /** Works until nothing is stale. Charts go first, and a span that was left in the meantime is never asked for. */
  async #refresh(): Promise<void> {
    if (this.#isRefreshing) return;
    this.#isRefreshing = true;
    this.#root.ariaBusy = "true";
    try {
      while (this.#stale.frames || this.#stale.reports) {
        const part = this.#stale.frames ? "frames" : "reports";
        this.#stale[part] = false;
        await (part === "frames" ? this.#charts?.fetch() : this.#fetchReports());
      }
    } catch (error) {
      this.#actions.fail("Cannot show this span", error);
    }
    this.#isRefreshing = false;
    this.#root.ariaBusy = "false";
  }

  async #fetchReports(): Promise<void> {
    const fetching = this.#runs.map(async (run) => {
      const span = this.#navigationOf(run)?.zoomed;
      run.report = span ? await run.worker.call("report", span) : run.whole;
    });
    await Promise.all(fetching);
    // Findings come and go above the charts, which must not slide from under the pointer.
    const top = (): number => this.#charts?.element.getBoundingClientRect().top ?? 0;
    const before = top();
    for (const panel of this.#panels) panel.update();
    if (scrollY > 0) scrollBy(0, top() - before);
    this.#charts?.showStatus();
  }

  /** Saves what is selected, or else what is in view: of one input, or of all. */
  async #saveCsv(run: Run, input: number | null): Promise<void> {
    const navigation = this.#navigationOf(run);
    const path = input === null ? undefined : (run.whole.summary.inputs[input]?.name ?? "");
    try {
      const csv = await run.worker.call("csv", { input, span: navigation?.selection ?? navigation?.zoomed ?? null });
      download(run.savedAs("csv", path), csv);
    } catch (error) {
      this.#actions.fail(`Cannot save ${run.name} as CSV`, error);
    }
  }
}
