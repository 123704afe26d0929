// Elements are built from nodes and strings, never from markup, so text from a log can only ever be text.

export type Child = Node | string | null | false;

type Properties<Tag extends keyof HTMLElementTagNameMap> = Partial<
  Omit<HTMLElementTagNameMap[Tag], "innerHTML" | "outerHTML" | "style">
>;

export function el<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Properties<Tag> = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const element = Object.assign(document.createElement(tag), properties);
  fill(element, ...children);
  return element;
}

/** Replaces an element's children, leaving out those that are `null` or `false`. */
export function fill(parent: Element, ...children: Child[]): void {
  parent.replaceChildren(...children.filter((child) => child !== null && child !== false));
}

/** An element of `index.html`. */
export function byId<Type extends HTMLElement>(id: string, type: new () => Type): Type {
  const element = document.getElementById(id);
  if (!(element instanceof type)) throw new Error(`the page has no ${type.name} with the id ${id}`);
  return element;
}

export function button(label: string, onclick: () => void, properties: Properties<"button"> = {}): HTMLButtonElement {
  return el("button", { type: "button", onclick, ...properties }, label);
}

/** A button that stays pressed. */
export function toggle(pressed: boolean, onChange: (pressed: boolean) => void, ...label: Child[]): HTMLButtonElement {
  const chip = el("button", { type: "button", className: "chip", ariaPressed: String(pressed) }, ...label);
  chip.onclick = () => {
    const now = chip.ariaPressed !== "true";
    chip.ariaPressed = String(now);
    onChange(now);
  };
  return chip;
}

export function swatch(colour: string): HTMLElement {
  const element = el("span", { className: "swatch" });
  element.style.background = colour;
  return element;
}

export function download(name: string, content: Blob): void {
  const href = URL.createObjectURL(content);
  el("a", { href, download: name }).click();
  // The browser reads the blob some time after the click.
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
