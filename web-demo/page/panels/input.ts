// What was read and what was not, and the report as the command line prints it.

import { button, el, fill } from "../dom";
import { counted } from "../format";
import type { Source } from "../model";
import type { Run } from "../run";
import type { Input } from "../summary";
import { inPageTerms } from "../wording";
import { unknownColumns } from "./columns";
import { formatName } from "./headline";
import { optionsForm } from "./options";
import { card, type Panel } from "./panel";
import { Table } from "./table";

type Skipped = Input["first_skipped"][number];

/** A job may have a thousand files. This many have their warnings listed, and the table counts those of all. */
const DETAILED_INPUTS = 20;

export interface InputActions {
  reread: (source: Source) => void;
  saveCsv: (input: number) => void;
  /** Given where the run is two files, which may have been meant as two runs. */
  split: (() => void) | null;
}

function warningsOf({ name, format, skipped, first_skipped, warnings }: Input): HTMLElement {
  const table = new Table<Skipped>("Skipped lines", [
    { title: "Line", value: ({ number }) => number },
    { title: "Reason", isText: true, value: ({ reason }) => inPageTerms(reason) },
    { title: "Text", isText: true, value: ({ text }) => text, cell: ({ text }) => el("code", {}, text) },
  ]);
  table.show(first_skipped);
  const count = counted(skipped, format === "recording" ? "damaged chunk" : "line");
  const listed =
    first_skipped.length > 0 && first_skipped.length < skipped ? `; the first ${first_skipped.length} are below` : "";
  return el(
    "div",
    { className: "skipped" },
    el("h3", {}, name ?? ""),
    skipped > 0 && format !== "unreadable" && el("p", {}, `Skipped ${count}${listed}.`),
    ...warnings.map((warning) => el("p", {}, inPageTerms(warning))),
    first_skipped.length > 0 && table.element,
  );
}

function files(inputs: Input[], saveCsv: (input: number) => void): HTMLElement {
  const table = new Table<Input>("Files", [
    { title: "File", isText: true, value: ({ name }) => name },
    { title: "Format", isText: true, value: formatName },
    { title: "Skipped", value: ({ skipped }) => skipped },
    { title: "Export", value: () => "", cell: (input) => button("Save CSV", () => saveCsv(inputs.indexOf(input))) },
  ]);
  table.show(inputs);
  return table.element;
}

export function inputPanel(run: Run, { reread, saveCsv, split }: InputActions): Panel {
  const { inputs } = run.whole.summary;
  const troubled = inputs.filter(({ skipped, warnings }) => skipped > 0 || warnings.length > 0);
  const unknown = unknownColumns(inputs);
  const text = el("pre", { className: "scroll", tabIndex: 0 });
  const element = card(
    "Input",
    "",
    files(inputs, saveCsv),
    split && el("p", {}, "These two files are shown as one job. ", button("Compare them instead", split)),
    ...troubled.slice(0, DETAILED_INPUTS).map(warningsOf),
    el(
      "details",
      { open: run.lacksTimes || unknown !== null || run.source.phases !== null },
      el("summary", {}, "Reading options"),
      optionsForm({ ...run.source, cells: run.source.cells ?? unknown }, reread),
    ),
    el("details", {}, el("summary", {}, "The report as text"), text),
  );
  Object.assign(element, { id: `input${run.letter}`, tabIndex: -1 });
  return { element, update: () => fill(text, run.report.text) };
}
