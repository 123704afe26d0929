// Nothing that is typed or pasted is lost, and messages speak of the page.

import { mkdirSync } from "node:fs";
import { expect } from "@playwright/test";
import { test } from "./harness";
import { log, START_MS } from "./synthetic";

const STEADY = log(100, 1, () => ({ watts: 250 }));
const BARE = "2026/03/02 12:00:00.000, 30, 100\n2026/03/02 12:00:02.000, 50, 300\n";

test("the box takes several typed lines, and reads them on Ctrl+Enter", async ({ viewer }) => {
  await viewer.box.pressSequentially("index, power.draw [W]\n0, 100 W\n1, 50 W");
  await expect(viewer.box).toHaveValue(/^index.*\n0.*\n1, 50 W$/);
  await viewer.box.press("Control+Enter");
  await expect(viewer.tile("Power")).toHaveText("150 W");
});

test("a single line is read by the button", async ({ viewer }) => {
  await viewer.box.fill("GPU 0: NVIDIA H100 80GB HBM3 (UUID: GPU-0a1b2c3d-0000-0000-0000-000000000000)");
  await viewer.press("Read the text");
  await expect(viewer.rows("GPUs")).toContainText(["NVIDIA H100"]);
});

test("pasted text can be edited, after an error and after a result", async ({ viewer }) => {
  await viewer.paste("Dear Sir,\nthis is no log.\n");
  await expect(viewer.alert).toContainText("Cannot read pasted text");
  await expect(viewer.box).toHaveValue("Dear Sir,\nthis is no log.\n");
  await viewer.paste(STEADY);
  await viewer.press("Edit text");
  await expect(viewer.box).toHaveValue(STEADY);
  await viewer.box.fill(STEADY.replaceAll("250.00", "125.00"));
  await viewer.press("Read the text");
  await expect(viewer.tile("Energy")).toHaveText("12.5 kJ");
});

test("a paste into the middle of the box only edits it", async ({ viewer }) => {
  await viewer.box.fill("index, power.draw [W]\n");
  await viewer.copy("0, 100 W\n");
  await viewer.box.press("ControlOrMeta+V");
  await expect(viewer.box).toHaveValue("index, power.draw [W]\n0, 100 W\n");
  await expect(viewer.page.locator("#viewer")).toBeHidden();
});

test("a log with no header shows its cells, with a choice over each", async ({ viewer }) => {
  const model = "NVIDIA RTX PRO 6000 Blackwell Max-Q Workstation Edition ".repeat(2).trim();
  await viewer.paste(BARE.replaceAll(", 30,", `, ${model},`).replaceAll(", 50,", `, ${model},`));
  await expect(viewer.alert.locator("code")).toHaveText(["2026/03/02 12:00:00.000", model, "100"]);
  await viewer.page.getByLabel("Column 1").selectOption("Time");
  await viewer.page.getByLabel("Column 3").selectOption("Power (W)");
  await viewer.press("Read again");
  await expect(viewer.tile("Energy")).toHaveText("400 J");
});

test("a CSV whose header is not understood gets the same choice", async ({ viewer }) => {
  await viewer.paste(`Zeitpunkt,Last,Leistung\n${BARE}`);
  await expect(viewer.alert.locator("code")).toContainText(["Zeitpunkt", "Last", "Leistung", "2026", "30", "100"]);
  await viewer.page.getByLabel("Column 1").selectOption("Time");
  await viewer.page.getByLabel("Column 3").selectOption("Power (W)");
  await viewer.press("Read again");
  await expect(viewer.tile("Energy")).toHaveText("400 J");
});

test("so does a CSV of which only some columns are understood", async ({ viewer }) => {
  await viewer.paste(`time,gpu_usage,Leistung\n${BARE}`);
  await viewer.press("1 column not understood");
  await viewer.page.getByLabel("Column 3, Leistung").selectOption("Power (W)");
  await viewer.press("Read again");
  await expect(viewer.tile("Energy")).toHaveText("400 J");
  await expect(viewer.tile("Mean utilisation")).toHaveText("40%");
});

test("the question about columns can be cancelled, or left by pasting another log", async ({ viewer }) => {
  await viewer.paste(BARE);
  await viewer.press("Cancel");
  await expect(viewer.alert).toBeHidden();
  await expect(viewer.box).toBeFocused();
  await viewer.press("Read the text");
  await expect(viewer.page.getByRole("textbox", { name: "Columns" })).toBeFocused();
  await viewer.paste(STEADY);
  await expect(viewer.tile("Energy")).toHaveText("25 kJ");
});

