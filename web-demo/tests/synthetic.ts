// Synthetic logs, as `nvidia-smi --query-gpu --format=csv` writes them.

export const START_MS = Date.UTC(2026, 2, 2, 12);

const HEADER =
  "timestamp, index, name, utilization.gpu [%], utilization.memory [%], memory.used [MiB], memory.total [MiB], " +
  "power.draw [W], power.limit [W], temperature.gpu, clocks.current.sm [MHz], clocks_event_reasons.active\n";

export interface Reading {
  util?: number;
  watts?: number;
  mebibytes?: number;
  celsius?: number;
  reasons?: number;
}

/** What a GPU shows in a given second; `null` leaves its row out. */
export type Script = (second: number, gpu: number) => Reading | null;

/** The rows of one second. */
export function round(second: number, gpus: number, script: Script): string {
  const time = new Date(START_MS + second * 1000).toISOString().replaceAll("-", "/").replace("T", " ").slice(0, -1);
  let rows = "";
  for (let gpu = 0; gpu < gpus; gpu++) {
    const reading = script(second, gpu);
    if (!reading) continue;
    const { util = 90, watts = 100, mebibytes = 4096, celsius = 50, reasons = 0 } = reading;
    rows +=
      `${time}, ${gpu}, NVIDIA H100 80GB HBM3, ${util} %, ${util >> 1} %, ${mebibytes} MiB, 81559 MiB, ${watts.toFixed(2)} W, ` +
      `700.00 W, ${celsius}, ${reasons ? 1410 : 1980} MHz, 0x${reasons.toString(16).padStart(16, "0")}\n`;
  }
  return rows;
}

/** A reading in each second from 0 to `seconds`. */
export function log(seconds: number, gpus: number, script: Script): string {
  return HEADER + Array.from({ length: seconds + 1 }, (_, second) => round(second, gpus, script)).join("");
}

/** Noisy training steps, with a pause for a checkpoint now and then, and a sixth GPU that runs hot. */
export const training: Script = (second, gpu) => {
  const noise = Math.abs(Math.sin(second * 12.9898 + gpu * 78.233) * 43758.5453) % 1;
  const isBusy = second % 300 >= 20;
  const isHot = gpu === 5 && second % 300 > 150;
  return {
    util: isBusy ? 88 + Math.floor(12 * noise) : 0,
    watts: isBusy ? (isHot ? 430 : 560) + 90 * noise : 110 + 5 * noise,
    mebibytes: second < 10 ? 500 : 61_000 + 300 * gpu + (isBusy ? 9000 : 0),
    celsius: Math.round(42 + (gpu === 5 ? 46 : 25 + gpu) * Math.min(1, (second % 300) / 120)),
    reasons: isHot ? 0x20 : 0,
  };
};
