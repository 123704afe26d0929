// The switches above the charts.

import { button, el, swatch, toggle } from "../dom";
import { titleOf } from "../metrics";
import type { Metric } from "../model";
import type { Run } from "../run";
import { seriesColour } from "../theme";
import type { Navigation } from "./navigation";

/** More rows than this would be too many to read, or to draw quickly. */
const MAX_GPUS_AT_ONCE = 64;

function setIn<Item>(set: Set<Item>, item: Item, present: boolean): void {
  if (present) set.add(item);
  else set.delete(item);
}

function chips(label: string, ...content: (HTMLElement | false)[]): HTMLElement {
  return el(
    "div",
    { className: "chips", role: "group", ariaLabel: label },
    el("span", { className: "note" }, label),
    ...content,
  );
}

/** They are the legend too. */
export function gpuSwitches(run: Run, onChange: () => void): HTMLElement {
  const { gpus } = run.overview;
  const switches = gpus.map(({ label, name }, index) => {
    const flip = (on: boolean): void => {
      setIn(run.shownGpus, index, on);
      onChange();
    };
    const chip = toggle(run.shownGpus.has(index), flip, swatch(seriesColour(index)), label);
    chip.title = name ?? "";
    return chip;
  });
  const setAll = (on: boolean) => (): void => {
    switches.forEach((chip, index) => {
      setIn(run.shownGpus, index, on);
      chip.ariaPressed = String(on);
    });
    onChange();
  };
  return chips(
    `GPUs ${run.letter}`.trim(),
    gpus.length > 2 && gpus.length <= MAX_GPUS_AT_ONCE && button("All", setAll(true), { className: "chip" }),
    gpus.length > 2 && button("None", setAll(false), { className: "chip" }),
    ...switches,
  );
}

/** Those that are off at first are folded away, since a recording has some twenty. */
export function metricSwitches(metrics: Metric[], shown: Set<string>, onChange: () => void): HTMLElement {
  const switches = metrics.map(({ name, description }) => {
    const flip = (on: boolean): void => {
      setIn(shown, name, on);
      onChange();
    };
    return Object.assign(toggle(shown.has(name), flip, titleOf(name)), {
      title: description,
      hidden: !shown.has(name),
    });
  });
  const folded = switches.filter(({ hidden }) => hidden);
  const unfold = (): void => {
    for (const chip of folded) chip.hidden = false;
    folded[0]?.focus();
    more.remove();
  };
  const more = button(`${folded.length} more…`, unfold, { className: "chip" });
  return chips("Charts", ...switches, folded.length > 0 && more);
}

export function zoomButtons(navigation: Navigation): HTMLElement[] {
  const named = (symbol: string, name: string, action: () => void): HTMLElement =>
    button(symbol, action, { ariaLabel: name, title: name });
  return [
    named("←", "Earlier", () => navigation.pan(-0.5)),
    named("→", "Later", () => navigation.pan(0.5)),
    named("+", "Zoom in", () => navigation.zoom(0.5)),
    named("−", "Zoom out", () => navigation.zoom(2)),
    button("Whole run", () => navigation.reset()),
  ];
}

export function saveButton(format: string, onclick: () => void): HTMLElement {
  const label = [el("span", { className: "if-wide" }, "Save "), format];
  return el("button", { type: "button", ariaLabel: `Save ${format}`, onclick }, ...label);
}
