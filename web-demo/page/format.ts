// Numbers as people read them, always with their unit.

import type { Unit, Zone } from "./model";
import { offsetAt } from "./zone";

export const ABSENT = "–";

const BINARY = ["", "Ki", "Mi", "Gi", "Ti"];
const DECIMAL = ["", "k", "M", "G"];

/** The multiple of `unit` that suits a value of this size. */
export function multiple(size: number, unit: Unit): { divisor: number; symbol: string } {
  const binary = unit === "B" || unit === "B/s";
  if (!binary && unit !== "J") return { divisor: 1, symbol: unit };
  const [base, prefixes] = binary ? [1024, BINARY] : [1000, DECIMAL];
  let power = 0;
  while (power < prefixes.length - 1 && Math.abs(size) >= base ** (power + 1)) power++;
  return { divisor: base ** power, symbol: `${prefixes[power]}${unit}` };
}

/** At least three significant digits, and every digit before the point. */
export function figure(value: number): string {
  return String(Math.abs(value) >= 100 ? Math.round(value) : Number(value.toPrecision(3)));
}

export function withSymbol(number: string, symbol: string): string {
  return symbol === "%" || symbol === "" ? number + symbol : `${number}\u00a0${symbol}`;
}

export function quantity(value: number | null | undefined, unit: Unit): string {
  if (value === null || value === undefined) return ABSENT;
  const { divisor, symbol } = multiple(value, unit);
  return withSymbol(unit === "%" && value > 0 && value < 0.1 ? "<0.1" : figure(value / divisor), symbol);
}

export function range(low: number, high: number, unit: Unit): string {
  const { divisor, symbol } = multiple(Math.max(-low, high), unit);
  const [from, to] = [figure(low / divisor), figure(high / divisor)];
  return withSymbol(from === to ? to : `${from} to ${to}`, symbol);
}

export function energy(joules: number | null, errorJoules: number | null): string {
  if (joules === null || errorJoules === null) return quantity(joules, "J");
  // Both have the decimals that give the bound two digits, and the bound is rounded up.
  const { divisor, symbol } = multiple(Math.max(errorJoules, joules) / 100, "J");
  const decimals = Math.min(4, decimalsFor((errorJoules || joules / 10 || 10) / divisor / 10));
  const bound = Math.ceil((errorJoules / divisor) * 10 ** decimals) / 10 ** decimals;
  return withSymbol(`${(joules / divisor).toFixed(decimals)} ± ${bound.toFixed(decimals)}`, symbol);
}

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

export function duration(seconds: number | null): string {
  if (seconds === null) return ABSENT;
  if (seconds > 0 && seconds < 1) return withSymbol(figure(seconds * 1000), "ms");
  return seconds < 120 ? withSymbol(figure(seconds), "s") : elapsed(seconds, seconds < 7200 ? 1 : 60);
}

function decimalsFor(step_s: number): number {
  return Math.min(6, Math.max(0, Math.ceil(-Math.log10(step_s) - 1e-9)));
}

/** A time since the start, fine enough to tell apart times that are `step_s` apart. */
export function elapsed(seconds: number, step_s: number): string {
  const decimals = decimalsFor(step_s);
  let rest = Number((step_s >= 60 ? Math.round(seconds / 60) * 60 : seconds).toFixed(decimals));
  const parts: string[] = [];
  for (const [size, symbol] of [
    [86_400, "d"],
    [3600, "h"],
    [60, "min"],
  ] as const) {
    if (rest >= size) parts.push(withSymbol(String(Math.floor(rest / size)), symbol));
    rest %= size;
  }
  if (rest > 0 || parts.length === 0) parts.push(withSymbol(rest.toFixed(decimals), "s"));
  return parts.join(" ");
}

/** The date and the time of day in `zone`, fine enough to tell apart times that are `step_s` apart. */
export function wallClock(unix_s: number, zone: Zone, step_s: number): { date: string; time: string } {
  const decimals = Math.min(3, decimalsFor(step_s));
  const local = new Date(Math.round((unix_s + offsetAt(zone, unix_s)) * 1000));
  const [date = ABSENT, time = ""] = Number.isNaN(local.getTime()) ? [] : local.toISOString().split("T");
  return { date, time: time.slice(0, step_s >= 60 ? 5 : decimals === 0 ? 8 : 9 + decimals) };
}

/** Such as `2026-12-25 09:45:27 UTC+01:00`. */
export function timestamp(unix_s: number, zone: Zone): string {
  const { date, time } = wallClock(unix_s, zone, 1);
  const offset_s = offsetAt(zone, unix_s);
  const offset = new Date(Math.abs(offset_s) * 1000).toISOString().slice(11, 16);
  return `${date} ${time} UTC${offset_s === 0 ? "" : (offset_s > 0 ? "+" : "−") + offset}`;
}
