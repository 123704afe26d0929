import { defineConfig } from "@playwright/test";
import { LAUNCH } from "./tests/places";

// The deadlines are there only so that a broken page fails rather than hangs.
export default defineConfig({
  testDir: "tests",
  timeout: 180_000,
  expect: { timeout: 60_000 },
  workers: 1,
  forbidOnly: true,
  reporter: "list",
  use: { actionTimeout: 60_000, launchOptions: LAUNCH, timezoneId: "UTC", viewport: { width: 1280, height: 1400 } },
});
