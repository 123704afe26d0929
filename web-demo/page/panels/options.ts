// The form for what a log may leave unsaid.

import { button, type Child, el, fill } from "../dom";
import type { Source } from "../model";
import { columnChooser } from "./columns";

/** One part of the form, and how it changes a source. */
interface Field {
  elements: Child[];
  apply: (source: Source) => Partial<Source>;
}

function labelled(title: string, hint: string, input: HTMLElement): HTMLElement {
  return el("label", { className: "field" }, title, input, el("span", { className: "note" }, hint));
}

function columns({ options, cells }: Source, isRequired: boolean): Field {
  const input = el("input", {
    type: "text",
    className: "code",
    value: options.columns ?? "",
    placeholder: "timestamp,index,utilization.gpu,memory.used,power.draw",
    required: isRequired,
    spellcheck: false,
    autocapitalize: "off",
  });
  const hint = `${cells ? "Choose above, or type" : "For a log with no header:"} nvidia-smi's name for each column, with commas between.`;
  return {
    elements: [cells && columnChooser(cells, input), labelled("Columns", hint, input)],
    apply: ({ options }) => ({ options: { ...options, columns: input.value.trim() || null } }),
  };
}

function period({ options: { row_period_us } }: Source): Field {
  const value = row_period_us === null ? "" : String(row_period_us / 1e6);
  const input = el("input", { type: "number", min: "0.000001", max: "86400", step: "any", value });
  return {
    elements: [labelled("Seconds between readings", "For a log with no times.", input)],
    apply: ({ options }) => ({
      options: { ...options, row_period_us: input.value === "" ? null : Math.round(input.valueAsNumber * 1e6) },
    }),
  };
}

/** `answers` are the words for no answer, for yes and for no. */
function choice(
  source: Source,
  key: "day_first" | "one_machine",
  title: string,
  hint: string,
  answers: string[],
): Field {
  const values = [null, true, false];
  const select = el("select", {}, ...answers.map((text) => new Option(text)));
  select.selectedIndex = values.indexOf(source.options[key]);
  return {
    elements: [labelled(title, hint, select)],
    apply: ({ options }) => ({ options: { ...options, [key]: values[select.selectedIndex] ?? null } }),
  };
}

function dates(source: Source): Field {
  const answers = ["As the log shows", "Day first", "Month first"];
  return choice(source, "day_first", "Dates", "For dates such as 01/02/2026.", answers);
}

function machines(source: Source): Field {
  const answers = ["As the logs suggest", "One machine", "Separate machines"];
  return choice(source, "one_machine", "Machines", "For several logs that name no host.", answers);
}

function phases(source: Source): Field {
  let file = source.phases;
  const input = el("input", { type: "file" });
  const chosen = el("p", { hidden: true });
  const choose = (next: File | null): void => {
    file = next;
    chosen.hidden = file === null;
    fill(chosen, `Phases from ${file?.name} `, button("Remove", remove, { ariaLabel: "Remove the phases" }));
  };
  const remove = (): void => {
    input.value = "";
    input.focus();
    choose(null);
  };
  input.onchange = () => choose(input.files?.[0] ?? file);
  choose(file);
  const hint = "A CSV file of name,start_us,end_us, with times in Unix microseconds.";
  return { elements: [labelled("Phases", hint, input), chosen], apply: () => ({ phases: file }) };
}

function fieldsOf(source: Source, only?: "columns" | "dates"): Field[] {
  if (only) return [only === "dates" ? dates(source) : columns(source, true)];
  const ofMany = source.files.length > 1 ? [machines(source)] : [];
  return [columns(source, false), period(source), dates(source), ...ofMany, phases(source)];
}

/** With `only`, it asks that one question. */
export function optionsForm(source: Source, submit: (source: Source) => void, only?: "columns" | "dates"): HTMLElement {
  const fields = fieldsOf(source, only);
  const form = el(
    "form",
    { className: "options" },
    ...fields.flatMap(({ elements }) => elements),
    el("div", { className: "choices" }, el("button", { type: "submit", className: "primary" }, "Read again")),
  );
  form.onsubmit = (event) => {
    event.preventDefault();
    submit(fields.reduce((changed, { apply }) => Object.assign(changed, apply(changed)), { ...source }));
  };
  return form;
}
