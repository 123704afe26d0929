// The page on a phone, by keyboard, and as assistive technology meets it.

import { join } from "node:path";
import { expect, type Locator, type Page } from "@playwright/test";
import axe from "axe-core";
import { test } from "./harness";
import { ROOT } from "./places";
import { log, training } from "./synthetic";

const DEMO = join(ROOT, "host/assets/demo.gpulse");
const ON_TWO_GPUS = `timestamp, gpu_uuid, pid, process_name, used_gpu_memory [MiB]\n${[0, 1, 2]
  .flatMap((second) =>
    ["a", "b"].map(
      (gpu) => `2026/03/02 12:00:0${second}.000, GPU-${gpu}, 7, /opt/conda/envs/train/bin/python, 100 MiB\n`,
    ),
  )
  .join("")}`;

async function edges(locator: Locator): Promise<{ left: number; right: number; top: number; bottom: number }[]> {
  return locator.evaluateAll((elements) => elements.map((element) => element.getBoundingClientRect().toJSON()));
}

async function violations(page: Page): Promise<string[]> {
  await page.evaluate(axe.source);
  const found = await page.evaluate<axe.AxeResults>("axe.run()");
  return found.violations.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html}`));
}

test.describe("at 390 px", () => {
  test.use({ viewport: { width: 390, height: 800 } });

  test("no readout is cut at an edge", async ({ viewer }) => {
    await viewer.view([DEMO, "--from", "16s", "--to", "16.3s"]);
    for (const share of [0.05, 0.45, 0.58, 0.62, 0.95]) {
      await viewer.point("Power", share);
      const readouts = await edges(viewer.page.locator(".reading"));
      expect(readouts.length).toBeGreaterThan(5);
      expect(readouts.filter(({ left, right }) => left < 0 || right > 390)).toEqual([]);
    }
  });

  test("a table shows its main figure, and says that it scrolls", async ({ viewer }) => {
    await viewer.pick(DEMO);
    const mainFigures = { Processes: "Peak memory", Phases: "Energy ± bound", GPUs: "Energy" };
    for (const [table, heading] of Object.entries(mainFigures)) {
      const [cell] = await edges(await viewer.cell(table, "", heading));
      expect(cell?.right, table).toBeLessThan(390);
      await expect(viewer.page.getByRole("region", { name: table }).getByText("Scroll sideways")).toBeVisible();
    }
  });
});

test("the focus has a place after each action", async ({ viewer }) => {
  const focus = (): Promise<string> => viewer.page.evaluate(() => document.activeElement?.localName ?? "");
  await viewer.paste(log(290, 20, training));
  expect(await focus()).toBe("h2");
  await viewer.press("Show more (8 left)");
  expect(await focus()).toBe("tr");
  const steps = {
    "Compare…": "textarea",
    "nvidia-smi log": "h2",
    "Close run B": "h2",
    "Open…": "textarea",
    Back: "h2",
  };
  for (const [name, element] of Object.entries(steps)) {
    await viewer.press(name);
    await expect.poll(focus, { message: name }).toBe(element);
  }
});

test.describe("in a low window", () => {
  test.use({ viewport: { width: 1280, height: 500 } });

  test("the toolbar does not cover the charts when they take the focus", async ({ viewer }) => {
    await viewer.pick(DEMO);
    await viewer.page.getByRole("button", { name: "Time of day" }).focus();
    await viewer.page.keyboard.press("Tab");
    await expect(viewer.page.getByRole("group", { name: "Timeline charts" })).toBeFocused();
    const [[toolbar], [phases]] = [await edges(viewer.page.locator(".toolbar")), await edges(viewer.chart("Phases"))];
    expect(phases?.top).toBeGreaterThanOrEqual(toolbar?.bottom ?? Infinity);
  });
});

test("one pid on two GPUs has two labels, and is charted while its GPU is hidden", async ({ viewer }) => {
  await viewer.paste(ON_TWO_GPUS);
  const box = viewer.page.getByRole("checkbox", { name: "Chart GPU 1: 7" });
  await box.uncheck();
  await viewer.press("GPU 1");
  await box.check();
  await viewer.settled();
  await viewer.point("Process memory", 0.5);
  await expect(viewer.page.locator(".reading")).toContainText([/^GPU 0: 7/, /^GPU 1: 7/]);
});

for (const colorScheme of ["light", "dark"] as const) {
  test(`axe-core finds no violation in the ${colorScheme} theme`, { tag: "@chromium" }, async ({ viewer }) => {
    await viewer.page.emulateMedia({ colorScheme });
    const screens = {
      empty: async () => {},
      question: () => viewer.paste("2026/03/02 12:00:00.000, 30, 100\n"),
      table: () => viewer.pick(join(ROOT, "web-demo/samples/example-table.txt")),
      faults: () => viewer.pick(join(ROOT, "tests/fixtures/recordings/format-1-eventful.gpulse")),
      error: () => viewer.paste("no log\n"),
      options: () => viewer.paste("gpu_usage,loss\n10,1\n20,2\n30,3\n"),
      comparison: () => viewer.view(["--compare", DEMO, join(ROOT, "tests/fixtures/jobs/starved.gpulse")]),
    };
    for (const [name, show] of Object.entries(screens)) {
      await show();
      expect(await violations(viewer.page), name).toEqual([]);
    }
  });
}
