// The top of a run: what it is, its main figures, and what stands out.

import { button, byId, el, fill } from "../dom";
import { ABSENT, counted, timestamp } from "../format";
import type { Run } from "../run";
import type { Input, Summary } from "../summary";
import { unknownColumns } from "./columns";
import { FIGURES } from "./figures";
import { findingItems } from "./findings";
import type { Panel } from "./panel";

export interface HeadlineActions {
  /** Given where the run stands beside another. */
  close: (() => void) | null;
  edit: () => void;
}

export function formatName({ format, format_title }: Input): string {
  return format_title ?? (format === "recording" ? "gpulse recording" : format);
}

function badges(run: Run): HTMLElement[] {
  const { inputs, replay, skipped } = run.whole.summary;
  const formats = [...new Set(inputs.map(formatName))];
  const warnings = inputs.flatMap(({ warnings }) => warnings).length;
  const unknown = unknownColumns(inputs)?.understood.filter((meaning) => meaning === null).length;
  const trouble = [
    skipped > 0 && `${skipped.toLocaleString("en")} skipped`,
    warnings > 0 && counted(warnings, "warning"),
    unknown && `${counted(unknown, "column")} not understood`,
    run.lacksTimes && "No times: give the spacing",
  ];
  const toInput = (): void => byId(`input${run.letter}`, HTMLElement).focus();
  return [
    ...formats.map((format) => el("span", { className: "badge format" }, format)),
    ...(replay ? [el("span", { className: "badge warning" }, "Replay, not a live GPU")] : []),
    ...trouble.flatMap((text) => (text ? button(text, toInput, { className: "badge warning" }) : [])),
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
    start_us !== null && timestamp(run.overview.zero_us / 1e6, run.source.options.zone),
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
    const detail = number === null ? null : note?.(summary);
    return el(
      "div",
      {},
      el("dt", {}, name),
      el("dd", {}, number === null ? ABSENT : format(number)),
      el("dd", { className: "note" }, detail ?? "\u00a0"),
    );
  });
}

export function headline(run: Run, { close, edit }: HeadlineActions): Panel {
  const name = el("h2", { className: "run-name", tabIndex: -1 }, run.name);
  const zoomed = el("span", { className: "badge zoomed", hidden: true }, "Figures for the zoomed span");
  const closer = close && button("Close", close, { ariaLabel: `Close run ${run.letter}` });
  const title = el(
    "div",
    { className: "row" },
    name,
    ...badges(run),
    zoomed,
    el("span", { className: "spacer" }),
    run.source.text !== null && button("Edit text", edit),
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
