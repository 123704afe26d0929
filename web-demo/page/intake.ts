// The ways in: type, paste, drop, pick a file, or take an example.

import { byId } from "./dom";
import { blobOf } from "./embedded";

/** Laying out more text than this would freeze the page, so it is read without entering the box. */
const MAX_BOX_CHARACTERS = 1_000_000;
const PASTED = "pasted text";

export interface Listener {
  /** `text` is what the box holds, if the input came from there. */
  open: (files: File[], text: string | null) => void;
  refuse: (name: string, reason: string) => void;
}

export class Intake {
  readonly #box = byId("paste", HTMLTextAreaElement);
  readonly #listener: Listener;

  constructor(listener: Listener) {
    this.#listener = listener;
    document.addEventListener("paste", (event) => {
      if (this.#isEdit(event)) return;
      event.preventDefault();
      this.#take(event.clipboardData);
    });
    byId("typed", HTMLFormElement).onsubmit = (event) => {
      event.preventDefault();
      this.#read(this.#box.value);
    };
    this.#box.onkeydown = ({ key, ctrlKey, metaKey }) => {
      if (key === "Enter" && (ctrlKey || metaKey)) this.#box.form?.requestSubmit();
    };

    const picker = byId("picker", HTMLInputElement);
    byId("pick", HTMLButtonElement).onclick = () => picker.click();
    picker.onchange = () => {
      if (picker.files?.length) listener.open([...picker.files], null);
      picker.value = "";
    };
    for (const example of document.querySelectorAll<HTMLButtonElement>("button[data-example]")) {
      const name = example.dataset.example ?? "";
      example.onclick = async () =>
        listener.open([new File([await blobOf(byId(name, HTMLScriptElement))], name)], null);
    }
    installDrop((data) => this.#take(data));
  }

  edit(text: string): void {
    this.#box.value = text;
    this.#box.setSelectionRange(0, 0);
  }

  /** Whether a paste adds to some text, and so is no new log. */
  #isEdit({ target, clipboardData }: ClipboardEvent): boolean {
    const text = clipboardData?.getData("text/plain") ?? "";
    if (target instanceof HTMLInputElement) return /^(text|number)$/.test(target.type) && !text.trim().includes("\n");
    const { value, selectionStart, selectionEnd } = this.#box;
    const kept = value.slice(0, selectionStart) + value.slice(selectionEnd);
    return target === this.#box && kept.trim() !== "" && text !== "" && text.length <= MAX_BOX_CHARACTERS;
  }

  #take(data: DataTransfer | null): void {
    if (!data) return;
    const [files, text] = [[...data.files], data.getData("text/plain")];
    const folder = [...data.items].map((item) => item.webkitGetAsEntry()).find((entry) => entry?.isDirectory);
    // A spreadsheet copies its cells both as text and as a picture.
    const isText = text.trim() !== "" && files.every(({ type }) => type.startsWith("image/"));
    if (folder) this.#listener.refuse(folder.name, "It is a folder. Open it, and drop the files that are in it.");
    else if (isText) this.#read(text);
    else if (files.length > 0) this.#listener.open(files, null);
  }

  #read(text: string): void {
    const fits = text.length <= MAX_BOX_CHARACTERS;
    if (fits && text !== this.#box.value) this.#box.value = text;
    this.#listener.open([new File([text], PASTED)], fits ? text : null);
  }
}

function installDrop(take: (data: DataTransfer | null) => void): void {
  const highlight = (on: boolean): void => void document.body.classList.toggle("dropping", on);
  // Text that is dragged from one part of the page to another is not a log.
  let fromHere = false;
  document.ondragstart = () => {
    fromHere = true;
  };
  document.ondragend = () => {
    fromHere = false;
  };
  document.ondragover = (event) => {
    if (fromHere) return;
    event.preventDefault();
    highlight(true);
  };
  document.ondragleave = () => highlight(false);
  document.ondrop = (event) => {
    if (fromHere) return;
    event.preventDefault();
    highlight(false);
    take(event.dataTransfer);
  };
}
