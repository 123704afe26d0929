import { expect } from "@playwright/test";
import { test } from "./harness";
import { log, training } from "./synthetic";

/** 100 W for 100 s, then 300 W for as long. */
const STEP = log(200, 1, (second) => ({ watts: second < 100 ? 100 : second > 100 ? 300 : 200 }));

test("dragging zooms, and the summary follows, energy included", async ({ viewer }) => {
  await viewer.paste(STEP);
  await expect(viewer.tile("Energy")).toHaveText("40 kJ");
  await viewer.drag("Power", 0.6, 0.8);
  await expect(viewer.tile("Mean power")).toHaveText("300 W");
  await expect(viewer.tile("Energy")).toHaveText(/^(11\.9|12|12\.1)\skJ$/);
});

test("a double click shows the whole run again", { tag: "@chromium" }, async ({ viewer }) => {
  await viewer.paste(STEP);
  await viewer.drag("Power", 0.6, 0.8);
  await expect(viewer.tile("Mean power")).toHaveText("300 W");
  await viewer.chart("Power").locator(".area").dblclick();
  await expect(viewer.tile("Energy")).toHaveText("40 kJ");
});

test("the keyboard alone selects, zooms and reads values", async ({ viewer }) => {
  const { page } = viewer;
  await viewer.paste(STEP);
  await page.getByRole("group", { name: "Timeline charts" }).focus();
  await page.keyboard.press("ArrowRight");
  await expect(page.getByRole("status")).toContainText("Power: GPU 0 300");
  for (let step = 0; step < 5; step++) await page.keyboard.press("Shift+ArrowRight");
  await page.keyboard.press("Enter");
  await expect(viewer.tile("Energy")).toHaveText("3 kJ");
  await page.keyboard.press("0");
  await expect(viewer.tile("Energy")).toHaveText("40 kJ");
});

test("one cursor reads every chart, in its units", async ({ viewer }) => {
  await viewer.paste(STEP);
  await viewer.point("Temperature", 0.25);
  await expect(viewer.page.locator(".reading b")).toHaveText(["90%", "100 W", "4 GiB", "45%", "50 °C", "1980 MHz"]);
});

test("a one-sample spike is drawn at any zoom, and a gap stays empty", async ({ viewer }) => {
  const script = (second: number) =>
    second > 5000 && second < 10_000 ? null : { watts: second === 25_000 ? 700 : 100 };
  await viewer.pick(viewer.write("spike.csv", log(50_000, 1, script)));
  expect(await viewer.inkHeight("Power", 0.11, 0.19)).toBeNull();
  for (let zoom = 0; zoom < 8; zoom++) {
    expect(await viewer.inkHeight("Power", 0.49, 0.51)).toBeGreaterThan(0.8);
    expect(await viewer.inkHeight("Power", 0.6, 1)).toBeLessThan(0.2);
    await viewer.press("Zoom in");
    await viewer.settled();
  }
});

test("a line with points in every pixel keeps its spike and its gap too", async ({ viewer }) => {
  const script = (second: number) =>
    second > 5000 && second < 10_000 ? null : { watts: second === 25_000 ? 700 : 100 + (second % 7) };
  await viewer.pick(viewer.write("noisy.csv", log(50_000, 1, script)));
  expect(await viewer.inkHeight("Power", 0.11, 0.19)).toBeNull();
  expect(await viewer.inkHeight("Power", 0.49, 0.51)).toBeGreaterThan(0.8);
  expect(await viewer.inkHeight("Power", 0.6, 1)).toBeLessThan(0.2);
});

test("eight GPUs get a row each, switch on and off, and show their throttling", async ({ viewer }) => {
  await viewer.paste(log(290, 8, training));
  await viewer.point("Power", 0.8);
  await expect(viewer.chart("Power").locator(".in-row")).toHaveCount(8);
  await expect(viewer.chart("Throttling and faults").locator(".reading")).toHaveText("held back by heat");
  await viewer.press("GPU 5");
  await viewer.settled();
  await viewer.point("Power", 0.8);
  await expect(viewer.chart("Power").locator(".in-row")).toHaveCount(7);
  await expect(viewer.chart("Throttling and faults")).toHaveCount(0);
});

