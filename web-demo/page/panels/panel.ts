import { type Child, el } from "../dom";

/** A part of the page that shows a report. */
export interface Panel {
  element: HTMLElement;
  /** Shows the report on the span that is now in view. */
  update: () => void;
}

export function card(title: string, note: string, ...content: Child[]): HTMLElement {
  const heading = el("div", { className: "row" }, el("h2", {}, title), el("span", { className: "note" }, note));
  return el("section", { className: "card stack", ariaLabel: title }, heading, ...content);
}
