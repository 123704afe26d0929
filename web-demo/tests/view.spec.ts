// Pages that `gpulse view` writes, and the agreement of the WASM module with the native binary.

import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect } from "@playwright/test";
import { test } from "./harness";
import { ROOT } from "./places";
import { log, training } from "./synthetic";

test("every fixture gives the report that the native binary prints", async ({ viewer }) => {
  const folder = join(ROOT, "tests/fixtures");
  const names = readdirSync(folder, { recursive: true, encoding: "utf8" }).filter((name) =>
    /\.(csv|txt|log|gpulse|gz)$/.test(name),
  );
  let compared = 0;
  for (const name of names) {
    const path = join(folder, name);
    const native = viewer.tryGpulse(["report", "--verbose", name.replace(/^.*\//, "")], join(path, ".."));
    await viewer.pick(path);
    await expect(viewer.alert, name).toBeVisible({ visible: native === null });
    if (native === null) continue;
    expect(await viewer.reportText(), name).toBe(native);
    compared++;
  }
  expect(compared).toBeGreaterThan(8);
});

test("a page opens at --from and --to, with the report of that span in the writer's zone", async ({ viewer }) => {
  viewer.write("eight.csv", log(290, 8, training));
  const [args, env] = [["eight.csv", "--from", "100s", "--to", "250s"], { TZ: "EST5EDT,M3.2.0,M11.1.0" }];
  await viewer.view(args, env);
  await expect(viewer.page.locator(".headline")).toContainText("2026-03-02 12:00:00 UTC−05:00");
  expect(await viewer.reportText()).toBe(viewer.gpulse(["report", "--verbose", ...args], env));
  const { findings } = JSON.parse(viewer.gpulse(["report", "--json", ...args], env));
  expect(findings.length).toBeGreaterThan(0);
  await expect(viewer.page.locator(".findings li")).toContainText(findings.map(({ text }: { text: string }) => text));
});

test("--columns and --phases go into the page", async ({ viewer }) => {
  viewer.write("bare.csv", [0, 1, 2, 3, 4].map((second) => `2026/03/02 12:00:0${second}.000, 100\n`).join(""));
  const start_us = Date.UTC(2026, 2, 2, 12) * 1000;
  viewer.write("phases.csv", `name,start_us,end_us\nwork,${start_us + 1e6},${start_us + 3e6}\n`);
  await viewer.view(["bare.csv", "--columns", "timestamp,power.draw", "--phases", "phases.csv"]);
  await viewer.point("Phases", 0.5);
  await expect(viewer.chart("Phases").locator(".reading")).toHaveText(/^work · 2\ss · 200(\.\d+)? ± /);
});

test("the files of a job show each GPU once, and --compare lays two side by side", async ({ viewer }) => {
  for (const file of ["a.gpulse", "b.gpulse"])
    viewer.gpulse(["record", "-o", file, "--duration", "1s"], { FAKE_NVML: "gpus=2" });
  await viewer.view(["b.gpulse", "a.gpulse"]);
  await expect(viewer.rows("Files")).toHaveCount(2);
  await expect(viewer.rows("GPUs")).toHaveCount(2);
  expect(await viewer.reportText()).toBe(viewer.gpulse(["report", "--verbose", "a.gpulse", "b.gpulse"]));
  await viewer.view(["--compare", "--force", "b.gpulse", "a.gpulse"]);
  await expect(viewer.page.locator(".run-name")).toHaveText(["A · b.gpulse", "B · a.gpulse"]);
});

test("Xid errors, MIG instances and GPM metrics show", async ({ viewer }) => {
  const FAKE_NVML = "gpus=2; gpu=0 util=98 sm_activity=12; gpu=1 mig=2; gpu=0 from=1s xid=31";
  viewer.gpulse(["record", "-o", "node.gpulse", "--duration", "4s", "--metrics", "power,mem_used,sm_activity"], {
    FAKE_NVML,
  });
  await viewer.view(["node.gpulse"]);
  await expect(viewer.rows("Events")).toContainText([/GPU 0Xid 31: \w+/]);
  await expect(viewer.chart("Throttling and faults")).toBeVisible();
  await expect(viewer.rows("GPUs")).toContainText(["GPU 0", "GPU 1", "MIG 1/0", "MIG 1/1"]);
  await expect(viewer.chart("SM activity")).toBeVisible();
});

test("the demo's page says that it is a replay", async ({ viewer }) => {
  viewer.gpulse(["demo"]);
  await viewer.open("gpulse-demo.html");
  await expect(viewer.page.locator(".badge", { hasText: "Replay, not a live GPU" })).toBeVisible();
});
