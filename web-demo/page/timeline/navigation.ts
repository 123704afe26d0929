// Where the timeline looks, and how the mouse, touch and the keyboard move it.

import type { Span } from "../model";

/** A drag that is shorter than this is a click. */
const MIN_DRAG_PX = 6;
const KEY_STEPS = 100;

export interface Listener {
  /** The span in view has changed. */
  moved: () => void;
  /** The cursor or the selection has changed; `announce` if by the keyboard. */
  pointed: (announce: boolean) => void;
}

export class Navigation {
  span: Span;
  cursor_s: number | null = null;
  /** Where the selection began. Its other end is the cursor. */
  #anchor_s: number | null = null;
  readonly #length_s: number;
  readonly #shortest_s: number;
  readonly #listener: Listener;

  constructor(length_s: number, shortest_s: number, listener: Listener) {
    this.span = { from_s: 0, to_s: length_s };
    this.#length_s = length_s;
    this.#shortest_s = Math.min(shortest_s, length_s);
    this.#listener = listener;
  }

  /** The span in view, unless that is everything. */
  get zoomed(): Span | null {
    return this.#width_s < this.#length_s ? this.span : null;
  }

  get selection(): Span | null {
    if (this.#anchor_s === null || this.cursor_s === null) return null;
    return { from_s: Math.min(this.#anchor_s, this.cursor_s), to_s: Math.max(this.#anchor_s, this.cursor_s) };
  }

  get #width_s(): number {
    return this.span.to_s - this.span.from_s;
  }

  /** Shows a span, or the nearest one that lies within the run. */
  show({ from_s, to_s }: Span): void {
    const width = Math.min(this.#length_s, Math.max(this.#shortest_s, to_s - from_s));
    const start = Math.max(0, Math.min(this.#length_s - width, from_s));
    this.span = { from_s: start, to_s: start + width };
    this.#anchor_s = null;
    if (this.cursor_s !== null && (this.cursor_s < start || this.cursor_s > start + width)) this.cursor_s = null;
    this.#listener.moved();
  }

  reset(): void {
    this.show({ from_s: 0, to_s: this.#length_s });
  }

  /** Multiplies the width of the span, about the cursor or else the middle. */
  zoom(factor: number): void {
    const { from_s, to_s } = this.span;
    const about = this.cursor_s ?? (from_s + to_s) / 2;
    this.show({ from_s: about - (about - from_s) * factor, to_s: about + (to_s - about) * factor });
  }

  pan(widths: number): void {
    const shift = widths * this.#width_s;
    this.show({ from_s: this.span.from_s + shift, to_s: this.span.to_s + shift });
  }

  #point(at_s: number | null, announce = false): void {
    this.cursor_s = at_s === null ? null : Math.max(this.span.from_s, Math.min(this.span.to_s, at_s));
    this.#listener.pointed(announce);
  }

  #clear(): void {
    this.#anchor_s = null;
    this.#point(null);
  }

  /** Lets a mouse, pen or finger point and drag in `area`, which spans the time axis. */
  followPointer(area: HTMLElement): void {
    const timeOf = (event: MouseEvent): number => {
      const { left, width } = area.getBoundingClientRect();
      return this.span.from_s + ((event.clientX - left) / width) * this.#width_s;
    };
    area.onpointerdown = (event) => {
      if (event.button !== 0) return;
      area.setPointerCapture(event.pointerId);
      this.#anchor_s = timeOf(event);
      this.#point(this.#anchor_s);
    };
    area.onpointermove = (event) => this.#point(timeOf(event));
    area.onpointerup = () => {
      const { selection } = this;
      this.#anchor_s = null;
      const dragged_px = selection ? ((selection.to_s - selection.from_s) / this.#width_s) * area.clientWidth : 0;
      if (selection && dragged_px >= MIN_DRAG_PX) {
        this.cursor_s = null;
        this.show(selection);
      } else this.#listener.pointed(false);
    };
    area.onpointercancel = () => this.#clear();
    // A finger leaves when it lifts, and what it tapped should stay readable.
    area.onpointerleave = (event) => {
      if (event.pointerType !== "touch") this.#clear();
    };
    area.ondblclick = () => this.reset();
    // A pinch on a touchpad comes as a wheel with Ctrl held. The plain wheel scrolls the page.
    area.onwheel = (event) => {
      if (!event.ctrlKey) return;
      event.preventDefault();
      this.zoom(Math.exp(Math.max(-0.5, Math.min(0.5, event.deltaY / 100))));
    };
  }

  followKeys(element: HTMLElement): void {
    element.onkeydown = (event) => {
      if (event.ctrlKey || event.metaKey || event.altKey) return;
      const action = this.#actionFor(event);
      if (!action) return;
      event.preventDefault();
      action();
    };
  }

  #actionFor({ key, shiftKey }: KeyboardEvent): (() => void) | undefined {
    const step = (direction: number): void => {
      const from = this.cursor_s ?? (this.span.from_s + this.span.to_s) / 2;
      this.#anchor_s = shiftKey ? (this.#anchor_s ?? from) : null;
      this.#point(from + (direction * this.#width_s) / KEY_STEPS, true);
    };
    const actions: Record<string, () => void> = {
      ArrowLeft: () => step(-1),
      ArrowRight: () => step(1),
      Enter: () => this.show(this.selection ?? this.span),
      Escape: () => this.#clear(),
      "+": () => this.zoom(0.5),
      "=": () => this.zoom(0.5),
      "-": () => this.zoom(2),
      "[": () => this.pan(-0.5),
      "]": () => this.pan(0.5),
      "0": () => this.reset(),
    };
    return actions[key];
  }
}
