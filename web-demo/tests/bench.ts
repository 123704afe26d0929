// Run by tests/bench/viewer.

import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type Browser, chromium, type Page } from "@playwright/test";
import { LAUNCH, PAGE_URL, TARGET } from "./places";
import { log, round, training } from "./synthetic";

const GPUS = 8;
const REPEATS = 9;
/** A person takes at least this long to pick a file, and by then the browser has finished opening the page. */
const CHOOSING_MS = 2000;
const TARGET_RATIO = 3;

interface Timing {
  drawn_ms: number;
  stall_ms: number;
}

function median(values: number[]): number {
  return values.toSorted((a, b) => a - b)[values.length >> 1] ?? Number.NaN;
}

function writeLog(path: string, bytes: number): void {
  writeFileSync(path, log(0, GPUS, training));
  for (let [second, written] = [1, 0]; written < bytes; ) {
    const rows = Array.from({ length: 200 }, () => round(second++, GPUS, training)).join("");
    writeFileSync(path, rows, { flag: "a" });
    written += rows.length;
  }
}

/** Times from the page's `event` until charts and summary have been painted, and the longest that it was unresponsive. */
async function timed(page: Page, event: string, act: () => Promise<void>): Promise<Timing> {
  const watch = await page.evaluateHandle((event) => {
    const viewer = document.querySelector("#viewer") as HTMLElement;
    const result = new Promise<Timing>((resolve) => {
      const start = (): void => {
        const began = performance.now();
        let [latest, stall_ms] = [began, 0];
        const tick = (): void => {
          stall_ms = Math.max(stall_ms, performance.now() - latest);
          latest = performance.now();
        };
        const ticking = setInterval(tick, 10);
        const painted = (): void => {
          tick();
          clearInterval(ticking);
          resolve({ drawn_ms: latest - began, stall_ms });
        };
        const onBusyChange = (): void => {
          if (viewer.ariaBusy === "false") requestAnimationFrame(() => setTimeout(painted));
        };
        new MutationObserver(onBusyChange).observe(viewer, { attributeFilter: ["aria-busy"] });
      };
      addEventListener(event, start, { capture: true, once: true });
    });
    return { result };
  }, event);
  await act();
  return watch.evaluate(({ result }) => result);
}

async function once(browser: Browser, path: string): Promise<{ native_ms: number; load: Timing; zoom: Timing }> {
  const page = await browser.newPage({ viewport: { width: 1280, height: 900 } });
  await page.goto(PAGE_URL);
  await page.waitForTimeout(CHOOSING_MS);

  const began = performance.now();
  execFileSync(join(TARGET, "release/gpulse"), ["report", path]);
  const native_ms = performance.now() - began;

  const load = await timed(page, "change", () => page.setInputFiles("#picker", path));
  const zoom = await timed(page, "click", () => page.getByRole("button", { name: "Zoom in" }).click());
  await page.close();
  return { native_ms, load, zoom };
}

const megabytes = Number(process.argv[2]);
const folder = mkdtempSync(join(tmpdir(), "gpulse-viewer-"));
const browser = await chromium.launch(LAUNCH);
try {
  const path = join(folder, "log.csv");
  writeLog(path, megabytes * 1e6);
  const runs: Awaited<ReturnType<typeof once>>[] = [];
  while (runs.length < REPEATS) runs.push(await once(browser, path));
  const row = (label: string, pick: (run: (typeof runs)[number]) => number): number => {
    const value = median(runs.map(pick));
    console.log(`${label.padEnd(44)}${value.toFixed(0).padStart(6)} ms`);
    return value;
  };
  console.log(`${megabytes} MB, ${GPUS} GPUs, Chromium ${browser.version()}, medians of ${REPEATS}`);
  const native_ms = row("gpulse report", ({ native_ms }) => native_ms);
  const drawn_ms = row("viewer: from the pick to charts and summary", ({ load }) => load.drawn_ms);
  row("viewer: longest stall of the page meanwhile", ({ load }) => load.stall_ms);
  row("viewer: a zoom, with its summary", ({ zoom }) => zoom.drawn_ms);
  const ratio = drawn_ms / native_ms;
  console.log(`ratio ${ratio.toFixed(2)}; the target is at most ${TARGET_RATIO}`);
  process.exitCode = ratio <= TARGET_RATIO ? 0 : 1;
} finally {
  await browser.close();
  rmSync(folder, { recursive: true });
}
