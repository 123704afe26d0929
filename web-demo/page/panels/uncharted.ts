// Says why a run has no charts, where nothing else on the page does.

import { el } from "../dom";
import { counted } from "../format";
import type { Run } from "../run";
import { inPageTerms } from "../wording";
import { card, type Panel } from "./panel";

function reasonForNoValues({ whole: { summary } }: Run): string {
  const { inputs, gpus } = summary;
  const [warning] = inputs.flatMap(({ warnings }) => warnings);
  if (warning) return `The input was read, and ${inPageTerms(warning)}.`;
  const isOfProcesses = inputs.every(({ format }) => format === "pmon" || format === "query-compute-apps");
  const where = gpus.length > 0 ? `its ${counted(gpus.length, "GPU")}` : "any GPU";
  return isOfProcesses
    ? `This log lists processes, and no process used ${where} while it ran.`
    : `The input has no value of ${where}.`;
}

export function uncharted(run: Run, isCharted: boolean): Panel | null {
  const hasValues = run.overview.metrics.length > 0;
  if (isCharted || (hasValues && run.isSnapshot)) return null;
  const reason = hasValues
    ? "It has no times, so it cannot share an axis with the other run. Give its spacing under Reading options."
    : reasonForNoValues(run);
  return { element: card("Nothing to chart", "", el("p", {}, reason)), update() {} };
}
