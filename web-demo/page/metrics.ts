// How metrics are titled and ordered. Those that are not listed come last, under their own names.

import type { Metric } from "./model";

const TITLES = new Map([
  ["gpu_util", "Utilisation"],
  ["sm_activity", "SM activity"],
  ["sm_occupancy", "SM occupancy"],
  ["tensor_activity", "Tensor cores"],
  ["dram_activity", "DRAM activity"],
  ["power", "Power"],
  ["mem_used", "Memory used"],
  ["mem_util", "Memory busy time"],
  ["temperature", "Temperature"],
  ["mem_temperature", "Memory temperature"],
  ["sm_clock", "SM clock"],
  ["graphics_clock", "Graphics clock"],
  ["mem_clock", "Memory clock"],
  ["pcie_tx", "PCIe sent"],
  ["pcie_rx", "PCIe received"],
  ["nvlink_tx", "NVLink sent"],
  ["nvlink_rx", "NVLink received"],
  ["enc_util", "Encoder"],
  ["dec_util", "Decoder"],
  ["fan", "Fan"],
  ["pstate", "Performance state"],
  ["mem_free", "Memory free"],
  ["mem_total", "Memory installed"],
  ["power_limit", "Power limit"],
  ["energy", "Energy counter"],
  ["ecc_corrected", "ECC errors corrected"],
  ["ecc_uncorrected", "ECC errors not corrected"],
  ["job_cpu", "Job CPU"],
  ["job_main_cpu", "Main process CPU"],
  ["job_cpu_wait", "Waiting for a core"],
  ["job_saturated", "Saturated processes"],
  ["job_saturated_workers", "Saturated workers"],
  ["job_rss", "Job resident memory"],
  ["job_read", "Job reading"],
  ["job_write", "Job writing"],
  ["job_io_wait", "Blocked on IO"],
  ["process_mem_used", "Process memory"],
  ["process_sm_util", "Process utilisation"],
  ["process_mem_util", "Process memory busy time"],
]);
const ORDER = [...TITLES.keys()];

/** What is charted at first: of each group, the first that the run has. */
const USUAL = [
  ["gpu_util"],
  ["sm_activity"],
  ["tensor_activity"],
  ["dram_activity"],
  ["power"],
  ["mem_used"],
  ["mem_util"],
  ["temperature"],
  ["sm_clock", "graphics_clock", "mem_clock"],
  ["job_cpu"],
  ["process_mem_used"],
  ["process_sm_util"],
];

/** Metrics that are drawn as the ceiling of another. */
export const CEILINGS = new Map([
  ["power", { metric: "power_limit", name: "limit" }],
  ["mem_used", { metric: "mem_total", name: "installed" }],
]);

export function titleOf(name: string): string {
  return TITLES.get(name) ?? name;
}

/** Each metric once, in the order of the page. */
export function inOrder(metrics: Metric[]): Metric[] {
  const rank = ({ name, owner }: Metric): number =>
    (ORDER.includes(name) ? ORDER.indexOf(name) : ORDER.length) + (owner === "process" ? 2 * ORDER.length : 0);
  return [...new Map(metrics.map((metric) => [metric.name, metric])).values()].sort((a, b) => rank(a) - rank(b));
}

export function usual(metrics: Metric[]): Set<string> {
  const names = metrics.map(({ name }) => name);
  const found = USUAL.flatMap((group) => group.find((name) => names.includes(name)) ?? []);
  return new Set(found.length > 0 ? found : names.slice(0, 4));
}
