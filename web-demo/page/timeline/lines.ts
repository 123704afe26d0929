// Charts of one metric: its lines laid over each other, or each in a row of its own.

import { quantity, range } from "../format";
import type { LabelledLine, Line, Unit } from "../model";
import type { Picture, Reading, Surface, Trace } from "./picture";
import { type Scale, valueScale } from "./scale";

const ROW_PX = 30;
/** The share of its row that a line may fill. The rest keeps it clear of the row above. */
const ROW_FILL = 0.86;
/** Overlaid lines differ in pattern too, from the fourth on, for those who see few colours. */
const DASHES = [[], [], [], [7, 3], [2, 2], [9, 3, 2, 3], [4, 4], [12, 3]];

function extent(lines: Line[]): { low: number; high: number } | null {
  let [low, high] = [Infinity, -Infinity];
  for (const { y } of lines) {
    for (let n = 0; n < y.length; n++) {
      const value = y[n] ?? Number.NaN;
      if (value < low) low = value;
      if (value > high) high = value;
    }
  }
  return low <= high ? { low, high } : null;
}

function ceilings(lines: LabelledLine[]): Line[] {
  return lines.flatMap(({ ceiling }) => ceiling ?? []);
}

/** One scale for all these lines. It reaches up to their ceiling, unless that would flatten them. */
export function sharedScale(lines: LabelledLine[], unit: Unit): Scale {
  const { low, high } = extent(lines.map(({ line }) => line)) ?? { low: 0, high: 0 };
  const ceiling = extent(ceilings(lines))?.high ?? high;
  return valueScale(low, ceiling <= 1.5 * high ? Math.max(high, ceiling) : high, unit);
}

/** The index of the first point at or after `at_s`. */
function search(x: Float64Array, at_s: number): number {
  let [low, high] = [0, x.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((x[middle] ?? Infinity) < at_s) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** The range of the points under the cursor, so that a spike can be read. Failing that, the nearer of its neighbours. */
function valueAt(line: Line, at_s: number, reach_s: number, unit: Unit): string {
  const [from, to] = [search(line.x, at_s - reach_s), search(line.x, at_s + reach_s)];
  const under = extent([{ ...line, y: line.y.subarray(from, to) }]);
  if (under) return range(under.low, under.high, unit);
  const nearer = at_s - (line.x[from - 1] ?? -Infinity) < (line.x[from] ?? Infinity) - at_s ? from - 1 : from;
  const joined = Number.isFinite(line.y[from - 1]) && Number.isFinite(line.y[from]);
  const close = Math.abs((line.x[nearer] ?? Infinity) - at_s) < 6 * reach_s && Number.isFinite(line.y[nearer]);
  return joined || close ? quantity(line.y[nearer], unit) : "no data";
}

export interface LineChart {
  title: string;
  note: string;
  /** What the lines' ceiling is called. */
  ceilingName: string;
  unit: Unit;
  lines: LabelledLine[];
  scale: Scale;
  /** Its height when the lines are overlaid. */
  height_px: number;
  inRows: boolean;
  /** GPUs need none, since their switches are their legend. */
  hasLegend: boolean;
  paint: (surface: Surface) => void;
}

export function linePicture(chart: LineChart): Picture {
  const { title, note, ceilingName, unit, lines, scale, inRows, hasLegend, paint } = chart;
  const rows = inRows && lines.length > 1;
  const floorOf = (n: number): number => (rows ? lines.length - 1 - n : scale.min);
  const traces = lines.flatMap(({ line, colour, ceiling }, n): Trace[] => {
    const place = (value: number): number =>
      rows ? floorOf(n) + (ROW_FILL * (value - scale.min)) / (scale.max - scale.min) : value;
    const alone = rows || lines.length === 1;
    const dash = alone ? [] : (DASHES[n % DASHES.length] ?? []);
    const trace = { line, colour, place, dash, floor: alone ? floorOf(n) : null };
    if (!ceiling || rows) return [trace];
    return [{ line: ceiling, colour: "var(--muted)", place, dash: [3, 4], floor: null }, trace];
  });
  const read = (at_s: number, reach_s: number): Reading[] =>
    lines.map(({ line, label, colour }, n) => ({
      colour,
      label,
      text: valueAt(line, at_s, reach_s, unit),
      ...(rows && { at: floorOf(n) + 0.5 }),
    }));
  const limit = extent(ceilings(lines));
  const notes = [
    note,
    limit && `${ceilingName} ${range(limit.low, limit.high, unit)}`,
    rows && `each row spans ${range(scale.min, scale.max, unit)}`,
  ];
  const ticks = lines.map(({ label }, n) => ({ at: floorOf(n) + 0.45, label }));
  return {
    title,
    note: notes.filter(Boolean).join(" · "),
    legend: hasLegend ? lines : [],
    height_px: rows ? ROW_PX * lines.length : Math.max(chart.height_px, 20 * Math.min(lines.length, 16)),
    scale: rows ? { min: 0, max: lines.length, ticks, rows } : { ...scale, rows },
    timeAxis: true,
    traces,
    paint,
    read,
  };
}
