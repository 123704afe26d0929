// What the Rust side gives and takes. Times that end in `_s` count seconds from the start of the run.

export type Unit = "" | "%" | "B" | "W" | "J" | "°C" | "MHz" | "B/s";

/** From each Unix second on, the zone's offset in seconds. The first offset also holds before its time. */
export type Zone = [unix_s: number, offset_s: number][];

export interface Options {
  columns: string | null;
  row_period_us: number | null;
  /** For dates such as 01/02/2026, where the log does not show their order. */
  day_first: boolean | null;
  /** For several logs that name no host. */
  one_machine: boolean | null;
  /** The only GPUs to read, as `--gpus` gave them. */
  gpus?: string[];
  zone: Zone;
}

/** The start of a log whose columns may need names. Each list is empty where it is not known. */
export interface Cells {
  header: string[];
  row: string[];
  /** What each column was read as. */
  understood: (string | null)[];
}

/** The files of one run, and how to read them. */
export interface Source {
  files: File[];
  options: Options;
  phases: File | null;
  /** What was typed or pasted, if that is the one file. */
  text: string | null;
  cells: Cells | null;
}

export function nameOf(files: File[]): string {
  return files.length === 1 ? (files[0]?.name ?? "") : `${files.length} files`;
}

export interface Span {
  from_s: number;
  to_s: number;
}

export interface Gpu {
  label: string;
  host: string | null;
  index: number;
  name: string | null;
}

export interface Metric {
  name: string;
  description: string;
  unit: Unit;
  owner: "gpu" | "process" | "job";
  /** The indices in `Overview.gpus` of those that have a value for it. */
  gpus: number[];
}

export interface Marker {
  at_s: number;
  gpu: number | null;
  text: string;
  is_fault: boolean;
}

export interface Overview {
  /** Second 0 as the command line names it, which is in Unix time if there are dates. */
  zero_us: number;
  has_dates: boolean;
  /** Zero for a single reading, which has nothing to chart. */
  span_s: number;
  /** Without times, one "second" is one reading. */
  has_times: boolean;
  gpus: Gpu[];
  metrics: Metric[];
  markers: Marker[];
  throttled_gpus: number[];
  phase_names: string[];
  phase_rows: number;
}

export interface LineKey {
  gpu: number;
  metric: string;
  pid: number | null;
}

/** Points in order of time. A NaN in `y` marks a gap. */
export interface Line extends LineKey {
  x: Float64Array;
  y: Float64Array;
}

export interface LabelledLine {
  line: Line;
  label: string;
  colour: string;
  /** What the line cannot pass: the power limit, or the memory installed. */
  ceiling: Line | undefined;
}

export interface Throttle extends Span {
  gpu: number;
  text: string;
}

export interface Band extends Span {
  row: number;
  /** An index in `Overview.phase_names`. */
  name: number;
  /** More than one where occurrences are too short to draw apart. */
  count: number;
  energy_j: number | null;
  energy_error_j: number | null;
}

export interface FrameRequest extends Span {
  columns: number;
  lines: LineKey[];
}

/** All that the charts draw for one span. */
export interface Frame {
  lines: Line[];
  throttles: Throttle[];
  bands: Band[];
}

export interface Failure {
  message: string;
  /** The name of the file that is at fault. */
  file: string | null;
  /** What would make it readable. */
  question: { about: "columns"; header: string[]; row: string[] } | { about: "dates" } | null;
}
