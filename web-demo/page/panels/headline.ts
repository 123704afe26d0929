// The top of a run: what it is, its main figures, and what stands out.

import { button, el, fill } from "../dom";
import { ABSENT, counted, timestamp } from "../format";
import type { Run } from "../run";
import type { Summary } from "../summary";
import { FIGURES } from "./figures";
import { findingItems } from "./findings";
import type { Panel } from "./panel";

const FORMATS = new Map([
  ["recording", "gpulse recording"],
  ["csv", "gpulse CSV"],
  ["query-gpu", "nvidia-smi --query-gpu"],
  ["query-compute-apps", "nvidia-smi --query-compute-apps"],
  ["pmon", "nvidia-smi pmon"],
  ["dmon", "nvidia-smi dmon"],
  ["table", "nvidia-smi table"],
  ["list", "nvidia-smi -L"],
]);

export function formatName(format: string): string {
  return FORMATS.get(format) ?? format;
}

function badges(run: Run): HTMLElement[] {
  const { inputs, replay, skipped } = run.whole.summary;
  const formats = [...new Set(inputs.map(({ format }) => formatName(format)))];
  const warnings = inputs.flatMap(({ warnings }) => warnings).length;
  const trouble = [
    skipped > 0 && `${skipped.toLocaleString("en")} skipped`,
    warnings > 0 && counted(warnings, "warning"),
    run.lacksTimes && "No times: give the spacing",
  ];
  return [
    ...formats.map((format) => el("span", { className: "badge format" }, format)),
    ...(replay ? [el("span", { className: "badge warning" }, "Replay, not a live GPU")] : []),
    ...trouble.flatMap((text) =>
      text ? el("a", { className: "badge warning", href: `#input${run.letter}` }, text) : [],
    ),
  ];
}

function facts(run: Run): string {
  const { gpus, job, start_us } = run.whole.summary;
  const models = new Map<string, number>();
  for (const { name } of gpus) models.set(name ?? "GPU", (models.get(name ?? "GPU") ?? 0) + 1);
  const hosts = [...new Set(gpus.flatMap(({ host }) => host ?? []))];
  const parts = [
    ...[...models].map(([name, count]) => `${count} × ${name}`),
    hosts.length > 3 ? counted(hosts.length, "host") : hosts.join(", "),
    start_us !== null && timestamp(start_us / 1e6, run.source.options.zone),
    job && (job.command.length > 160 ? `${job.command.slice(0, 160)}…` : job.command),
    job && job.exit_code !== null && `exit code ${job.exit_code}`,
  ];
  return parts.filter(Boolean).join(" · ");
}

/** A zoom never removes a tile, so that the others keep their places. */
function tiles(summary: Summary, whole: Summary): HTMLElement[] {
  return FIGURES.flatMap(({ title, value, format, note }) => {
    const number = value(summary);
    if (value(whole) === null) return [];
    // One reading has no mean and no peak.
    const name = whole.snapshot ? title.replace(/^(Mean|Peak) (.)/, (_, __, first) => first.toUpperCase()) : title;
    const detail = number === null || (whole.snapshot && title === "Mean power") ? null : note?.(summary);
    return el(
      "div",
      {},
      el("dt", {}, name),
      el("dd", {}, number === null ? ABSENT : format(number)),
      el("dd", { className: "note" }, detail ?? "\u00a0"),
    );
  });
}

/** `close` is given where the run stands beside another. */
export function headline(run: Run, close: (() => void) | null): Panel {
  const name = el("h2", { className: "run-name" }, run.name);
  const zoomed = el("span", { className: "badge zoomed", hidden: true }, "Figures for the zoomed span");
  const closer = close && button("Close", close, { ariaLabel: `Close run ${run.letter}` });
  const title = el(
    "div",
    { className: "row" },
    name,
    ...badges(run),
    zoomed,
    el("span", { className: "spacer" }),
    closer,
  );
  const figures = el("dl", { className: "tiles" });
  const findings = el("ul", { className: "findings", ariaLabel: "Findings" });
  const top = el("div", {}, title, el("p", { className: "note" }, facts(run)));
  return {
    element: el("section", { className: "card stack headline" }, top, figures, findings),
    update(): void {
      const { summary } = run.report;
      fill(figures, ...tiles(summary, run.whole.summary));
      const items = findingItems(summary.findings);
      zoomed.hidden = run.report === run.whole;
      fill(findings, ...items);
      figures.hidden = figures.childElementCount === 0;
      findings.hidden = items.length === 0;
    },
  };
}
