// The charts on show, as one picture with their titles and a legend.

import { canvasFont, resolve } from "../theme";
import type { Chart } from "./chart";

const MARGIN_PX = 20;
const LINE_PX = 22;

/** What stands above the charts of one run. */
export interface Heading {
  title: string;
  note: string;
  legend: { colour: string; label: string }[];
}

/** Writes a title, a note and a legend from `top` down, wrapping the legend, and returns the height that they took. */
function write(context: CanvasRenderingContext2D, heading: Heading, left: number, top: number, width: number): number {
  let [x, y] = [left, top + LINE_PX / 2];
  const put = (text: string, colour: string, weight: number, key?: string): void => {
    context.font = canvasFont(weight > 400 ? 14 : 12, weight);
    const length = context.measureText(text).width + (key ? 14 : 0);
    if (x > left && x + length > left + width) [x, y] = [left, y + LINE_PX];
    context.fillStyle = resolve(key ?? colour);
    if (key) context.fillRect(x, y - 5, 10, 10);
    context.fillStyle = resolve(colour);
    context.fillText(text, x + (key ? 14 : 0), y, width);
    x += length + 12;
  };
  context.textBaseline = "middle";
  put(heading.title, "var(--text)", 600);
  put(heading.note, "var(--muted)", 400);
  for (const { colour, label } of heading.legend) put(label, "var(--text)", 400, colour);
  return y + LINE_PX / 2 - top;
}

/** Draws everything, and returns its height. */
function compose(context: CanvasRenderingContext2D, headings: Heading[], rows: Chart[][], width: number): number {
  const leftOf = (run: number): number => MARGIN_PX + run * (width + MARGIN_PX);
  const heights = headings.map((heading, run) => write(context, heading, leftOf(run), MARGIN_PX, width));
  let top = MARGIN_PX + Math.max(...heights) + LINE_PX / 2;
  for (const row of rows) {
    const bottoms = row.map(({ picture, canvas }, run) => {
      if (!picture || !canvas) return top;
      const below = top + write(context, picture, leftOf(run), top, width);
      context.drawImage(canvas, leftOf(run), below, canvas.clientWidth, canvas.clientHeight);
      return below + canvas.clientHeight;
    });
    top = Math.max(...bottoms) + LINE_PX / 3;
  }
  return top + MARGIN_PX / 2;
}

export function toPng(headings: Heading[], rows: Chart[][]): Promise<Blob> {
  const width = Math.max(300, ...rows.flat().map(({ canvas }) => canvas?.clientWidth ?? 0));
  const canvas = new OffscreenCanvas(1, 1);
  const context = canvas.getContext("2d") as CanvasRenderingContext2D | null;
  if (!context) throw new Error("This browser cannot draw a picture.");
  // The first pass only measures.
  canvas.height = compose(context, headings, rows, width) * devicePixelRatio;
  canvas.width = (MARGIN_PX + headings.length * (width + MARGIN_PX)) * devicePixelRatio;
  context.fillStyle = resolve("var(--card)");
  context.fillRect(0, 0, canvas.width, canvas.height);
  context.scale(devicePixelRatio, devicePixelRatio);
  compose(context, headings, rows, width);
  return canvas.convertToBlob({ type: "image/png" });
}
