// Light and dark. The colours themselves are in styles/colours.css.

const COLOURS = 8;
const prefersDark = matchMedia("(prefers-color-scheme: dark)");

/** The `n`th colour for series, as a CSS value that follows the theme. */
export function seriesColour(n: number): string {
  return `var(--series-${n % COLOURS})`;
}

/** A `var(--name)` as a canvas needs it. */
export function resolve(colour: string): string {
  return getComputedStyle(document.documentElement).getPropertyValue(colour.slice("var(".length, -1)).trim();
}

export function canvasFont(size_px: number, weight = 400): string {
  return `${weight} ${size_px}px ${getComputedStyle(document.body).fontFamily}`;
}

/** Follows the system's theme, which `control` flips. */
export function installTheme(control: HTMLButtonElement, onChange: () => void): void {
  const apply = (dark: boolean): void => {
    document.documentElement.classList.toggle("dark", dark);
    control.textContent = dark ? "Light" : "Dark";
    onChange();
  };
  control.onclick = () => apply(!document.documentElement.classList.contains("dark"));
  prefersDark.onchange = () => apply(prefersDark.matches);
  apply(prefersDark.matches);
}
