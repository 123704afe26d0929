// WASM has no zone database, so the browser's own zone is handed over as a list of its changes.

import type { Zone } from "./model";

const WEEK_S = 7 * 86_400;
/** No log is older than nvidia-smi. */
const EARLIEST_S = Date.UTC(2008, 0) / 1000;

function localOffset(unix_s: number): number {
  return 0 - Math.round(new Date(unix_s * 1000).getTimezoneOffset() * 60);
}

export function localZone(): Zone {
  const zone: Zone = [[EARLIEST_S, localOffset(EARLIEST_S)]];
  const latest_s = Date.now() / 1000 + 52 * WEEK_S;
  for (let week = EARLIEST_S; week < latest_s; week += WEEK_S) {
    let [before, after] = [week, week + WEEK_S];
    const offset = localOffset(after);
    if (localOffset(before) === offset) continue;
    while (after - before > 1) {
      const middle = Math.floor((before + after) / 2);
      if (localOffset(middle) === offset) after = middle;
      else before = middle;
    }
    zone.push([after, offset]);
  }
  return zone;
}

export function offsetAt(zone: Zone, unix_s: number): number {
  return (zone.findLast(([since]) => since <= unix_s) ?? zone[0])?.[1] ?? 0;
}
