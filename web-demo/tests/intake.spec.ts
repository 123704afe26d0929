import { readFileSync, statSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { expect } from "@playwright/test";
import { test } from "./harness";
import { PAGE_PATH, ROOT } from "./places";
import { log } from "./synthetic";

const STEADY = log(100, 1, () => ({ watts: 250 }));

test("the empty page is under 1 MB and says how to make a log", async ({ viewer: { page } }) => {
  expect(statSync(PAGE_PATH).size).toBeLessThan(1_000_000);
  await expect(page.locator("#intake")).toContainText("--query-gpu=timestamp,index,");
});

test("a pasted log gives its format, its summary and its charts", async ({ viewer }) => {
  await viewer.paste(STEADY);
  await expect(viewer.page.locator(".format")).toHaveText("nvidia-smi --query-gpu");
  await expect(viewer.tile("Energy")).toHaveText("25 kJ");
  const titles = ["Utilisation", "Power", "Memory used", "Memory busy time", "Temperature", "SM clock"];
  await expect(viewer.page.locator("figure h3")).toHaveText(titles);
});

test("a dropped file is read, and so is a gzipped one after it", async ({ viewer }) => {
  await viewer.drop("gpu.csv", STEADY);
  await expect(viewer.page.locator(".run-name")).toHaveText("gpu.csv");
  await viewer.pick(viewer.write("half.csv.gz", gzipSync(log(50, 1, () => ({ watts: 250 })))));
  await expect(viewer.tile("Energy")).toHaveText("12.5 kJ");
});

test("the example recording has phases with energy and bounds", async ({ viewer }) => {
  await viewer.press("Job with phases");
  await expect(viewer.page.locator(".format")).toHaveText("gpulse recording");
  await expect(viewer.chart("Phases")).toBeVisible();
  await expect(viewer.rows("Phases").first()).toContainText(/\d ± \d/);
});

test("a single table shows who holds the memory, and no charts", async ({ viewer }) => {
  await viewer.press("One table");
  const keys = viewer.page.getByRole("region", { name: "Who holds the memory" }).locator(".key");
  await expect(keys).toHaveText(["python3 (619) 4.67 GiB", "python3 (620) 1.67 GiB"]);
  await expect(viewer.page.locator("canvas")).toHaveCount(0);
});

test("a log with no header is asked for its columns", async ({ viewer }) => {
  await viewer.paste("2026/03/02 12:00:00.000, 30, 100\n2026/03/02 12:00:02.000, 50, 300\n");
  await expect(viewer.alert).toContainText("Which columns");
  await viewer.page.keyboard.type("timestamp,utilization.gpu,power.draw\n");
  await expect(viewer.tile("Energy")).toHaveText("400 J");
});

test("a log with no times has no energy until it is given its spacing", async ({ viewer }) => {
  await viewer.paste("index, power.draw [W]\n0, 100 W\n0, 100 W\n0, 100 W\n");
  await expect(viewer.page.locator(".status")).toContainText("3 readings");
  await expect(viewer.tile("Energy")).toHaveCount(0);
  await viewer.page.getByLabel("Seconds between readings").fill("2");
  await viewer.press("Read again");
  await expect(viewer.tile("Energy")).toHaveText("400 J");
});

test("damaged lines are listed with number and reason, and the rest is shown", async ({ viewer }) => {
  const lines = STEADY.split("\n");
  lines[40] = lines[40]?.slice(0, 50) ?? "";
  await viewer.paste(lines.join("\n"));
  await expect(viewer.page.getByRole("button", { name: "1 skipped" })).toBeVisible();
  await expect(viewer.rows("Skipped lines").locator("td")).toHaveText(["41", /\w{4}/, /^2026\/03\/02 12:00:39/]);
  await expect(viewer.tile("Energy")).toHaveText("25 kJ");
});

test("a damaged recording shows what was recovered and what was lost", async ({ viewer }) => {
  const bytes = readFileSync(join(ROOT, "host/assets/demo.gpulse"));
  await viewer.pick(viewer.write("damaged.gpulse", bytes.fill(0x55, bytes.length >> 1, (bytes.length >> 1) + 8)));
  await expect(viewer.page.locator(".skipped")).toContainText(/Skipped \d+ damaged chunk/);
  await expect(viewer.chart("Power")).toBeVisible();
});

test("what is not a log is refused, and the run on the page stays", async ({ viewer }) => {
  await viewer.paste(STEADY);
  await viewer.drop("letter.txt", "Dear Sir,\nthis is no log.\n");
  await expect(viewer.alert).toContainText("Cannot read letter.txt");
  await expect(viewer.tile("Energy")).toHaveText("25 kJ");
});

test("a file past the stated size is refused, and the page goes on working", async ({ viewer }) => {
  await expect(viewer.page.locator("#intake")).toContainText("1,000 MB");
  const huge = viewer.write("huge.csv", STEADY);
  truncateSync(huge, 1_000_000_001);
  await viewer.pick(huge);
  truncateSync(huge);
  await expect(viewer.alert).toContainText("takes up to 1,000 MB");
  await viewer.paste(STEADY);
  await expect(viewer.tile("Energy")).toHaveText("25 kJ");
});

test("a hostile process name, and a hostile file name, are only text", async ({ viewer }) => {
  const name = "</script><img src=x onerror=document.title=1><!--";
  const rows = [0, 1].map((second) => `2026/03/02 12:00:0${second}.000, 7, ${name}, 100 MiB\n`);
  const file = "<!--<script><img src=x>.csv";
  viewer.write(file, `timestamp, pid, process_name, used_gpu_memory [MiB]\n${rows.join("")}`);
  for (const open of [() => viewer.pick(viewer.path(file)), () => viewer.view([file])]) {
    await open();
    await viewer.point("Process memory", 0.5);
    await expect(viewer.rows("Processes").locator("td").first()).toHaveText(name);
    await expect(viewer.page.locator(".run-name")).toHaveText(file);
    await expect(viewer.page.locator("img")).toHaveCount(0);
  }
});
