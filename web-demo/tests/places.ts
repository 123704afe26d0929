// Where the tests and the benchmark find things. Both run in web-demo.

import { execFileSync } from "node:child_process";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";

export const ROOT = resolve("..");
export const TARGET = resolve(ROOT, process.env.CARGO_TARGET_DIR ?? "target");
export const PAGE_PATH = resolve(ROOT, "host/assets/viewer.html");
export const PAGE_URL = pathToFileURL(PAGE_PATH).href;

function installed(command: string): string {
  return execFileSync("sh", ["-c", `command -v ${command}`], { encoding: "utf8" }).trim();
}

export const FIREFOX = { executablePath: installed("firefox-esr || command -v firefox") };

/** The system's Chromium, kept from making requests of its own. */
export const LAUNCH = {
  executablePath: installed("chromium"),
  args: [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
  ],
};
