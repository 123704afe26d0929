// Lines that have points in every pixel. A browser is slow to stroke and fill such paths, and all that can be seen of
// them is a range in each column, so that is written straight into an image.

import { resolve } from "../theme";
import type { Surface, Trace } from "./picture";

const DENSE_POINTS = 2000;
/** How opaque the area below a line is, of 0xff. */
export const TINT_ALPHA = 0x24;

export function isDense({ line, dash }: Trace): boolean {
  return line.x.length > DENSE_POINTS && dash.length === 0;
}

/** A faster equivalent of a linear function. */
export function linear(slow: (value: number) => number): (value: number) => number {
  // Far apart, so that the slope is exact enough even for bytes.
  const zero = slow(0);
  const slope = (slow(1e9) - zero) / 1e9;
  return (value) => zero + slope * value;
}

/** In each column of pixels, the first and the last row that the line touches. */
function ranges(surface: Surface, { line: { x, y }, place }: Trace, width: number): [Float32Array, Float32Array] {
  const [tops, bottoms] = [new Float32Array(width).fill(Infinity), new Float32Array(width).fill(-Infinity)];
  const toX = linear((at) => surface.x(at) - surface.box.left);
  const toY = linear((at) => surface.y(place(at)));
  const touch = (column: number, row: number): void => {
    if (row < (tops[column] ?? -Infinity)) tops[column] = row;
    if (row > (bottoms[column] ?? Infinity)) bottoms[column] = row;
  };
  for (let n = 0, lastX = 0, lastY = Number.NaN; n < x.length; n++) {
    const atX = toX(x[n] ?? 0);
    const atY = toY(y[n] ?? 0);
    // A gap is NaN, and touches nothing.
    for (let edge = Math.max(0, Math.floor(lastX) + 1); edge <= Math.min(atX, width); edge++) {
      const row = lastY + ((atY - lastY) * (edge - lastX)) / (atX - lastX);
      if (edge > 0) touch(edge - 1, row);
      touch(edge, row);
    }
    if (atX >= 0 && atX < width + 1) touch(Math.min(width - 1, Math.floor(atX)), atY);
    lastX = atX;
    lastY = atY;
  }
  return [tops, bottoms];
}

/** A pixel of a colour that the theme gives as `#rrggbb`. */
function pixel(colour: string, alpha: number): number {
  const rgb = Number.parseInt(resolve(colour).slice(1), 16);
  return new Int32Array(Uint8Array.of(rgb >> 16, rgb >> 8, rgb, alpha).buffer)[0] ?? 0;
}

export function paintDense(surface: Surface, traces: Trace[]): void {
  const { context, box, ratio } = surface;
  const [width, height] = [Math.floor(box.width), context.canvas.height];
  if (traces.length === 0 || width < 1) return;
  const image = new ImageData(width, height);
  const pixels = new Int32Array(image.data.buffer);
  const paint = (column: number, from: number, to: number, colour: number): void => {
    const end = Math.min(height, Math.round(to));
    for (let row = Math.max(0, Math.round(from)); row < end; row++) pixels[row * width + column] = colour;
  };
  for (const trace of traces) {
    const [tops, bottoms] = ranges(surface, trace, width);
    const [stroke, tint] = [pixel(trace.colour, 0xff), pixel(trace.colour, TINT_ALPHA)];
    const floor = trace.floor === null ? 0 : surface.y(trace.floor);
    const half = Math.round(1.5 * ratio) / 2;
    tops.forEach((top, column) => {
      const bottom = bottoms[column] ?? -Infinity;
      if (top > bottom) return;
      paint(column, bottom, floor, tint);
      paint(column, top - half, bottom + half, stroke);
    });
  }
  // An image that is put replaces what is there, and one that is drawn blends with it.
  const layer = new OffscreenCanvas(width, height);
  layer.getContext("2d")?.putImageData(image, 0, 0);
  context.drawImage(layer, Math.round(box.left), 0);
}
