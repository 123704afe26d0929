// The card above the page that holds an error, or a question whose answer would make a file readable.

import { button, byId, type Child, el, fill } from "./dom";
import { nameOf, type Source } from "./model";
import { optionsForm } from "./panels/options";
import { inPageTerms } from "./wording";
import { WorkerError } from "./worker-client";

export interface Remedies {
  retry: (source: Source) => void;
  /** Given where the box for pasted text is out of sight. */
  edit: (() => void) | null;
}

export class Problem {
  readonly #card = byId("problem", HTMLElement);
  readonly #dismissed: () => void;

  constructor(dismissed: () => void) {
    this.#dismissed = dismissed;
    this.#card.onkeydown = ({ key }) => {
      if (key === "Escape") this.#dismiss();
    };
  }

  hide(): void {
    this.#card.hidden = true;
  }

  show(title: string, error: unknown, form: HTMLElement | null = null, ...buttons: Child[]): void {
    const message = inPageTerms(error instanceof Error ? error.message : String(error));
    const dismiss = button(form ? "Cancel" : "Dismiss", () => this.#dismiss());
    const choices = form?.querySelector(".choices") ?? el("div", { className: "choices" });
    fill(choices, ...choices.children, ...buttons, dismiss);
    fill(this.#card, el("h2", {}, title), el("p", {}, message), form ?? choices);
    this.#card.classList.toggle("question", form !== null);
    this.#card.hidden = false;
    this.#card.scrollIntoView({ block: "nearest" });
    (form?.querySelector<HTMLElement>(".field > :is(input, select)") ?? dismiss).focus({ preventScroll: true });
  }

  /** Says why a source cannot be read, and asks for what would mend that. */
  ofSource(source: Source, error: unknown, { retry, edit }: Remedies): void {
    const { file = null, question = null } = error instanceof WorkerError ? error.failure : {};
    const name = file ?? nameOf(source.files);
    const editor = source.text !== null && edit && button("Edit text", edit);
    if (question?.about === "columns") {
      const { header, row } = question;
      const cells = row.length > 0 ? { header, row, understood: [] } : source.cells;
      this.show(`Which columns does ${name} have?`, error, optionsForm({ ...source, cells }, retry, "columns"), editor);
    } else if (question) {
      this.show(`In which order are the dates of ${name}?`, error, optionsForm(source, retry, "dates"), editor);
    } else this.show(`Cannot read ${name}`, error, null, editor);
  }

  #dismiss(): void {
    this.hide();
    this.#dismissed();
  }
}
