// One run on the page: its worker, what that last gave, and what the user has switched on.

import { CEILINGS } from "./metrics";
import type { Frame, LabelledLine, Line, LineKey, Metric, Overview, Source, Span } from "./model";
import { allProcesses, type ProcessSummary, type Report } from "./summary";
import { COLOURS, seriesColour } from "./theme";
import type { WorkerClient } from "./worker-client";

const FIRST_PROCESSES = 4;

interface ShownProcess {
  gpu: number;
  pid: number;
  label: string;
  colour: string;
}

export class Run {
  readonly worker: WorkerClient;
  readonly source: Source;
  readonly overview: Overview;
  /** The report on all of the run. */
  readonly whole: Report;
  /** The report on the span in view. */
  report: Report;
  frame: Frame = { lines: [], throttles: [], bands: [] };
  /** `A` or `B`, beside another run. */
  letter = "";
  readonly shownGpus: Set<number>;
  #shownProcesses: ShownProcess[] = [];
  readonly #gpuIndices: Map<string, number>;

  private constructor(worker: WorkerClient, source: Source, overview: Overview, whole: Report) {
    this.worker = worker;
    this.source = source;
    this.overview = overview;
    this.whole = whole;
    this.report = whole;
    this.#gpuIndices = new Map(overview.gpus.map(({ host, index }, n) => [`${index} ${host}`, n]));
    this.shownGpus = new Set([...overview.gpus.keys()].slice(0, COLOURS));
    const weight = ({ metrics }: ProcessSummary): number => metrics.mem_used?.max ?? metrics.sm_util?.mean ?? 0;
    const heaviest = allProcesses(whole.summary).sort((a, b) => weight(b) - weight(a));
    for (const process of heaviest.slice(0, FIRST_PROCESSES)) this.showProcess(process, true);
  }

  static async open(worker: WorkerClient, module: WebAssembly.Module, source: Source): Promise<Run> {
    const overview = await worker.call("load", { module, source });
    return new Run(worker, source, overview, await worker.call("report", null));
  }

  /** Of a long path, only the last folder is kept. */
  get name(): string {
    const [first, ...others] = this.source.files.map(({ name }) => name.replace(/^.*\/(?=.*\/)/, ""));
    return others.length === 0 ? (first ?? "") : `${first} and ${others.length} more`;
  }

  /** The name under which to save what is made from this run, or from one of its files. */
  savedAs(extension: string, path = this.source.files[0]?.name ?? ""): string {
    const stem = path.replace(/^.*[/\\]|(\.[^.]*)?(\.gz)?$/g, "");
    return `${[stem, this.letter, "gpulse"].filter(Boolean).join("-")}.${extension}`;
  }

  get lacksTimes(): boolean {
    return !this.overview.has_times && !this.isSnapshot;
  }

  get isSnapshot(): boolean {
    return this.whole.summary.snapshot || this.overview.span_s === 0;
  }

  /** The index in `Overview.gpus` of a GPU that a summary names. */
  gpuIndex(host: string | null, index: number): number {
    return this.#gpuIndices.get(`${index} ${host}`) ?? -1;
  }

  gpuLabel(gpu: number): string {
    return this.overview.gpus[gpu]?.label ?? "GPU";
  }

  /** The colour of a process's lines, if they are shown. */
  colourOf({ host, gpu, pid }: ProcessSummary): string | undefined {
    const index = this.gpuIndex(host, gpu);
    return this.#shownProcesses.find((shown) => shown.gpu === index && shown.pid === pid)?.colour;
  }

  /** What tells a process from all others, with that part first which differs most often. */
  processLabel({ host, gpu, pid, label, command }: ProcessSummary): string {
    const where = this.overview.gpus.length > 1 ? `${this.gpuLabel(this.gpuIndex(host, gpu))}: ` : "";
    const name = label ?? command;
    return `${where}${pid} ${name.length > 24 ? `…${name.slice(-23)}` : name}`;
  }

  showProcess(process: ProcessSummary, shown: boolean): void {
    const [gpu, pid] = [this.gpuIndex(process.host, process.gpu), process.pid];
    const others = this.#shownProcesses.filter((other) => other.gpu !== gpu || other.pid !== pid);
    let free = 0;
    while (free < others.length && others.some(({ colour }) => colour === seriesColour(free))) free++;
    const label = this.processLabel(process);
    this.#shownProcesses = shown ? [...others, { gpu, pid, label, colour: seriesColour(free) }] : others;
  }

  async fetchFrame(span: Span, columns: number, metrics: Metric[]): Promise<Frame> {
    const lines = metrics.flatMap((metric): LineKey[] => {
      const names = [metric.name, CEILINGS.get(metric.name)?.metric ?? []].flat();
      return this.#shownSeries(metric).flatMap(({ gpu, pid }) => names.map((name) => ({ gpu, pid, metric: name })));
    });
    return this.worker.call("frame", { ...span, columns, lines });
  }

  /** The lines of a metric in the latest frame. */
  lines(metric: Metric): LabelledLine[] {
    return this.#shownSeries(metric).flatMap(({ gpu, pid, label, colour }) => {
      const find = (name: string | undefined): Line | undefined =>
        this.frame.lines.find((line) => line.gpu === gpu && line.pid === pid && line.metric === name);
      const line = find(metric.name);
      return line ? { line, label, colour, ceiling: find(CEILINGS.get(metric.name)?.metric) } : [];
    });
  }

  /** The GPUs, processes or tasks that are switched on and have this metric. */
  #shownSeries({ name, owner }: Metric): (Omit<ShownProcess, "pid"> & { pid: number | null })[] {
    const gpus = this.overview.metrics.find((own) => own.name === name)?.gpus ?? [];
    if (owner === "process") return this.#shownProcesses.filter(({ gpu }) => gpus.includes(gpu));
    // A task's own series go with its first GPU.
    const ofJob = (gpu: number): string => (gpus.length > 1 ? `Job on ${this.gpuLabel(gpu)}` : "Job");
    const labelOf = (gpu: number): string => (owner === "job" ? ofJob(gpu) : this.gpuLabel(gpu));
    return gpus
      .filter((gpu) => owner === "job" || this.shownGpus.has(gpu))
      .sort((a, b) => a - b)
      .map((gpu) => ({ gpu, pid: null, label: labelOf(gpu), colour: seriesColour(gpu) }));
  }
}
