// What each script here starts with. An end-to-end test runs it, with the dashboard's link on
// standard input, the `standby` binary as its argument, and the user's profile in the environment.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";

export const link = readFileSync(0, "utf8").trim();
/** 2024-01-01T00:00Z */
export const T0 = 1704067200;

/**
 * @param {string} line Split at its spaces.
 * @param {string} [input]
 */
export function standby(line, input = "") {
  return execFileSync(process.argv[2], line.split(" "), { input, encoding: "utf8", stdio: "pipe" });
}

/**
 * Imports a reading for each of so many hours.
 * @param {number} hours
 * @param {(hour: number) => number} power
 * @param {{ device?: string, start?: number }} [options]
 */
export function importHours(hours, power, { device = "", start = T0 } = {}) {
  const reading = (/** @type {unknown} */ _, /** @type {number} */ hour) =>
    JSON.stringify({ timestamp: start + hour * 3600, duration: 3600, power: power(hour), device });
  writeFileSync("hours.jsonl", Array.from({ length: hours }, reading).join("\n"));
  standby("import hours.jsonl");
}

/** @typedef {import("playwright-core").Page} Page */
/** @typedef {(selector: string, text: string | RegExp) => Promise<void>} Sees */

/**
 * Opens the link, and fails if the page throws, breaks its content policy or asks another origin.
 * @param {(page: Page, sees: Sees) => Promise<void>} steps
 * @param {import("playwright-core").BrowserContextOptions} [options]
 */
export async function visit(steps, options = {}) {
  const onPath = (process.env.PATH ?? "").split(delimiter).map((dir) => join(dir, "chromium"));
  const browser = await chromium.launch({
    executablePath: process.env.CHROMIUM ?? onPath.find(existsSync),
    args: ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
  });
  try {
    const page = await browser.newPage({ locale: "en-GB", timezoneId: "UTC", ...options });
    page.setDefaultTimeout(60_000);
    /** @type {string[]} */
    const faults = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (it) => it.type() === "error" && !it.text().includes("Failed to load") && faults.push(it.text()));
    page.on("request", (sent) => sent.url().startsWith(new URL(link).origin) || faults.push(sent.url()));
    await page.goto(link);
    await steps(page, (selector, text) => page.locator(selector, { hasText: text }).first().waitFor());
    assert.deepEqual(faults, []);
  } finally {
    await browser.close();
  }
}

/**
 * The table's cells, row by row.
 * @param {Page} page
 */
export async function rows(page) {
  return (await page.locator("#rows tr").allInnerTexts()).map((row) => row.split("\t"));
}

/**
 * Whether all of an element is on the screen.
 * @param {Page} page
 * @param {string} selector
 */
export async function isInView(page, selector) {
  const [box, screen] = [await page.locator(selector).boundingBox(), page.viewportSize()];
  return Boolean(box && screen && box.y >= 0 && box.y + box.height <= screen.height);
}
