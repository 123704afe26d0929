// Switches between asking for input and viewing runs. Each switch is a step for the browser's Back and Forward.

import { byId, fill } from "./dom";

const WELCOME = "See what your GPUs did";

export interface Listener {
  hasRuns: () => boolean;
  changed: () => void;
}

export class Screens {
  readonly #intake = byId("intake", HTMLElement);
  readonly #viewer = byId("viewer", HTMLElement);
  readonly #listener: Listener;
  #isViewing = false;

  constructor(listener: Listener) {
    this.#listener = listener;
    addEventListener("popstate", ({ state }) => this.#switch(state === "view" && listener.hasRuns(), WELCOME));
  }

  get isViewing(): boolean {
    return this.#isViewing;
  }

  ask(invitation = WELCOME): void {
    this.#remember(false);
    this.#switch(false, invitation);
  }

  view(): void {
    this.#remember(true);
    this.#switch(true, WELCOME);
  }

  /** Shows neither, until the data that came with the page has been read. */
  wait(): void {
    this.#intake.hidden = true;
  }

  /** Shows the current screen, and moves the focus to its start. */
  restore(): void {
    const isViewing = this.#isViewing;
    this.#intake.hidden = isViewing;
    this.#viewer.hidden = byId("another", HTMLElement).hidden = byId("compare", HTMLElement).hidden = !isViewing;
    byId("back", HTMLElement).hidden = isViewing || !this.#listener.hasRuns();
    const box = byId("paste", HTMLTextAreaElement);
    (isViewing ? this.#viewer.querySelector<HTMLElement>(".run-name") : box)?.focus({ preventScroll: true });
  }

  #switch(isViewing: boolean, invitation: string): void {
    this.#isViewing = isViewing;
    fill(byId("invitation", HTMLElement), invitation);
    this.#listener.changed();
    this.restore();
    // A paste then replaces the text that is there.
    if (!isViewing) byId("paste", HTMLTextAreaElement).select();
  }

  #remember(isViewing: boolean): void {
    // In a frame, the history belongs to the page around it.
    if (isViewing === this.#isViewing || window !== top) return;
    const isFirstScreen = isViewing && this.#intake.hidden;
    history[isFirstScreen ? "replaceState" : "pushState"](isViewing ? "view" : "ask", "");
  }
}
