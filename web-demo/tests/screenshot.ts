// Takes docs/viewer.png from the built page: `npm run screenshot`.

import { join } from "node:path";
import { chromium } from "@playwright/test";
import { LAUNCH, PAGE_URL, ROOT } from "./places";

const WIDTH_PX = 1200;

const browser = await chromium.launch(LAUNCH);
const page = await browser.newPage({ viewport: { width: WIDTH_PX, height: 1400 }, timezoneId: "UTC" });
await page.goto(PAGE_URL);
await page.getByRole("button", { name: "Job with phases" }).click();
const power = page.locator("figure", { hasText: "Power drawn" });
await power.locator(".area").hover({ position: { x: 600, y: 60 } });
const box = await power.boundingBox();
const clip = { x: 0, y: 0, width: WIDTH_PX, height: (box?.y ?? 0) + (box?.height ?? 0) + 6 };
await page.screenshot({ path: join(ROOT, "docs/viewer.png"), clip });
await browser.close();
