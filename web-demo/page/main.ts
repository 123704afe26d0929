// Opens inputs, and switches between the empty page, the progress bar, an error and the viewer.

import { byId, el, fill } from "./dom";
import { compileModule, embedded } from "./embedded";
import { installIntake } from "./intake";
import type { Options, Source, Span } from "./model";
import { optionsForm } from "./panels/options";
import { Run } from "./run";
import { installTheme } from "./theme";
import { type Actions, Viewer } from "./viewer";
import { WorkerClient, WorkerError } from "./worker-client";
import { localZone } from "./zone";

/** Given the runs that were just read, says which runs the page is to show. */
type Placement = (opened: Run[]) => Run[];

const page = {
  intake: byId("intake", HTMLElement),
  invitation: byId("invitation", HTMLElement),
  loading: byId("loading", HTMLElement),
  loadingName: byId("loading-name", HTMLElement),
  progress: byId("progress", HTMLProgressElement),
  problem: byId("problem", HTMLElement),
  viewer: byId("viewer", HTMLElement),
  back: byId("back", HTMLButtonElement),
  another: byId("another", HTMLButtonElement),
  compare: byId("compare", HTMLButtonElement),
};
const module = compileModule(byId("module", HTMLScriptElement));

let runs: Run[] = [];
let viewer: Viewer | undefined;
/** The workers that are still reading. */
let reading: WorkerClient[] = [];
/** A worker that has been started ahead of the first input. */
const warmWorkers: WorkerClient[] = [];
let mode: "open" | "compare" | "view" = "open";

function setMode(next: typeof mode): void {
  mode = next;
  const isViewing = mode === "view";
  page.intake.hidden = isViewing;
  page.viewer.hidden = page.another.hidden = page.compare.hidden = !isViewing;
  page.back.hidden = isViewing || runs.length === 0;
  page.problem.hidden = true;
  fill(
    page.invitation,
    mode === "compare" ? `Choose a run to compare with ${runs[0]?.name}` : "See what your GPUs did",
  );
}

function ask(next: typeof mode): void {
  setMode(next);
  byId("paste", HTMLTextAreaElement).focus();
}

function showProblem(title: string, error: unknown, remedy: HTMLElement | null = null): void {
  const message = error instanceof Error ? error.message : String(error);
  fill(page.problem, el("h2", {}, title), el("p", {}, message), remedy);
  page.problem.classList.toggle("question", remedy !== null);
  page.problem.hidden = false;
  page.problem.scrollIntoView({ block: "nearest" });
  remedy?.querySelector("input")?.focus();
}

const actions: Actions = {
  close: (run) => show(runs.filter((other) => other !== run)),
  reread: (run, options) =>
    void open([{ ...run.source, options }], (opened) => runs.flatMap((other) => (other === run ? opened : other))),
  split: ({ source }) =>
    void open(
      source.files.map((file) => ({ ...source, files: [file] })),
      (opened) => opened,
    ),
  fail: (error) => showProblem("Something went wrong", error),
};

function show(next: Run[], span: Span | null = null): void {
  viewer?.close();
  for (const run of runs) if (!next.includes(run)) run.worker.close();
  runs = next;
  document.title = `${runs.map(({ name }) => name).join(" and ")} · gpulse`;
  setMode("view");
  viewer = new Viewer(page.viewer, runs, actions, span);
  scrollTo(0, 0);
}

function stopReading(): void {
  for (const worker of reading) worker.close();
  reading = [];
  page.loading.hidden = true;
}

/** Reads each source in a worker of its own. What is on the page stays until all of them have been read. */
async function open(sources: Source[], place: Placement, spanOf?: (run: Run) => Span): Promise<void> {
  stopReading();
  const files = sources.flatMap((source) => source.files);
  const name = files.length === 1 ? (files[0]?.name ?? "") : `${files.length} files`;
  fill(page.loadingName, `Reading ${name}`);
  Object.assign(page.progress, { value: 0, max: sources.length });
  page.loading.hidden = false;
  page.problem.hidden = true;
  page.loading.scrollIntoView({ block: "nearest" });

  const shares = sources.map(() => 0);
  const opening = sources.map(async (source, n) => {
    const worker = warmWorkers.pop() ?? new WorkerClient();
    worker.onProgress = (share) => {
      shares[n] = share;
      page.progress.value = shares.reduce((sum, part) => sum + part);
    };
    reading.push(worker);
    return Run.open(worker, await module, source);
  });
  try {
    const opened = await Promise.all(opening);
    reading = [];
    page.loading.hidden = true;
    show(place(opened), opened[0] && spanOf?.(opened[0]));
  } catch (error) {
    stopReading();
    const options = sources[0]?.options;
    const retry = (options: Options): void =>
      void open(
        sources.map((source) => ({ ...source, options })),
        place,
        spanOf,
      );
    if (options && error instanceof WorkerError && error.needsColumns) {
      showProblem("Which columns does this log have?", error, optionsForm(options, true, retry));
    } else showProblem(`Cannot read ${name}`, error);
  }
}

function openFiles(files: File[]): void {
  const options = { columns: null, row_period_us: null, day_first: null, phases: null, zone: localZone() };
  const kept = mode === "compare" ? runs.slice(0, 1) : [];
  void open([{ files, options }], (opened) => [...kept, ...opened]);
}

async function warmUp(): Promise<void> {
  const compiled = await module;
  const worker = new WorkerClient();
  warmWorkers.push(worker);
  await worker.call("warmUp", compiled);
}

async function openEmbedded(): Promise<void> {
  const data = await embedded();
  if (!data) return warmUp();
  page.intake.hidden = true;
  const { sources, from_us, to_us } = data;
  const spanOf = ({ overview: { zero_us, span_s } }: Run): Span => ({
    from_s: from_us === null ? 0 : Math.max(0, (from_us - zero_us) / 1e6),
    to_s: to_us === null ? span_s : Math.min(span_s, (to_us - zero_us) / 1e6),
  });
  await open(sources, (opened) => opened, from_us === null && to_us === null ? undefined : spanOf);
  if (runs.length === 0) page.intake.hidden = false;
}

installTheme(byId("theme", HTMLButtonElement), () => viewer?.redraw());
installIntake(openFiles);
page.back.onclick = () => setMode("view");
page.another.onclick = () => ask("open");
page.compare.onclick = () => ask("compare");
byId("cancel", HTMLButtonElement).onclick = () => {
  stopReading();
  setMode(mode);
};
// `gpulse view` puts its data after this script.
addEventListener("DOMContentLoaded", () => openEmbedded().catch(actions.fail));