test("processes sort, and one's use is charted over time", async ({ viewer }) => {
  const rows = [0, 1, 2].flatMap((second) =>
    [1, 2, 3, 4, 5].map((pid) => `2026/03/02 12:00:0${second}.000, ${pid}, job${pid}, ${100 * pid + second} MiB\n`),
  );
  await viewer.paste(`timestamp, pid, process_name, used_gpu_memory [MiB]\n${rows.join("")}`);
  const first = viewer.rows("Processes").first();
  await viewer.press("Peak memory");
  await expect(first).toContainText("job5");
  await viewer.press("Peak memory");
  await expect(first).toContainText("job1");
  await first.getByRole("checkbox").check();
  await viewer.settled();
  await viewer.point("Process memory", 0.5);
  await expect(viewer.page.locator(".reading", { hasText: "job1" })).toContainText("101");
});

test("two runs lie side by side, zoom together and are compared", async ({ viewer }) => {
  await viewer.paste(STEP);
  await viewer.press("Compare…");
  await viewer.pick(
    viewer.write(
      "b.csv",
      log(200, 1, () => ({ watts: 150 })),
    ),
  );
  const energy = viewer.rows("Comparison").filter({ hasText: "Energy" }).locator("td");
  await expect(energy).toHaveText(["Energy", "40 kJ", "30 kJ", "−25%"]);
  await viewer.drag("B · Power", 0.1, 0.4);
  await expect(energy.last()).toHaveText("+50%");
  await viewer.press("Close run A");
  await expect(viewer.page.locator(".run-name")).toHaveText("b.csv");
});

test("the saved CSV is the command line's, cut to the selection", { tag: "@chromium" }, async ({ viewer }) => {
  await viewer.pick(viewer.write("step.csv", STEP));
  const exported = viewer.gpulse(["export", "step.csv", "--format", "csv"]);
  expect(String(await viewer.saved("Save CSV"))).toBe(exported);
  await viewer.press("Zoom in");
  const lines = exported.split("\n");
  expect(String(await viewer.saved("Save CSV")).split("\n")).toEqual([lines[0], ...lines.slice(51, 152), ""]);
});

test("the saved PNG holds all the charts", { tag: "@chromium" }, async ({ viewer }) => {
  await viewer.paste(STEP);
  const png = await viewer.saved("Save PNG");
  expect(png.toString("latin1", 1, 4)).toBe("PNG");
  expect(png.readUInt32BE(20)).toBeGreaterThan(6 * 112);
});

test.describe("on a phone, in the dark", () => {
  test.use({ viewport: { width: 375, height: 700 }, hasTouch: true, isMobile: true, colorScheme: "dark" });

  test("nothing overflows, and a finger zooms", { tag: "@chromium" }, async ({ viewer }) => {
    const { page } = viewer;
    await viewer.drop("eight.csv", log(290, 8, training));
    await expect(page.locator("html")).toHaveCSS("color-scheme", "dark");
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(375);

    const area = viewer.chart("Power").locator(".area");
    await area.evaluate((element) => element.scrollIntoView({ block: "center" }));
    const y = ((await area.boundingBox())?.y ?? 0) + 100;
    const touch = await page.context().newCDPSession(page);
    await touch.send("Input.dispatchTouchEvent", { type: "touchStart", touchPoints: [{ x: 120, y }] });
    for (const x of [150, 200, 250])
      await touch.send("Input.dispatchTouchEvent", { type: "touchMove", touchPoints: [{ x, y }] });
    await touch.send("Input.dispatchTouchEvent", { type: "touchEnd", touchPoints: [] });
    await expect(page.locator(".status b")).toContainText(" to ");
  });
});
