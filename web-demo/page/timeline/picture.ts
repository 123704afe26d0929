// What a chart is given to draw.

import type uPlot from "uplot";
import type { Line } from "../model";
import type { Scale } from "./scale";

export interface Trace {
  line: Line;
  colour: string;
  dash: number[];
  /** The place on the scale down to which the area below the line is tinted, if it is. */
  floor: number | null;
  /** Where a value lies on the chart's scale. */
  place: (value: number) => number;
}

/** What a chart says at the cursor. With `at`, it is shown at that height on the scale. */
export interface Reading {
  colour: string;
  label: string;
  text: string;
  at?: number;
}

/** The canvas, in its own pixels. */
export interface Surface {
  context: CanvasRenderingContext2D;
  /** Canvas pixels in one CSS pixel. */
  ratio: number;
  box: uPlot.BBox;
  x: (seconds: number) => number;
  y: (place: number) => number;
}

/** All that a chart shows. */
export interface Picture {
  title: string;
  note: string;
  legend: { colour: string; label: string }[];
  height_px: number;
  /** `rows` puts labels between the grid lines, which lie at whole numbers. */
  scale: Scale & { rows: boolean };
  timeAxis: boolean;
  traces: Trace[];
  /** Draws what lies behind the traces. */
  paint: (surface: Surface) => void;
  /** `reach_s` is how far from the cursor a sample may be and still count as under it. */
  read: (at_s: number, reach_s: number) => Reading[];
}
