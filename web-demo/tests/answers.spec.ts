// Each question has one answer on the page, and an input that shows nothing says why.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "@playwright/test";
import { test } from "./harness";
import { ROOT } from "./places";
import { log } from "./synthetic";

const DEMO = join(ROOT, "host/assets/demo.gpulse");
const TABLE = readFileSync(join(ROOT, "web-demo/samples/example-table.txt"), "utf8");

test("one forward pass has one energy, on its band and in the table", async ({ viewer }) => {
  await viewer.view([DEMO, "--from", "16.1019s", "--to", "16.2251s"]);
  await viewer.point("Phases", 0.15);
  const band = (await viewer.chart("Phases").locator(".reading").textContent()) ?? "";
  const joules = /^forward · .* · ([\d.]+) ± /.exec(band)?.[1];
  expect(Number(joules)).toBeGreaterThan(25);
  await expect(await viewer.cell("Phases", "forward", "Energy each")).toHaveText(`${joules} J`);
});

test("a process is charted as the table sums it, and throttling as the findings do", async ({ viewer }) => {
  await viewer.view([DEMO, "--from", "16.1019s", "--to", "16.2251s"]);
  await viewer.point("Process utilisation", 0.5);
  await expect(viewer.chart("Process utilisation").locator(".reading b").first()).toHaveText("100%");
  await expect(await viewer.cell("Processes", "643", "Mean utilisation")).toHaveText("100%");

  viewer.write(
    "hot.csv",
    log(100, 1, (second) => ({ reasons: second === 50 ? 0x20 : 0 })),
  );
  await viewer.view(["hot.csv", "--force", "--from", "50.2s", "--to", "50.8s"]);
  await viewer.point("Power", 0.5);
  await expect(viewer.page.locator(".findings")).toContainText("held back by heat for 100%");
  await expect(viewer.chart("Throttling and faults").locator(".reading")).toHaveText("held back by heat");
});

test("a fault has the same time in a finding as on the charts, at any zoom", async ({ viewer }) => {
  await viewer.view([
    join(ROOT, "tests/fixtures/recordings/format-1-eventful.gpulse"),
    "--from",
    "1.5s",
    "--to",
    "2.5s",
  ]);
  await expect(viewer.page.locator(".findings")).toContainText("GPU 1 was lost at 2.0 s");
  await viewer.point("Power", 0.545);
  await expect(viewer.chart("Throttling and faults").locator(".reading")).toContainText("lost");
});

test("mean power is energy over time, also when a GPU's rows stop", async ({ viewer }) => {
  await viewer.paste(log(100, 2, (second, gpu) => (gpu === 1 && second > 50 ? null : { watts: 200 })));
  await expect(viewer.tile("Energy")).toHaveText("30 kJ");
  await expect(viewer.tile("Mean power")).toHaveText("300 W");
});

test("memory is not given to nobody where the table cannot say whose it is", async ({ viewer }) => {
  const holders = viewer.page.getByRole("region", { name: "Who holds the memory" });
  await viewer.paste(TABLE.replaceAll(/python3( +)\d{4}MiB/g, "python3$1    N/A"));
  await expect(holders).toContainText("no memory for 2 of the 2 processes below. On Windows");
  await expect(holders).not.toContainText("no listed process");
  await viewer.paste(TABLE.slice(0, TABLE.indexOf("| Processes")));
  await expect(holders).toContainText("lists no process on this GPU");
  await expect(holders).not.toContainText("no listed process");
});

test("a snapshot's power says that it is a sum", async ({ viewer }) => {
  await viewer.paste(log(0, 3, () => ({ watts: 100 })));
  await expect(viewer.tile("Power").locator("xpath=..")).toHaveText("Power300 W3 GPUs together");
});

test("a sum that lacks a GPU says so", async ({ viewer }) => {
  await viewer.paste("index, power.draw [W]\n0, 100 W\n1, [N/A]\n");
  await expect(viewer.tile("Power").locator("xpath=..")).toHaveText("Power100 W1 of 2 GPUs together");
});

test("an input that is all idle, or only a header, says why it has no charts", async ({ viewer }) => {
  const reason = viewer.page.getByRole("region", { name: "Nothing to chart" });
  const idle = "    0          -     -      -      -      -      -    -\n".repeat(3);
  await viewer.paste(`# gpu         pid   type     sm    mem    enc    dec    command\n${idle}`);
  await expect(reason).toContainText("no process used its 1 GPU");
  await viewer.paste("timestamp, index, power.draw [W]\n");
  await expect(reason).toContainText("it has a header and no rows");
});

test("the job's CPU is charted beside its GPU, whichever GPUs are on", async ({ viewer }) => {
  await viewer.pick(join(ROOT, "tests/fixtures/jobs/starved.gpulse"));
  await expect(viewer.page.locator(".findings")).toContainText("worker");
  await viewer.press("GPU 0");
  await viewer.settled();
  await viewer.point("Job CPU", 0.7);
  await expect(viewer.chart("Job CPU").locator(".reading")).toHaveText(/^Job[\d to]+%$/);
});

test("logs are of one machine or of two, as the user says", async ({ viewer }) => {
  const logs = [100, 101].map((watts) =>
    viewer.write(
      `${watts}.csv`,
      log(100, 1, () => ({ watts })),
    ),
  );
  await viewer.pick(...logs);
  await expect(viewer.page.locator(".findings")).toContainText("choose One machine under Reading options");
  await expect(viewer.rows("GPUs")).toHaveCount(2);
  await viewer.page.getByText("Reading options", { exact: true }).click();
  await viewer.page.getByLabel("Machines").selectOption("One machine");
  await viewer.press("Read again");
  await expect(viewer.rows("GPUs")).toHaveCount(1);
  await viewer.view([...logs, "--machines", "one"]);
  await expect(viewer.tile("Energy")).toHaveText("10 kJ");
});
