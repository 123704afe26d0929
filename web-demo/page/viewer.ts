// The page for one run or two: lays out their panels, and keeps charts and reports in step with the span in view.

import { download, el, fill } from "./dom";
import type { Options, Span } from "./model";
import { comparison } from "./panels/comparison";
import { headline } from "./panels/headline";
import { holders } from "./panels/holders";
import { inputPanel } from "./panels/input";
import type { Panel } from "./panels/panel";
import { eventTable, gpuTable, phaseTable, processTable } from "./panels/tables";
import { type Run, stemOf } from "./run";
import { ChartSection } from "./timeline/section";

export interface Actions {
  close: (run: Run) => void;
  reread: (run: Run, options: Options) => void;
  split: (run: Run) => void;
  fail: (error: unknown) => void;
}

export class Viewer {
  readonly #root: HTMLElement;
  readonly #runs: Run[];
  readonly #actions: Actions;
  readonly #panels: Panel[] = [];
  readonly #charts: ChartSection | null;
  readonly #resizes: ResizeObserver;
  #stale = { frames: true, reports: true };
  #isRefreshing = false;

  constructor(root: HTMLElement, runs: Run[], actions: Actions, span: Span | null) {
    this.#root = root;
    this.#runs = runs;
    this.#actions = actions;
    const [first, second] = runs;
    runs.forEach((run, n) => {
      run.letter = second ? "AB".charAt(n) : "";
      run.report = run.whole;
    });
    const charted = runs.filter((run) => !run.isSnapshot && run.overview.metrics.length > 0);
    const changed = (moved: boolean): void => this.#invalidate(moved);
    this.#charts = charted.length > 0 ? new ChartSection(charted, { changed, saveCsv: () => this.#saveAll() }) : null;
    fill(
      root,
      this.#row((run) => headline(run, second ? () => actions.close(run) : null)),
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
    if (span && this.#charts) this.#charts.navigation.show(span);
    else void this.#refresh();
    // Last, so that the worker is making the frame meanwhile.
    for (const panel of this.#panels) panel.update();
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
      if (letter) panels[n]?.element.querySelector("h2")?.prepend(`${letter} · `);
    });
    return el("div", { className: "runs" }, ...panels.map((panel) => (panel ? this.#keep(panel) : el("div"))));
  }

  #inputPanel(run: Run): Panel {
    return inputPanel(run, {
      reread: (options) => this.#actions.reread(run, options),
      saveCsv: (input) => void this.#saveCsv(run, input),
      split: this.#runs.length === 1 && run.source.files.length === 2 ? () => this.#actions.split(run) : null,
    });
  }

  #spanOf(run: Run): Span | null {
    return run.isSnapshot ? null : (this.#charts?.navigation.zoomed ?? null);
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
      this.#actions.fail(error);
    }
    this.#isRefreshing = false;
    this.#root.ariaBusy = "false";
  }

  async #fetchReports(): Promise<void> {
    const fetching = this.#runs.map(async (run) => {
      const span = this.#spanOf(run);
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

  /** A CSV holds one file's samples, so for a job of many files the user is taken to their list. */
  #saveAll(): void {
    for (const run of this.#runs) {
      if (run.whole.summary.inputs.length === 1) void this.#saveCsv(run, 0);
      else this.#root.querySelector<HTMLElement>(`#input${run.letter} td button`)?.focus();
    }
  }

  async #saveCsv(run: Run, input: number): Promise<void> {
    try {
      const csv = await run.worker.call("csv", { input, span: this.#spanOf(run) });
      download(`${stemOf(run.whole.summary.inputs[input]?.name ?? "")}.csv`, csv);
    } catch (error) {
      this.#actions.fail(error);
    }
  }
}