test("a clipboard with text and a picture is read as its text", { tag: "@chromium" }, async ({ viewer }) => {
  await viewer.page.evaluate((text) => {
    const clipboardData = new DataTransfer();
    clipboardData.setData("text/plain", text);
    clipboardData.items.add(new File(["\x89PNG"], "image.png", { type: "image/png" }));
    document.dispatchEvent(new ClipboardEvent("paste", { clipboardData }));
  }, STEADY);
  await expect(viewer.tile("Energy")).toHaveText("25 kJ");
});

test("the browser's Back leads to the pasted text, and Forward to its result", async ({ viewer }) => {
  await viewer.paste(STEADY);
  await viewer.page.evaluate(() => history.back());
  await expect(viewer.box).toBeVisible();
  await expect(viewer.box).toHaveValue(STEADY);
  await viewer.page.evaluate(() => history.forward());
  await expect(viewer.tile("Energy")).toBeVisible();
});

test("a paste works while a checkbox has the focus", async ({ viewer }) => {
  await viewer.press("Job with phases");
  await viewer.rows("Processes").first().getByRole("checkbox").focus();
  await viewer.paste(STEADY);
  await expect(viewer.tile("Energy")).toHaveText("25 kJ");
});

test("a file of phases is named when it is wrong, may be UTF-16, and can be removed", async ({ viewer }) => {
  const apply = async (name: string, content: string | Buffer): Promise<void> => {
    await viewer.page.locator("#viewer input[type=file]").setInputFiles(viewer.write(name, content));
    await viewer.press("Read again");
  };
  await viewer.paste(STEADY);
  await viewer.page.getByText("Reading options").click();
  await apply("wrong.csv", "name,start_us,end_us\nwork,soon,later\n");
  await expect(viewer.alert).toContainText("Cannot read wrong.csv");
  const row = `Übung,${START_MS * 1000},${(START_MS + 9000) * 1000}`;
  await apply("phases.csv", Buffer.from(`\ufeffname,start_us,end_us\r\n${row}\r\n`, "utf16le"));
  await expect(viewer.rows("Phases").first()).toContainText("Übung");
  await viewer.press("Remove the phases");
  await viewer.press("Read again");
  await expect(viewer.chart("Phases")).toHaveCount(0);
});

test("dark mode is remembered", async ({ viewer }) => {
  await viewer.press("Dark");
  await viewer.page.reload();
  await expect(viewer.page.locator("html")).toHaveCSS("color-scheme", "dark");
});

test("a question names the file that it is about", async ({ viewer }) => {
  await viewer.pick(viewer.write("good.csv", STEADY), viewer.write("bare.csv", BARE));
  await expect(viewer.alert).toContainText("Which columns does bare.csv have?");
});

test("remedies name the page's controls, and no flags", async ({ viewer }) => {
  const power = "timestamp, power.draw [W]\n";
  const cases = [
    [`${power}01/02/2026 12:00:00, 1\n01/02/2026 12:00:01, 1\n`, /choose (Day|Month) first under Reading options/],
    ["index, power.draw [W]\n0, 1 W\n0, 1 W\n0, 2 W\n", /give its spacing under Reading options/],
    ["time,gpu_usage\n0,0.5\n1,0.7\n2,0.9\n3,0.3\n", /in the Columns field/],
  ] as const;
  for (const [text, remedy] of cases) {
    await viewer.paste(text);
    await expect(viewer.page.locator("main")).toContainText(remedy, { useInnerText: true });
    expect(await viewer.page.locator("main").innerText()).not.toMatch(/--(columns|dates|row-period|machines)/);
  }
});

test("a dropped folder is called a folder", { tag: "@chromium" }, async ({ viewer }) => {
  mkdirSync(viewer.path("logs"));
  const session = await viewer.page.context().newCDPSession(viewer.page);
  const data = { items: [], files: [viewer.path("logs")], dragOperationsMask: 1 };
  for (const type of ["dragEnter", "dragOver", "drop"] as const) {
    await session.send("Input.dispatchDragEvent", { type, x: 20, y: 300, data });
  }
  await expect(viewer.alert).toContainText("Cannot read logsIt is a folder.");
});

test("an error over an older result can be dismissed, or its text edited", async ({ viewer }) => {
  await viewer.paste(STEADY);
  await viewer.paste("no log\n");
  await viewer.page.keyboard.press("Escape");
  await expect(viewer.alert).toBeHidden();
  await expect(viewer.tile("Energy")).toHaveText("25 kJ");
  await viewer.paste("still no log\n");
  await viewer.alert.getByRole("button", { name: "Edit text" }).click();
  await expect(viewer.box).toHaveValue("still no log\n");
});
