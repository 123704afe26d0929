// The form for what a log may leave unsaid.

import { el } from "../dom";
import type { Options } from "../model";

function field(title: string, hint: string, input: HTMLElement): HTMLElement {
  return el("label", {}, title, input, el("span", { className: "note" }, hint));
}

/** With `onlyColumns`, it asks for what a log without a header needs, and nothing else. */
export function optionsForm(
  options: Options,
  onlyColumns: boolean,
  submit: (options: Options) => void,
): HTMLFormElement {
  const columns = el("input", {
    type: "text",
    className: "code",
    value: options.columns ?? "",
    placeholder: "timestamp,index,utilization.gpu,memory.used,power.draw",
    required: onlyColumns,
    spellcheck: false,
    autocapitalize: "off",
  });
  const period_s = options.row_period_us === null ? "" : String(options.row_period_us / 1e6);
  const period = el("input", { type: "number", min: "0.000001", max: "86400", step: "any", value: period_s });
  const orders = [null, true, false];
  const dates = el("select", {}, ...["As the log shows", "Day first", "Month first"].map((text) => new Option(text)));
  dates.selectedIndex = orders.indexOf(options.day_first);
  const phases = el("input", { type: "file" });
  const form = el(
    "form",
    { className: "options" },
    field("Columns", "For a log with no header: the list that was given to --query-gpu, with commas between.", columns),
    !onlyColumns && field("Seconds between readings", "For a log with no times, as --row-period.", period),
    !onlyColumns && field("Dates", "For dates such as 01/02/2026, as --dates.", dates),
    !onlyColumns && field("Phases", "A CSV file of name,start_us,end_us, with times in Unix microseconds.", phases),
    el("button", { type: "submit", className: "primary" }, "Read again"),
  );
  form.onsubmit = async (event) => {
    event.preventDefault();
    submit({
      ...options,
      columns: columns.value.trim() || null,
      row_period_us: period.value === "" ? null : Math.round(period.valueAsNumber * 1e6),
      day_first: orders[dates.selectedIndex] ?? null,
      phases: (await phases.files?.[0]?.text()) ?? options.phases,
    });
  };
  return form;
}
