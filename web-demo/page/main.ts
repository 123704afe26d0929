// Takes what the user gives, has it read, and shows the runs or the problem.

import { byId } from "./dom";
import { compileModule, embedded } from "./embedded";
import { Intake } from "./intake";
import type { Source, Span } from "./model";
import { Problem } from "./problem";
import { Reader } from "./reader";
import type { Run } from "./run";
import { Screens } from "./screens";
import { installTheme } from "./theme";
import { type Actions, Viewer, type Zoom } from "./viewer";
import { localZone } from "./zone";

/** Says what the page is to show, given the runs that were just read. */
type Placement = (opened: Run[]) => { runs: Run[]; zoom: Zoom | null };

/** What becomes of the next input. */
interface Purpose {
  place: Placement;
  /** The source whose text is being edited. Its reading options carry over. */
  edited?: Source;
}

const OPEN: Purpose = { place: (opened) => ({ runs: opened, zoom: null }) };

let runs: Run[] = [];
let viewer: Viewer | undefined;
let purpose = OPEN;

const reader = new Reader(compileModule(byId("module", HTMLScriptElement)), () => screens.restore());
const problem = new Problem(() => screens.restore());
const intake = new Intake({ open: take, refuse: (name, reason) => problem.show(`Cannot read ${name}`, reason) });
const screens = new Screens({
  hasRuns: () => runs.length > 0,
  changed() {
    purpose = OPEN;
    problem.hide();
  },
});

const actions: Actions = {
  close: (run) => show(replacing(run)([])),
  reread: (run, source) => void open([source], replacing(run)),
  edit: (run) => edit(run.source, replacing(run)),
  split: (run) =>
    void open(
      run.source.files.map((file) => ({ ...run.source, files: [file] })),
      replacing(run),
    ),
  fail: (title, error) => problem.show(title, error),
};

function replacing(run: Run): Placement {
  return (opened) => ({ runs: runs.flatMap((other) => (other === run ? opened : other)), zoom: viewer?.zoom ?? null });
}

function show(next: ReturnType<Placement>): void {
  viewer?.close();
  for (const run of runs) if (!next.runs.includes(run)) run.worker.close();
  runs = next.runs;
  document.title = `${runs.map(({ name }) => name).join(" and ")} · gpulse`;
  screens.view();
  viewer = new Viewer(byId("viewer", HTMLElement), runs, actions, next.zoom);
  scrollTo(0, 0);
  screens.restore();
}

/** What is on the page stays until all the sources have been read. */
async function open(sources: Source[], place: Placement): Promise<void> {
  problem.hide();
  const outcome = await reader.read(sources);
  if (Array.isArray(outcome)) return show(place(outcome));
  const { source, error } = outcome;
  const retry = (changed: Source): void => void open(sources.with(sources.indexOf(source), changed), place);
  screens.restore();
  problem.ofSource(source, error, { retry, edit: screens.isViewing ? () => edit(source, place) : null });
}

function take(files: File[], text: string | null): void {
  const options = { columns: null, row_period_us: null, day_first: null, one_machine: null, zone: localZone() };
  const before = text !== null && purpose.edited;
  void open([{ options, phases: null, cells: null, ...before, files, text }], purpose.place);
}

function edit(source: Source, place: Placement): void {
  screens.ask("Edit the text");
  purpose = { place, edited: source };
  intake.edit(source.text ?? "");
}

function compare(): void {
  screens.ask(`Choose a run to compare with ${runs[0]?.name}`);
  purpose = { place: (opened) => ({ runs: [...runs.slice(0, 1), ...opened], zoom: viewer?.zoom ?? null }) };
}

async function openEmbedded(): Promise<void> {
  const data = await embedded();
  if (!data) return reader.warmUp();
  screens.wait();
  const { sources, from_us, to_us } = data;
  const spanOf = ({ overview: { zero_us, span_s } }: Run): Span => ({
    from_s: from_us === null ? 0 : Math.max(0, (from_us - zero_us) / 1e6),
    to_s: to_us === null ? span_s : Math.min(span_s, (to_us - zero_us) / 1e6),
  });
  await open(sources, (opened) => {
    const first = from_us === null && to_us === null ? undefined : opened[0];
    return { runs: opened, zoom: first ? { span: spanOf(first), hasTimes: true } : null };
  });
}

installTheme(byId("theme", HTMLButtonElement), () => viewer?.redraw());
byId("back", HTMLButtonElement).onclick = () => screens.view();
byId("another", HTMLButtonElement).onclick = () => screens.ask();
byId("compare", HTMLButtonElement).onclick = compare;
// `gpulse view` puts its data after this script.
addEventListener("DOMContentLoaded", () => openEmbedded().catch((error) => actions.fail("Cannot open it", error)));
