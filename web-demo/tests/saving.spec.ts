// What is saved from the page, and two runs side by side.

import { join } from "node:path";
import { expect } from "@playwright/test";
import { test } from "./harness";
import { ROOT } from "./places";
import { log } from "./synthetic";

const STEADY = log(200, 1, () => ({ watts: 100 }));

test("a job of several files is saved as one CSV, the command line's", { tag: "@chromium" }, async ({ viewer }) => {
  const files = ["b.gpulse", "a.gpulse"];
  for (const file of files) viewer.gpulse(["record", "-o", file, "--duration", "1s"], { FAKE_NVML: "gpus=2" });
  await viewer.view(files);
  expect(String(await viewer.saved("Save CSV"))).toBe(viewer.gpulse(["export", ...files, "--format", "csv"]));
});

test("a selection by the keyboard is what is saved", { tag: "@chromium" }, async ({ viewer }) => {
  await viewer.paste(STEADY);
  await viewer.page.getByRole("group", { name: "Timeline charts" }).focus();
  for (let step = 0; step < 5; step++) await viewer.page.keyboard.press("Shift+ArrowRight");
  const rows = String(await viewer.saved("Save CSV"))
    .trim()
    .split("\n");
  expect(rows).toHaveLength(1 + 11);
});

test("two runs of one name are saved under two names", { tag: "@chromium" }, async ({ viewer }) => {
  await viewer.paste(STEADY);
  await viewer.press("Compare…");
  await viewer.paste(STEADY);
  const names: string[] = [];
  viewer.page.on("download", (download) => names.push(download.suggestedFilename()));
  await viewer.press("Save CSV");
  await expect.poll(() => names.toSorted()).toEqual(["pasted text-A-gpulse.csv", "pasted text-B-gpulse.csv"]);
});

test("a PNG names the phases and its span", { tag: "@chromium" }, async ({ viewer }) => {
  await viewer.view([join(ROOT, "host/assets/demo.gpulse"), "--from", "16s", "--to", "18s"]);
  const written = await viewer.page.evaluateHandle(() => {
    const texts: string[] = [];
    OffscreenCanvasRenderingContext2D.prototype.fillText = (text) => void texts.push(text.replaceAll("\u00a0", " "));
    return texts;
  });
  await viewer.saved("Save PNG");
  const wanted = ["forward", "backward", "optimizer", expect.stringMatching(/16\.0+ s to 18\.0+ s/)];
  expect(await written.jsonValue()).toEqual(expect.arrayContaining(wanted));
});

test("the zoom stays when a run is added or closed", async ({ viewer }) => {
  await viewer.paste(STEADY);
  await viewer.press("Zoom in");
  await viewer.press("Compare…");
  await viewer.drop("b.csv", STEADY);
  await expect(viewer.tile("Energy")).toHaveText(["10 kJ", "10 kJ"]);
  await viewer.press("Close run A");
  await expect(viewer.tile("Energy")).toHaveText("10 kJ");
});

test("a log with no times is not put on another run's time axis", async ({ viewer }) => {
  await viewer.paste(STEADY);
  await viewer.press("Compare…");
  await viewer.drop("rows.csv", "index, power.draw [W]\n0, 100 W\n0, 200 W\n0, 300 W\n");
  await expect(viewer.page.getByRole("region", { name: "B · Nothing to chart" })).toContainText("It has no times");
  await expect(viewer.chart("A · Power")).toBeVisible();
  await expect(viewer.chart("B · Power")).toHaveCount(0);
});

test("view --compare opens at --from, in both runs", async ({ viewer }) => {
  viewer.write("a.csv", STEADY);
  viewer.write("b.csv", STEADY.replaceAll("2026/03/02", "2026/03/09").replaceAll("100.00", "200.00"));
  await viewer.view(["--compare", "a.csv", "b.csv", "--from", "2026-03-02T12:02:30"]);
  await expect(viewer.tile("Energy")).toHaveText(["5 kJ", "10 kJ"]);
});

test("a zoom across days shows their dates", async ({ viewer }) => {
  const hours = (count: number): number => count * 3600;
  viewer.write(
    "long.csv",
    log(hours(40), 1, (second) => (second % 600 === 0 ? {} : null)),
  );
  await viewer.view(["long.csv", "--from", "10h", "--to", "14h"]);
  await expect(viewer.page.locator(".status b")).toHaveText("2026-03-02 22:00:00 to 2026-03-03 02:00:00");
});
