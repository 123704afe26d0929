// What stands out, in the report's own words.

import { button, el } from "../dom";
import type { Finding } from "../summary";
import { inPageTerms } from "../wording";

/** A job may have the same finding on each of hundreds of GPUs. Past this many, only the first shows until asked. */
const MAX_PER_KIND = 2;

function item({ severity, text, advice }: Finding, isFirst: boolean): HTMLElement {
  const remedy = isFirst && advice && el("span", { className: "advice" }, ` ${inPageTerms(advice)}`);
  return el(
    "li",
    { className: `severity-${severity}`, tabIndex: -1 },
    el("b", {}, severity),
    el("span", {}, text, remedy),
  );
}

export function findingItems(findings: Finding[]): HTMLElement[] {
  const kinds = new Map<string, Finding[]>();
  for (const finding of findings) {
    const key = `${finding.severity} ${finding.kind}`;
    kinds.set(key, [...(kinds.get(key) ?? []), finding]);
  }
  return [...kinds.values()].flatMap((alike) => {
    const items = alike.map((finding, n) => item(finding, n === 0));
    const [first, ...rest] = items;
    if (items.length <= MAX_PER_KIND || alike[0]?.severity === "error") return items;
    const unfold = (): void => {
      first?.after(...rest);
      rest[0]?.focus();
      more.remove();
    };
    const more = button(`${rest.length} more like it`, unfold, { className: "link" });
    first?.lastElementChild?.append(" ", more);
    return first ?? [];
  });
}
