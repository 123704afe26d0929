// The few numbers that describe a run, for its tiles and for comparing two.

import { duration, quantity } from "../format";
import { across, type Summary } from "../summary";

export interface Figure {
  title: string;
  value: (summary: Summary) => number | null;
  format: (value: number) => string;
  note?: (summary: Summary) => string | null;
}

function sum(values: number[]): number | null {
  return values.length > 0 ? values.reduce((total, value) => total + value, 0) : null;
}

function greatest(values: number[]): number | null {
  return values.length > 0 ? values.reduce((most, value) => Math.max(most, value)) : null;
}

/** `N` becomes the number of GPUs, or of those that have `metric`. */
function ofSeveral(words: string, metric?: string): (summary: Summary) => string | null {
  return (summary) => {
    const all = summary.gpus.length;
    const known = metric ? across(summary, metric, "mean").length : all;
    return all > 1 ? words.replace("N", known > 0 && known < all ? `${known} of ${all}` : String(all)) : null;
  };
}

export const FIGURES: Figure[] = [
  {
    title: "Duration",
    value: ({ duration_s }) => duration_s || null,
    format: duration,
    note: ({ job }) => job && `the job ${duration(job.wall_s)}`,
  },
  {
    title: "Energy",
    value: ({ energy_j }) => energy_j,
    format: (joules) => quantity(joules, "J"),
    note: ({ energy_j, job }) => {
      if (job && job.energy_j !== null) return `the job ${quantity(job.energy_j, "J")}`;
      const hours = (energy_j ?? 0) / 3600;
      return hours >= 1000 ? `${quantity(hours / 1000, "")} kWh` : `${quantity(hours, "")} Wh`;
    },
  },
  {
    title: "Mean power",
    value: ({ mean_w }) => mean_w,
    format: (watts) => quantity(watts, "W"),
    note: (summary) => {
      const peak = summary.snapshot ? null : greatest(across(summary, "power", "max"));
      return ofSeveral("N GPUs together", "power")(summary) ?? (peak === null ? null : `peak ${quantity(peak, "W")}`);
    },
  },
  {
    title: "Mean utilisation",
    value: (summary) => {
      const means = across(summary, "gpu_util", "mean");
      return sum(means.map((mean) => mean / means.length));
    },
    format: (percent) => quantity(percent, "%"),
    note: ofSeveral("over N GPUs", "gpu_util"),
  },
  {
    title: "Peak memory",
    value: (summary) => greatest(across(summary, "mem_used", "max")),
    format: (bytes) => quantity(bytes, "B"),
    note: (summary) => {
      const total = greatest(across(summary, "mem_total", "max"));
      return ofSeveral("fullest GPU")(summary) ?? (total === null ? null : `of ${quantity(total, "B")}`);
    },
  },
  {
    title: "Peak temperature",
    value: (summary) => greatest(across(summary, "temperature", "max")),
    format: (celsius) => quantity(celsius, "°C"),
    note: ofSeveral("hottest GPU"),
  },
];

/** What `gpulse compare` goes by where the runs have jobs: without the lead and the tail, and without others' GPUs. */
export const JOB_FIGURES: Figure[] = [
  { title: "The job's time", value: ({ job }) => job?.wall_s ?? null, format: duration },
  { title: "The job's energy", value: ({ job }) => job?.energy_j ?? null, format: (joules) => quantity(joules, "J") },
];
