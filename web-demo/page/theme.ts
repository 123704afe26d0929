// Light and dark. The colours themselves are in styles/colours.css.

/** So many series have colours of their own. */
export const COLOURS = 8;
const STORED = "gpulse-theme";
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

/** The storage that outlasts a visit. A sandboxed frame has none, and a browser may be set to refuse it. */
function storage(): Storage | null {
  try {
    return localStorage;
  } catch {
    return null;
  }
}

/** Follows the system's theme until `control` flips it. That choice is kept for later visits. */
export function installTheme(control: HTMLButtonElement, onChange: () => void): void {
  const apply = (dark: boolean): void => {
    document.documentElement.classList.toggle("dark", dark);
    control.textContent = dark ? "Light" : "Dark";
    onChange();
  };
  const follow = (): void => {
    const chosen = storage()?.getItem(STORED);
    apply(chosen ? chosen === "dark" : prefersDark.matches);
  };
  control.onclick = () => {
    const dark = !document.documentElement.classList.contains("dark");
    apply(dark);
    storage()?.setItem(STORED, dark ? "dark" : "light");
  };
  prefersDark.onchange = follow;
  follow();
}
