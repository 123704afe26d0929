// The parts of `gpulse report --json` that the page shows.

export interface Stats {
  count: number;
  min: number | null;
  mean: number | null;
  max: number | null;
}

export type Metrics = Partial<Record<string, Stats>>;

export interface GpuSummary {
  index: number;
  name: string | null;
  uuid: string | null;
  host: string | null;
  status: string;
  energy_j: number | null;
  energy: { covered_s: number; gaps: number; gap_s: number };
  metrics: Metrics;
  activity: { throttled_s: number | null };
  partitions: GpuSummary[];
}

export interface JobSummary {
  command: string;
  exit_code: number | null;
  gpus_used: number | null;
  energy_j: number | null;
  wall_s: number;
}

export interface ProcessSummary {
  gpu: number;
  pid: number;
  command: string;
  host: string | null;
  role: string;
  user: string | null;
  label: string | null;
  job_id: string | null;
  container: string | null;
  metrics: Metrics;
}

export interface PhaseRow {
  name: string;
  count: number;
  seconds: number;
  energy_j: number | null;
  energy_error_j: number | null;
  energy_each_j: number | null;
  mean_w: number | null;
  energy_per_item_j: number | null;
  gpu_util: number | null;
}

export interface Finding {
  kind: string;
  severity: string;
  text: string;
  advice: string | null;
}

export interface EventSummary {
  time_us: number | null;
  gpu: number | null;
  host: string | null;
  text: string;
  count: number;
}

export interface Input {
  name: string | null;
  format: string;
  format_title?: string;
  columns?: { name: string; read_as: string | null }[];
  skipped: number;
  first_skipped: { number: number; reason: string; text: string }[];
  warnings: string[];
}

export interface Summary {
  start_us: number | null;
  duration_s: number | null;
  skipped: number;
  replay: boolean;
  snapshot: boolean;
  energy_j: number | null;
  mean_w: number | null;
  gpus: GpuSummary[];
  job: JobSummary | null;
  processes: ProcessSummary[];
  other_processes: ProcessSummary[];
  phases: PhaseRow[];
  phase_notes: string[];
  findings: Finding[];
  events: EventSummary[];
  inputs: Input[];
}

/** A summary, with what `gpulse report` would print for it. */
export interface Report {
  summary: Summary;
  text: string;
}

/** Each GPU followed by its partitions, which is also the order of `Overview.gpus`. */
export function devices(summary: Summary): GpuSummary[] {
  return summary.gpus.flatMap((gpu) => [gpu, ...gpu.partitions]);
}

export function allProcesses(summary: Summary): ProcessSummary[] {
  return [...summary.processes, ...summary.other_processes];
}

/** A statistic of a metric on each whole GPU that has it. */
export function across(summary: Summary, metric: string, statistic: "mean" | "max"): number[] {
  return summary.gpus.flatMap(({ metrics }) => metrics[metric]?.[statistic] ?? []);
}
