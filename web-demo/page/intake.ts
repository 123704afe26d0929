// The ways in: paste, drop, pick a file, or take an example.

import { byId } from "./dom";
import { blobOf } from "./embedded";

function isEditing(target: EventTarget | null): boolean {
  return target instanceof HTMLInputElement;
}

function pasted(text: string): File[] {
  return text.trim() === "" ? [] : [new File([text], "pasted text")];
}

/** Calls `open` with the files whenever the user gives some. */
export function installIntake(open: (files: File[]) => void): void {
  const offer = (files: File[]): void => {
    if (files.length > 0) open(files);
  };
  const carried = (data: DataTransfer | null): File[] =>
    data?.files.length ? [...data.files] : pasted(data?.getData("text/plain") ?? "");

  // Pasted text never enters the box, since laying out megabytes of it would freeze the page.
  document.addEventListener("paste", (event) => {
    if (isEditing(event.target)) return;
    event.preventDefault();
    offer(carried(event.clipboardData));
  });
  // Some phone keyboards insert their clipboard without a paste event.
  const box = byId("paste", HTMLTextAreaElement);
  box.oninput = () => {
    if (!box.value.trim().includes("\n")) return;
    offer(pasted(box.value));
    box.value = "";
  };

  const picker = byId("picker", HTMLInputElement);
  byId("pick", HTMLButtonElement).onclick = () => picker.click();
  picker.onchange = () => {
    offer([...(picker.files ?? [])]);
    picker.value = "";
  };

  for (const example of document.querySelectorAll<HTMLButtonElement>("button[data-example]")) {
    const name = example.dataset.example ?? "";
    example.onclick = async () => offer([new File([await blobOf(byId(name, HTMLScriptElement))], name)]);
  }
  installDrop((data) => offer(carried(data)));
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
