// Round numbers for axes.

import { counted, elapsed, multiple, wallClock, withSymbol } from "../format";
import type { Span, Unit, Zone } from "../model";
import { offsetAt } from "../zone";

export interface Tick {
  at: number;
  label: string;
}

export interface Scale {
  min: number;
  max: number;
  ticks: Tick[];
}

/** How the horizontal axis reads. `start_s` is the Unix time of its zero. */
export type TimeAxis = { kind: "rows" | "elapsed" } | { kind: "clock"; start_s: number; zone: Zone };

const CLOCK_STEPS_S = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200];
const DAY_S = 86_400;

/** The least of 1, 2 or 5 times a power of ten that is at least `rough`. */
function roundStep(rough: number): number {
  const decade = 10 ** Math.floor(Math.log10(rough));
  return decade * ([1, 2, 5].find((factor) => factor * decade >= rough * (1 - 1e-9)) ?? 10);
}

function multiples(step: number, from: number, to: number): number[] {
  const first = Math.ceil(from / step - 1e-6);
  return Array.from({ length: Math.floor(to / step + 1e-6) - first + 1 }, (_, n) => (first + n) * step);
}

/** A scale that holds `low` to `high`. It starts at zero, except for a temperature, whose zero means nothing. */
export function valueScale(low: number, high: number, unit: Unit): Scale {
  const { divisor, symbol } = multiple(Math.max(high, -low), unit);
  const floor = (unit === "°C" ? low - 1 : Math.min(0, low)) / divisor;
  const top = Math.max(high / divisor, unit === "%" ? 100 : floor + (unit === "°C" ? 10 : 1));
  const step = unit === "%" && top - floor === 100 ? 25 : roundStep((top - floor) / 5);
  const [min, max] = [Math.floor(floor / step) * step, Math.ceil(top / step - 1e-9) * step];
  const tick = (at: number): Tick => ({
    at: at * divisor,
    label: withSymbol(String(Number(at.toPrecision(12))), symbol),
  });
  return { min: min * divisor, max: max * divisor, ticks: multiples(step, min, max).map(tick) };
}

function timeStep(rough_s: number): number {
  if (rough_s < 1) return roundStep(rough_s);
  return CLOCK_STEPS_S.find((step) => step >= rough_s) ?? DAY_S * roundStep(Math.max(1, rough_s / DAY_S));
}

/** A place on the axis in words, fine enough to tell apart places that are `step` apart. */
export function timeLabel(axis: TimeAxis, at: number, step: number): string {
  if (axis.kind !== "clock") return axis.kind === "rows" ? `reading ${Math.round(at)}` : elapsed(at, step);
  const { date, time } = wallClock(axis.start_s + at, axis.zone, step);
  return step >= DAY_S || /^[0:.]+$/.test(time) ? date : time;
}

/** The two ends of a span. With `hasDays`, times of day come with their dates. */
export function spanLabel(axis: TimeAxis, { from_s, to_s }: Span, step: number, hasDays: boolean): string {
  if (axis.kind !== "clock" || !hasDays) return `${timeLabel(axis, from_s, step)} to ${timeLabel(axis, to_s, step)}`;
  const [from, to] = [
    wallClock(axis.start_s + from_s, axis.zone, step),
    wallClock(axis.start_s + to_s, axis.zone, step),
  ];
  return `${from.date} ${from.time} to ${to.date === from.date ? "" : `${to.date} `}${to.time}`;
}

export function coversSeveralDays(axis: TimeAxis, length_s: number): boolean {
  if (axis.kind !== "clock") return false;
  return wallClock(axis.start_s, axis.zone, 1).date !== wallClock(axis.start_s + length_s, axis.zone, 1).date;
}

export function lengthLabel(axis: TimeAxis, span: Span): string {
  const length = span.to_s - span.from_s;
  const readings = Math.floor(span.to_s) - Math.ceil(span.from_s) + 1;
  return axis.kind === "rows" ? counted(readings, "reading") : elapsed(length, length / 200);
}

export function timeTicks(axis: TimeAxis, span: Span, width_px: number): Tick[] {
  const perPixel = (span.to_s - span.from_s) / Math.max(1, width_px);
  const longest = timeLabel(axis, span.to_s, perPixel * 80).length;
  const rough = perPixel * Math.max(60, 7 * longest + 20);
  const step = axis.kind === "rows" ? roundStep(Math.max(1, rough)) : timeStep(rough);
  // Clock ticks fall on round times of day.
  const shift = axis.kind === "clock" ? (axis.start_s + offsetAt(axis.zone, axis.start_s + span.from_s)) % step : 0;
  return multiples(step, span.from_s + shift, span.to_s + shift).map((at) => ({
    at: at - shift,
    label: timeLabel(axis, at - shift, step),
  }));
}
