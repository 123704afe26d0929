// Drives the built page as a user would. Every test fails if the page throws, or makes any request.

import { execFileSync, spawnSync } from "node:child_process";
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { test as base, expect, type Locator, type Page } from "@playwright/test";
import { PAGE_URL, TARGET } from "./places";

export class Driver {
  readonly page: Page;
  readonly #folder: string;

  constructor(page: Page, folder: string) {
    this.page = page;
    this.#folder = folder;
    mkdirSync(join(folder, "lib"), { recursive: true });
    symlinkSync(join(TARGET, "debug/libgpulse_fake_nvml.so"), join(folder, "lib/libnvidia-ml.so.1"));
  }

  path(name: string): string {
    return join(this.#folder, name);
  }

  write(name: string, content: string | Buffer): string {
    writeFileSync(this.path(name), content);
    return this.path(name);
  }

  /** Runs the native binary in the test's folder, on the fake NVML, and returns its output. */
  gpulse(args: string[], env: Record<string, string> = {}): string {
    const PATH = `${join(TARGET, "debug")}:${process.env.PATH}`;
    const fixed = { PATH, TZ: "UTC", LD_LIBRARY_PATH: this.path("lib"), GPULSE_SYSFS: this.path("sys") };
    return execFileSync("gpulse", args, {
      cwd: this.#folder,
      env: { ...fixed, ...env },
      encoding: "utf8",
      stdio: "pipe",
    });
  }

  /** The native binary's output in another folder; `null` if it fails. */
  tryGpulse(args: string[], cwd: string): string | null {
    const { status, stdout } = spawnSync(join(TARGET, "debug/gpulse"), args, {
      cwd,
      env: { TZ: "UTC" },
      encoding: "utf8",
    });
    return status === 0 ? stdout : null;
  }

  /** Opens the page that `gpulse view` writes for these arguments. */
  async view(args: string[], env: Record<string, string> = {}): Promise<void> {
    this.gpulse(["view", ...args, "-o", "page.html"], env);
    await this.open("page.html");
  }

  async open(name: string): Promise<void> {
    await this.page.goto(pathToFileURL(this.path(name)).href);
    await this.settled();
  }

  /** Waits until what was given has been read and drawn, or refused. */
  async settled(): Promise<void> {
    await expect(this.page.locator("#loading")).toBeHidden();
    await expect(this.page.locator('#viewer[aria-busy="false"]:visible, #problem:visible').first()).toBeVisible();
  }

  async pick(...paths: string[]): Promise<void> {
    await this.page.setInputFiles("#picker", paths);
    await this.settled();
  }

  /** Puts text on the clipboard as another program would, and leaves the focus where it is. */
  async copy(text: string): Promise<void> {
    await this.page.evaluate((text) => {
      const write = (event: ClipboardEvent): void => {
        event.clipboardData?.setData("text/plain", text);
        event.preventDefault();
      };
      addEventListener("copy", write, { once: true });
      document.execCommand("copy");
    }, text);
  }

  async paste(text: string): Promise<void> {
    await this.copy(text);
    await this.page.keyboard.press("ControlOrMeta+V");
    await this.settled();
  }

  async drop(name: string, content: string): Promise<void> {
    const dataTransfer = await this.page.evaluateHandle(
      ({ name, content }) => {
        const transfer = new DataTransfer();
        transfer.items.add(new File([content], name));
        return transfer;
      },
      { name, content },
    );
    await this.page.dispatchEvent("body", "drop", { dataTransfer });
    await this.settled();
  }

  async press(name: string): Promise<void> {
    await this.page.getByRole("button", { name, exact: true }).first().click();
  }

  /** Presses a button, and returns the file that it saves. */
  async saved(name: string): Promise<Buffer> {
    const [download] = await Promise.all([this.page.waitForEvent("download"), this.press(name)]);
    return readFileSync(await download.path());
  }

  get box(): Locator {
    return this.page.getByLabel("Paste a log");
  }

  get alert(): Locator {
    return this.page.getByRole("alert");
  }

  /** The cell of a table that stands under a heading, in the row that starts with some text. */
  async cell(table: string, row: string, heading: string): Promise<Locator> {
    const headings = await this.page.getByRole("table", { name: table }).locator("th").allTextContents();
    expect(headings).toContain(heading);
    return this.rows(table).filter({ hasText: row }).first().locator("td").nth(headings.indexOf(heading));
  }

  tile(title: string): Locator {
    return this.page.locator(`.tiles dt:text-is("${title}") + dd`);
  }

  chart(title: string): Locator {
    return this.page.locator("figure").filter({ has: this.page.getByRole("heading", { name: title, exact: true }) });
  }

  rows(table: string): Locator {
    return this.page.getByRole("table", { name: table }).locator("tbody tr");
  }

  /** Moves the mouse to a share of a chart's width. */
  async point(title: string, share: number): Promise<void> {
    const area = this.chart(title).locator(".area");
    await area.scrollIntoViewIfNeeded();
    const box = await area.boundingBox();
    if (!box) throw new Error(`there is no chart of ${title}`);
    await this.page.mouse.move(box.x + share * box.width, box.y + box.height / 2);
  }

  async drag(title: string, from: number, to: number): Promise<void> {
    await this.point(title, from);
    await this.page.mouse.down();
    await this.point(title, to);
    await this.page.mouse.up();
    await this.settled();
  }

  /** The highest pixel of the first GPU's colour, as a share of the chart's height, within these shares of its width. */
  async inkHeight(title: string, from: number, to: number): Promise<number | null> {
    return this.chart(title).evaluate(
      (figure, { from, to }) => {
        const canvas = figure.querySelector("canvas") as HTMLCanvasElement;
        const { offsetLeft, offsetTop, offsetWidth, offsetHeight } = figure.querySelector(".area") as HTMLElement;
        const width = Math.ceil((to - from) * offsetWidth);
        const pixels =
          canvas.getContext("2d")?.getImageData(offsetLeft + from * offsetWidth, offsetTop, width, offsetHeight).data ??
          [];
        for (let at = 0; at < pixels.length; at += 4) {
          const isBlue = (pixels[at + 2] ?? 0) - (pixels[at] ?? 0) > 80;
          if (isBlue) return 1 - Math.floor(at / 4 / width) / offsetHeight;
        }
        return null;
      },
      { from, to },
    );
  }

  async reportText(): Promise<string> {
    return (await this.page.locator("details pre").first().textContent()) ?? "";
  }
}

export const test = base.extend<{ viewer: Driver }>({
  async viewer({ page, context }, use, info) {
    const complaints: string[] = [];
    page.on("pageerror", (error) => complaints.push(String(error)));
    page.on("console", (message) => message.type() === "error" && complaints.push(message.text()));
    context.on("request", (request) => {
      if (!request.isNavigationRequest() && !/^(blob|data):/.test(request.url())) complaints.push(request.url());
    });
    await page.goto(PAGE_URL);
    await use(new Driver(page, info.outputPath()));
    expect(complaints).toEqual([]);
  },
});
