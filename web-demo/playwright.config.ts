import { defineConfig } from "@playwright/test";
import { FIREFOX, LAUNCH } from "./tests/places";

// The deadlines are there only so that a broken page fails rather than hangs.
export default defineConfig({
  testDir: "tests",
  timeout: 180_000,
  expect: { timeout: 60_000 },
  workers: 1,
  forbidOnly: true,
  reporter: "list",
  use: { actionTimeout: 60_000, timezoneId: "UTC", viewport: { width: 1280, height: 1400 } },
  projects: [
    { name: "chromium", use: { launchOptions: LAUNCH } },
    // This channel drives the system's own Firefox, through WebDriver BiDi.
    // Playwright 1.65 and later send a command that Firefox ESR 153 does not know.
    // Tests that need what this driver lacks, such as downloads, touch or a double click, are tagged @chromium.
    {
      name: "firefox",
      use: { browserName: "firefox", channel: "moz-firefox", launchOptions: FIREFOX },
      grepInvert: /@chromium/,
    },
  ],
});
